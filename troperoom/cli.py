"""The `troperoom` command."""

import io
import sys

import typer

from troperoom.commands import agent, backup, config, corpus, doctor, login, mcp, play, serve, story
from troperoom_protocol import command_help

app = typer.Typer(
    help="A live writing room for TropeLang stories.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("serve")(serve.start_relay)
app.command("mcp", help=command_help.SERVE_HELP)(mcp.serve_mcp)
app.command("agent")(agent.start_agent)
app.command("login", help=command_help.LOGIN_HELP)(login.sign_in)
app.command("logout", help=command_help.LOGOUT_HELP)(login.sign_out)
app.command("doctor")(doctor.check_configuration)
app.command("backup")(backup.back_up_or_restore)
app.command("play", rich_help_panel="Analyse a story")(play.play_story)
app.add_typer(story.app)
app.add_typer(corpus.app)
app.add_typer(config.app)


def main() -> None:
    # A name or a story may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="troperoom")
