"""Renders the engine's results about a story for the terminal. `render_METHOD` is looked up by name."""

from collections import Counter

from trl_engine import results
from troperoom.output.excerpts import (
    STYLES,
    format_bindings,
    format_count,
    quote_line,
    quote_spans,
    render_status,
    render_table,
    render_term,
    render_verdict,
    underline_span,
)
from troperoom.output.terminal import Lines
from troperoom.story_files import StoryFile

_MAX_NEAR_MISSES = 5


def render_validate(result: results.ValidateResult, story: StoryFile) -> Lines:
    for diagnostic in result["diagnostics"]:
        style = STYLES[diagnostic["severity"]]
        yield [
            (f"{story.name}:{diagnostic['line']}:{diagnostic['column']}: ", "bold"),
            (f"{diagnostic['severity']}: ", style),
            diagnostic["message"],
            (f" [{diagnostic['code']}]", "dim"),
        ]
        yield from underline_span(story, diagnostic, style)
    counts = Counter(diagnostic["severity"] for diagnostic in result["diagnostics"])
    summary = ", ".join(format_count(counts[k], k) for k in ("error", "warning", "hint") if counts[k])
    yield [(f"{story.name}: ", "bold"), summary or ("ok", "green")]


def render_suggest(result: results.SuggestResult, story: StoryFile, show_all: bool) -> Lines:
    near_misses = 0
    for trope in result["tropes"]:
        near_misses += trope["status"] == "possible"
        if trope["status"] == "possible" and near_misses > _MAX_NEAR_MISSES and not show_all:
            continue
        confidence = f" {trope['confidence']:.2f}  "
        rule = f"  {trope['rule']}", "dim"
        yield [render_status(trope["status"]), confidence, (trope["name"], "bold"), rule]
        if trope["bindings"]:
            yield [f"    {format_bindings(trope['bindings'])}"]
        if trope["status"] != "possible":
            yield from quote_spans(story, trope["spans"])
        for term in trope["missing"]:
            yield [("    missing  ", "red"), term]
        yield []
    counts = Counter(trope["status"] for trope in result["tropes"])
    summary = ", ".join(f"{number} {name}" for name, number in counts.items()) or "No tropes found"
    hidden = 0 if show_all else near_misses - _MAX_NEAR_MISSES
    yield [summary, f" ({hidden} more with --status possible)." if hidden > 0 else "."]


def render_shape(result: results.ShapeResult, story: StoryFile) -> Lines:
    for shape in result["shapes"]:
        confidence = f" conf {shape['confidence']:.2f}  "
        bindings = f"  {format_bindings(shape['bindings'])}"
        yield [render_status(shape["status"]), confidence, (shape["rule"], "bold"), bindings]
        yield from map(render_term, shape.get("why", []))
    if not result["shapes"]:
        yield ["No rule matches."]


def render_explain(result: results.ExplainResult, story: StoryFile) -> Lines:
    yield [(result["name"], "bold"), ": ", (result["status"], STYLES[result["status"]])]
    yield [(result["path"], "dim")]
    for rule in result["rules"]:
        yield []
        yield [render_status(rule["status"]), f" {rule['confidence']:.2f}  ", (rule["rule"], "bold")]
        yield [f"    {rule['summary']}"]
        yield from map(render_term, [*rule["matched"], *rule["missing"]])


def render_eval(result: results.EvalResult, story: StoryFile) -> Lines:
    derived: dict[int, list[results.DerivedInfo]] = {}
    for fact in result["derived"]:
        derived.setdefault(fact["firing"], []).append(fact)
    moment = None
    for number, firing in enumerate(result["fired"]):
        if firing["at"] != moment:
            moment = firing["at"]
            yield [(moment, "bold")]
        yield ["  ", (firing["rule"], "green"), f"  {format_bindings(firing['bindings'])}".rstrip()]
        for fact in derived.get(number, []):
            yield [f"      {fact['fact']}", (f"  (until {fact['ended']})" if fact["ended"] else "", "dim")]
    for output in result["outputs"]:
        if output["rule"]:
            options = f"  [{' | '.join(output['options'])}]" if output["options"] else ""
            yield [(output["kind"], "cyan"), (f" at {output['at']}: ", "dim"), output["text"], options]
    for ambiguity in result["ambiguities"]:
        if not ambiguity["resolved"]:
            yield [("open", "yellow"), f" at line {ambiguity['line']}: {' | '.join(ambiguity['branches'])}"]
    for conflict in result["conflicts"]:
        yield [("conflict", "bold red"), (f" at {conflict['at']}: ", "dim"), conflict["message"]]
    for rule in result.get("omitted", ()):
        yield [(rule["rule"], "green"), f": {format_count(rule['firings'], 'more firing')} added nothing."]
    firings = format_count(len(result["fired"]), "firing")
    yield [f"{firings}, {format_count(len(result['derived']), 'derived fact')}."]


