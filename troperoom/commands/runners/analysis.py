"""Runs one engine method on files, and converts results and errors to output and an exit status."""

import atexit
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from trl_engine import EngineError
from troperoom.commands.runners.workspaces import WorkspaceCache, load_workspace
from troperoom.output.terminal import Lines, print_error, print_json, print_lines, print_source
from troperoom.story_files import StoryFile, read_story
from troperoom_project.corpus import CorpusError

EXIT_CHECK_FAILED = 1
EXIT_COULD_NOT_RUN = 2
# These methods report syntax errors themselves. The others analyse the statements that parsed.
_METHODS_REPORTING_SYNTAX = ("validate", "gate", "format")
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000

JsonObject = dict[str, Any]


@contextmanager
def exit_on_error(as_json: bool) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        _report_error(error.code, error.message, as_json)
        raise typer.Exit(EXIT_COULD_NOT_RUN) from None
    except (CorpusError, OSError) as error:
        _report_error("bad_corpus" if isinstance(error, CorpusError) else "io", str(error), as_json)
        raise typer.Exit(EXIT_COULD_NOT_RUN) from None


def _report_error(code: str, message: str, as_json: bool) -> None:
    print_error(message)
    if as_json:
        print_json({"error": {"code": code, "message": message}})


def call_for_each_story(
    method: str,
    args: JsonObject,
    files: list[Path],
    corpus: str | None,
    as_json: bool,
    handle_result: Callable[[Any, StoryFile], bool],
) -> None:
    """Call `method` on each file, even after an error. `handle_result` returns whether the file passes."""
    # Nearly all objects live until exit, and garbage collection would take a third of the run time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    workspaces = WorkspaceCache(corpus)
    status = 0
    with exit_on_error(as_json):
        for path in files:
            try:
                story = read_story(path)
                workspace = workspaces.open_story(story)
                result = workspace.call(method, args)
                diagnostics = workspace.get_story().source.syntax_diagnostics
                errors = [diagnostic for diagnostic in diagnostics if diagnostic["severity"] == "error"]
                if errors and method not in _METHODS_REPORTING_SYNTAX:
                    location = f"{story.name}:{errors[0]['line']}"
                    message = f"{location}: {errors[0]['message']} What could not be read is left out."
                    print_error(message, "warning")
                if as_json:
                    print_json(result)
                status = max(status, 0 if handle_result(result, story) else EXIT_CHECK_FAILED)
            except EngineError as error:
                _report_error(error.code, f"{path}: {error.message}", as_json)
                is_check_failure = error.code == "syntax_error"
                status = max(status, EXIT_CHECK_FAILED if is_check_failure else EXIT_COULD_NOT_RUN)
    raise typer.Exit(status)


def call_corpus_method(
    method: str, args: JsonObject, corpus: str | None, as_json: bool, render: Callable[[Any], Lines | str]
) -> None:
    """Call a method that needs no story. Print JSON, or the lines or source text from `render`."""
    with exit_on_error(as_json):
        result = load_workspace(corpus).workspace.call(method, args)
        if as_json:
            print_json(result)
        elif isinstance(output := render(result), str):
            print_source(output)
        else:
            print_lines(output)


def analyse_stories(
    method: str,
    args: JsonObject,
    files: list[Path],
    corpus: str | None,
    as_json: bool,
    render: Callable[[Any, StoryFile], Lines],
    passes: Callable[[Any], bool] = lambda result: True,
) -> None:
    def handle_result(result: JsonObject, story: StoryFile) -> bool:
        if not as_json:
            if len(files) > 1 and method != "validate":
                print_lines([[(f"── {story.name}", "bold underline")]])
            print_lines(render(result, story))
        return passes(result)

    call_for_each_story(method, args, files, corpus, as_json, handle_result)
