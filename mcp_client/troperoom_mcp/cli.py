"""`troperoom-mcp`, the light distribution's command. It uses argparse, since Typer would add dependencies."""

import io
import sys
from argparse import ArgumentParser

from troperoom_mcp import commands
from troperoom_mcp.version import VERSION
from troperoom_protocol import command_help


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="troperoom-mcp", description=command_help.SERVE_HELP, allow_abbrev=False)
    parser.add_argument("--join", metavar="INVITE_LINK", help=command_help.JOIN_HELP)
    parser.add_argument("--file", metavar="ID_OR_URL", help=command_help.FILE_HELP)
    parser.add_argument("--relay", metavar="URL", help=command_help.RELAY_HELP)
    parser.add_argument("--name", help=command_help.NAME_HELP)
    parser.add_argument("--version", action="version", version=VERSION)
    subcommands = parser.add_subparsers(dest="subcommand", title="optional subcommands")
    for name, description, relay_help in (
        ("login", command_help.LOGIN_HELP, command_help.LOGIN_RELAY_HELP),
        ("logout", command_help.LOGOUT_HELP, command_help.LOGOUT_RELAY_HELP),
    ):
        subparser = subcommands.add_parser(name, help=description, description=description)
        subparser.add_argument("--relay", dest="sign_in_relay", metavar="URL", help=relay_help)
    return parser


def _join_option_values(arguments: list[str]) -> list[str]:
    """Rewrite `--file ID` as `--file=ID`. To argparse, a Drive id that starts with `-` is an option."""
    remaining, joined = iter(arguments), []
    for argument in remaining:
        value = next(remaining, None) if argument in ("--join", "--file", "--relay", "--name") else None
        joined.append(argument if value is None else f"{argument}={value}")
    return joined


def main() -> None:
    # The help holds characters that the terminal's encoding may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    options = parser.parse_args(_join_option_values(sys.argv[1:]))
    try:
        if options.subcommand:
            run_subcommand = commands.run_login if options.subcommand == "login" else commands.run_logout
            run_subcommand(options.sign_in_relay or options.relay)
        else:
            commands.run_server(options.join, options.file, options.relay, options.name)
    except commands.UsageError as error:
        parser.error(f"argument {error.option}: {error}" if error.option else str(error))
    except KeyboardInterrupt:
        raise SystemExit(130) from None
