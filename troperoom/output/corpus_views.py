"""Renders the engine's results about a corpus for the terminal."""

from trl_engine import results
from troperoom.output.excerpts import format_count, render_table, render_verdict
from troperoom.output.story_views import render_definition
from troperoom.output.terminal import Lines


def render_catalogue(result: results.CorpusResult) -> Lines:
    table = [[trope["bucket"], trope["trope"], trope["name"]] for trope in result["tropes"]]
    yield from render_table(table, "dim", "bold", "none")
    yield [f"{format_count(len(table), 'trope')}."]


def render_define(result: results.DefineResult) -> Lines:
    yield [(result["term"], "bold")]
    for definition in result["definitions"]:
        yield from render_definition(definition)
    related = {
        "Implies": result["implies"],
        "Verb classes": result["verb_classes"],
        "Used by": result["used_by"],
    }
    for title, names in related.items():
        if names:
            yield [(f"{title}: ", "cyan"), ", ".join(names)]


def render_selfcheck(result: results.SelfcheckResult) -> Lines:
    for trope in result["tropes"]:
        if not trope["confirmed"]:
            yield [render_verdict(False), "  ", (trope["path"], "bold")]
            yield [f"        {trope['reason']}"]
        if trope["others"]:
            yield [(f"      {trope['trope']} also confirms {', '.join(trope['others'])}", "dim")]
    yield [
        (f"{result['confirmed']}/{result['total']} confirmed ({result['ratio']:.0%})", "bold"),
        f"; a vignette confirms {result['others_mean']:.2f} other tropes on average.",
    ]


def render_version(result: results.VersionResult, release: str) -> Lines:
    corpus = " ".join(filter(None, (result["corpus"], result["corpus_version"])))
    yield [f"troperoom {release}"]
    yield [f"{result['engine']} {result['version']}, TropeLang level {result['language_level']}"]
    yield [f"corpus: {corpus}, {format_count(result['tropes'], 'trope')}"]
