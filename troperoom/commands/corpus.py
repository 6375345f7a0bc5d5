"""Commands that read, check and publish a corpus."""

from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from troperoom.commands.options import CorpusArgument, CorpusOption, Json
from troperoom.output.terminal import print_error, print_json, print_lines, print_source

app = typer.Typer()
command = partial(app.command, rich_help_panel="The corpus and the language")


@command("corpus")
def show_catalogue(
    trope: Annotated[str | None, typer.Argument(metavar="[TROPE]", help="Print this trope's source.")] = None,
    query: Annotated[str | None, typer.Option(help="List only tropes that mention these words.")] = None,
    bucket: Annotated[str | None, typer.Option(help="List only tropes in this bucket.")] = None,
    corpus: CorpusOption = None,
    as_json: Json = False,
) -> None:
    """List the corpus's tropes, or print one."""
    from troperoom.commands.runners.analysis import call_corpus_method
    from troperoom.output import corpus_views

    if trope is None:
        args = {"query": query, "bucket": bucket}
        call_corpus_method("corpus", args, corpus, as_json, corpus_views.render_catalogue)
    else:
        call_corpus_method("corpus_source", {"trope": trope}, corpus, as_json, itemgetter("source"))


@command("define")
def define_term(
    term: Annotated[str, typer.Argument(metavar="TERM", help="A tag, verb, concept or trope.")],
    corpus: CorpusOption = None,
    as_json: Json = False,
) -> None:
    """Show the corpus's definition of a term."""
    from troperoom.commands.runners.analysis import call_corpus_method
    from troperoom.output import corpus_views

    call_corpus_method("define", {"term": term}, corpus, as_json, corpus_views.render_define)


@command("selfcheck")
def check_vignettes(
    corpus: CorpusArgument,
    min_confirmed: Annotated[
        float, typer.Option(min=0, max=1, metavar="RATIO", help="Exit with 1 if a smaller share confirms.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Check that each trope confirms on its own vignette."""
    from troperoom.commands.runners.analysis import EXIT_CHECK_FAILED, exit_on_error
    from troperoom.commands.runners.workspaces import load_workspace
    from troperoom.output import corpus_views

    with exit_on_error(as_json):
        result: Any = load_workspace(corpus, print_problems=True).workspace.call("selfcheck")
    if as_json:
        print_json(result)
    else:
        print_lines(corpus_views.render_selfcheck(result))
    if result["confirmed"] / max(1, result["total"]) < min_confirmed:
        print_error(f"Fewer than {min_confirmed:.0%} of the tropes confirm.")
        raise typer.Exit(EXIT_CHECK_FAILED)


@command("assemble")
def assemble_index(
    corpus: CorpusArgument,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if it is stale.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Generate the corpus's index.trl from its trope files."""
    from troperoom.commands.runners.analysis import EXIT_CHECK_FAILED, exit_on_error
    from troperoom.story_files import replace_file
    from troperoom_project.corpus.index import parse_index_statements
    from troperoom_project.corpus.publish import plan_index

    with exit_on_error(as_json):
        index, current, expected = plan_index(corpus)
        added = sorted(parse_index_statements(expected) - parse_index_statements(current))
        removed = sorted(parse_index_statements(current) - parse_index_statements(expected))
        stale = bool(added or removed)
        if stale and not check:
            replace_file(index, expected.encode())
    if as_json:
        print_json({"index": str(index), "stale": stale, "added": added, "removed": removed})
    else:
        print_lines([(f"+ {line}", "green")] for line in added)
        print_lines([(f"- {line}", "red")] for line in removed)
        stale_outcome = "is stale; run without --check" if check else "was written"
        outcome = stale_outcome if stale else "is up to date"
        print_lines([[f"{index} {outcome}."]])
    raise typer.Exit(EXIT_CHECK_FAILED if stale and check else 0)


@command("bundle")
def bundle_corpus(
    corpus: CorpusArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write the two files.")],
    built_at: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now, in UTC.")] = None,
    expect_tropes: Annotated[int | None, typer.Option(metavar="N", help="Fail on any other count.")] = None,
    as_json: Json = False,
) -> None:
    """Publish a corpus as corpus.json and manifest.json."""
    import json
    import time

    from troperoom.commands.runners.analysis import EXIT_CHECK_FAILED, exit_on_error
    from troperoom.commands.runners.workspaces import load_workspace
    from troperoom.story_files import replace_file
    from troperoom_project.corpus.publish import build_bundle_files

    with exit_on_error(as_json):
        _, loaded, result = load_workspace(corpus, print_problems=True)
        count = result["count"]
        if any(problem["severity"] == "error" for problem in result["errors"]):
            print_error("The corpus has errors, so nothing was written.")
            raise typer.Exit(EXIT_CHECK_FAILED)
        if expect_tropes not in (None, count):
            print_error(f"Expected {expect_tropes} tropes but found {count}, so nothing was written.")
            raise typer.Exit(EXIT_CHECK_FAILED)
        files = build_bundle_files(
            loaded, count, built_at or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        )
        for name, data in files.items():
            replace_file(out / name, data)
    if as_json:
        print_json(json.loads(files["manifest.json"]))
    else:
        print_lines([[f"Wrote {count} tropes to {out / 'corpus.json'} (sha256 {loaded.digest})."]])


@command("grammar")
def show_grammar(as_json: Json = False) -> None:
    """Print a short guide to TropeLang."""
    from trl_engine.data import read_primer

    if as_json:
        print_json({"text": read_primer()})
    else:
        print_source(read_primer())


@command("version")
def show_version(corpus: CorpusOption = None, as_json: Json = False) -> None:
    """Print the versions of Troperoom, the engine and the corpus."""
    from importlib import metadata

    from troperoom.commands.runners.analysis import call_corpus_method
    from troperoom.output import corpus_views

    release = metadata.version("troperoom")
    render = partial(corpus_views.render_version, release=release)
    call_corpus_method("engine_version", {}, corpus, as_json, render)