def _format_coverage(result: results.DramsResult) -> str:
    facts = format_count(result["facts"], "fact")
    return f"{result['summary']}: tropes cover {result['covered']:,} of {facts}"


def render_drams(result: results.DramsResult, story: StoryFile) -> Lines:
    yield [(_format_coverage(result), "bold")]
    if result["gap"]:
        yield ["Facts that no trope uses:"]
        for gap in result["gap"]:
            yield [(f"{gap['line']:>6} | ", "dim"), gap["fact"]]


def render_query(result: results.QueryResult, story: StoryFile) -> Lines:
    for match in result["matches"]:
        yield [(format_bindings(match["bindings"]) or "holds", "bold")]
        for reason in match["because"]:
            origin = f"by {reason['rule']}, " if reason["rule"] else ""
            location = f"  ({origin}{reason['path']}:{reason['line']})"
            yield ["  " * (reason["depth"] + 2), reason["fact"], (location, "dim")]
    for note in result["notes"]:
        yield [("note: ", "yellow"), note]
    yield [f"{result['count']:,} {'match' if result['count'] == 1 else 'matches'} as of {result['as_of']}."]


def render_symbols(result: results.SymbolsResult, story: StoryFile) -> Lines:
    table = [[f"{s['line']:>6}", s["kind"], s["name"], s["label"] or ""] for s in result["symbols"]]
    return render_table(table, "dim", "cyan", "bold", "none")


def render_links(result: results.LinksResult, story: StoryFile) -> Lines:
    table = [
        [f"{link['line']:>6}", link["source"], link["kind"], link["target"], link["label"] or ""]
        for link in result["links"]
    ]
    return render_table(table, "dim", "bold", "cyan", "bold", "none")


def render_definition(definition: results.Definition) -> Lines:
    yield [(f"{definition['path']}:{definition['line']}", "dim")]
    if definition["comment"]:
        yield [(f"    // {definition['comment']}", "italic")]
    for line in definition["source"].split("\n"):
        yield [f"    {line}"]


def render_describe(result: results.DescribeResult, story: StoryFile) -> Lines:
    yield [(result["token"], "bold"), (f" ({result['kind']})", "cyan"), f": {result['summary']}"]
    for definition in result["definitions"]:
        yield from render_definition(definition)
    if result["facts"]:
        yield [("Facts", "bold")]
    for fact in result["facts"]:
        until = f" until {fact['until']}" if fact["until"] else ""
        rule = f", by {fact['rule']}" if fact["rule"] else ""
        yield [f"    {fact['fact']}", (f"  (from {fact['since']}{until}{rule})", "dim")]
    if result["uses"]:
        yield [("Uses", "bold")]
    yield from quote_spans(story, result["uses"])


def _format_reuse(result: results.ReportResult) -> str:
    return f"the corpus defines {result['reuse']:.0f}% of {format_count(len(result['tags']), 'tag')}"


def render_report(result: results.ReportResult, story: StoryFile, only_reuse: bool) -> Lines:
    if not only_reuse:
        table = [[tag["tag"], f"{tag['uses']}×", tag["origin"], tag["path"] or ""] for tag in result["tags"]]
        yield from render_table(table, "bold", "none", "cyan", "dim")
    for tag in result["tags"]:
        if tag["origin"] == "nowhere":
            yield [(tag["tag"], "yellow"), " is defined nowhere"]
            yield quote_line(story, tag["line"])
    yield [f"Reuse: {_format_reuse(result)}."]


def render_gate(result: results.GateResult, story: StoryFile) -> Lines:
    for check in result["checks"]:
        yield [render_verdict(check["ok"]), f"  {check['name']}"]
        for problem in check["problems"]:
            yield [f"        {problem}"]
    yield [(f"      reuse: {_format_reuse(result['report'])}", "dim")]
    yield [(f"      drams: {_format_coverage(result['drams'])}", "dim")]
    yield [(f"{story.name}: ", "bold"), ("passes", "green") if result["ok"] else ("fails", "bold red")]
