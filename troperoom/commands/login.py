"""`troperoom login` and `logout`: the Google sign-in that `troperoom mcp --file` uses."""

from typing import Annotated

import typer

from troperoom_protocol import command_help


def sign_in(
    relay: Annotated[str | None, typer.Option(metavar="URL", help=command_help.LOGIN_RELAY_HELP)] = None,
) -> None:
    from troperoom_mcp import commands

    commands.run_login(relay)


def sign_out(
    relay: Annotated[str | None, typer.Option(metavar="URL", help=command_help.LOGOUT_RELAY_HELP)] = None,
) -> None:
    from troperoom_mcp import commands

    commands.run_logout(relay)
