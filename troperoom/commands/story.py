"""Commands that analyse stories."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from troperoom.commands.options import CorpusOption, EncodingOption, File, Files, Json

if TYPE_CHECKING:
    from trl_engine.results import TextResult
    from troperoom.story_files import StoryFile

app = typer.Typer()
command = partial(app.command, rich_help_panel="Analyse a story")


def _run_method(
    method: str,
    files: list[Path],
    corpus: str | None,
    encoding: str | None,
    as_json: bool,
    args: dict[str, Any] | None = None,
    passes: Callable[[Any], bool] = lambda result: True,
    **view_options: bool,
) -> None:
    from troperoom.commands.runners.analysis import analyse_stories
    from troperoom.output import story_views
    from troperoom.story_files import use_encoding

    render = partial(getattr(story_views, f"render_{method}"), **view_options)
    with use_encoding(encoding):
        analyse_stories(method, args or {}, files, corpus, as_json, render, passes)


def _add_command(method: str, help: str, passes: Callable[[Any], bool] = lambda result: True) -> None:
    """Add a command that has no options of its own."""

    @command(method, help=help)
    def run_command(
        files: Files, corpus: CorpusOption = None, encoding: EncodingOption = None, as_json: Json = False
    ) -> None:
        _run_method(method, files, corpus, encoding, as_json, passes=passes)


_add_command(
    "validate",
    "Report errors, warnings and hints. Exits with 1 if there is an error.",
    lambda result: all(diagnostic["severity"] != "error" for diagnostic in result["diagnostics"]),
)


@command("suggest")
def suggest_tropes(
    files: Files,
    status: Annotated[
        Literal["confirmed", "in-flight", "possible"] | None,
        typer.Option(help="List only these, and all of them."),
    ] = None,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Name the tropes that are confirmed, in flight or nearly there."""
    _run_method("suggest", files, corpus, encoding, as_json, {"status": status}, show_all=status is not None)


@command("explain")
def explain_trope(
    file: File,
    trope: Annotated[str, typer.Argument(metavar="TROPE", help="A trope's title, file stem or rule.")],
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Say why one trope holds, or what it still lacks."""
    _run_method("explain", [file], corpus, encoding, as_json, {"trope": trope})


@command("shape")
def list_shapes(
    files: Files,
    why: Annotated[bool, typer.Option("--why", help="Show the fact behind each condition.")] = False,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Score each rule that matches."""
    _run_method("shape", files, corpus, encoding, as_json, {"why": why})


_add_command("eval", "Run the rules, and show what fired and what it derived.")
_add_command("drams", "Measure how much of the story the tropes account for.")


@command("query")
def run_query(
    file: File,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="What could follow `when:` in a rule.")],
    as_of: Annotated[str | None, typer.Option(metavar="BEAT", help="Default: the story's end.")] = None,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Match a pattern against the story. Put it in single quotes, or the shell will eat each $."""
    _run_method("query", [file], corpus, encoding, as_json, {"pattern": pattern, "as_of": as_of})


@command("describe")
def describe_token(
    file: File,
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="A name, tag, verb or keyword.")],
    line: Annotated[int | None, typer.Option(min=1, help="Its line, if it means several things.")] = None,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Say what a word means in this story."""
    _run_method("describe", [file], corpus, encoding, as_json, {"token": token, "line": line})


_add_command("symbols", "List what the story declares.")
_add_command("links", "List which names refer to which.")


@command("format")
def format_files(
    files: Files,
    write: Annotated[bool, typer.Option("--write", help="Rewrite the files in place.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if a file would change.")] = False,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Print the canonical text, comments kept."""
    from troperoom.commands.runners.analysis import call_for_each_story
    from troperoom.output.terminal import print_error, print_source
    from troperoom.story_files import STDIN, rewrite_story, use_encoding

    if write and (check or STDIN in files):
        raise typer.BadParameter("cannot be used with --check or standard input", param_hint="--write")

    def handle_result(result: TextResult, story: StoryFile) -> bool:
        changed = result["text"] != story.text
        if write and changed:
            rewrite_story(story, result["text"])
        if (write or check) and changed:
            print_error(story.name, "formatted" if write else "not formatted")
        if not (write or check or as_json):
            print_source(result["text"])
        return not (check and changed)

    with use_encoding(encoding):
        call_for_each_story("format", {}, files, corpus, as_json, handle_result)


@command("report")
def report_tags(
    files: Files,
    reuse: Annotated[bool, typer.Option("--reuse", help="Show only undefined tags and the total.")] = False,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Say where each tag is defined."""
    _run_method("report", files, corpus, encoding, as_json, only_reuse=reuse)


_add_command(
    "gate",
    "Check a trope file's preamble, validity and round trip. Exits with 1 if it fails.",
    lambda result: result["ok"],
)
