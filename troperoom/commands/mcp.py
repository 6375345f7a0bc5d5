"""`troperoom mcp`: the MCP server that an assistant starts on this computer."""

from typing import Annotated

import typer

from troperoom_protocol import command_help


def serve_mcp(
    join: Annotated[str | None, typer.Option(metavar="INVITE_LINK", help=command_help.JOIN_HELP)] = None,
    file: Annotated[str | None, typer.Option(metavar="ID_OR_URL", help=command_help.FILE_HELP)] = None,
    relay: Annotated[str | None, typer.Option(metavar="URL", help=command_help.RELAY_HELP)] = None,
    name: Annotated[str | None, typer.Option(help=command_help.NAME_HELP)] = None,
) -> None:
    from troperoom_mcp import commands

    try:
        commands.run_server(join, file, relay, name)
    except commands.UsageError as error:
        raise typer.BadParameter(str(error), param_hint=error.option) from None
