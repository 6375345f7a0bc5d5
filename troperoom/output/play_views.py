"""A playthrough and an autoplay report, as lines for a terminal."""

from collections.abc import Iterable, Iterator

from trl_engine.play.results import AutoplayResult, OwedPayoff, PlayLine, PlayResult, PlayStat
from troperoom.output.excerpts import format_count
from troperoom.output.terminal import Line


def render_story_lines(lines: Iterable[PlayLine], show_details: bool, scene: str = "") -> Iterator[Line]:
    """Render a trace. `show_details` adds facts and rules. The heading of `scene` is already printed."""
    for line in lines:
        kind, text = line["kind"], line["text"]
        if kind in ("fact", "rule", "question") and not show_details:
            continue
        line_scene = get_scene_name(line)
        if line_scene != scene and line_scene != "start" and not line_scene.startswith("line "):
            scene = line_scene
            yield from _render_paragraph(f"── {scene}", "bold")
        if kind == "dialog":
            speaker = [(f"{line['speaker']}: ", "bold cyan")] if "speaker" in line else []
            cue = [(f"({line['cue']}) ", "dim")] if "cue" in line else []
            first, *rest = text.split("\n")
            style = "none" if line["style"] == "dialog" else "italic"
            yield [*speaker, *cue, (first, style)]
            for continuation in rest:
                yield [(continuation, style)]
        elif kind in ("choice", "stat"):
            yield [(f"→ {text}", "green")]
        elif kind in ("message", "question"):
            yield [(text, "yellow")]
        else:
            yield [(f"  {'rule ' * (kind == 'rule')}{text}", "dim")]
        for fact in line.get("facts", ()) if show_details else ():
            yield [(f"    {fact}", "dim")]


def _render_paragraph(text: str, style: str) -> list[Line]:
    return [[], [(text, style)]]


def get_scene_name(line: PlayLine) -> str:
    return line["at"].partition(".")[0]


def render_stats(stats: list[PlayStat]) -> Line:
    texts = (f"{s['name']} = {s['value']}" + ("" if s["max"] is None else f" of {s['max']}") for s in stats)
    return [("   ".join(texts) or "This story has no stats yet.", "magenta")]


def render_state(state: PlayResult, _story: object = None) -> Iterator[Line]:
    """Render the stats, then the pending question or the ending."""
    yield []
    if state["stats"]:
        yield render_stats(state["stats"])
    if question := state["question"]:
        duration = f"  ({question['duration']} s)" if question["duration"] else ""
        yield [(question["text"], "bold"), (duration, "dim")]
        for number, label in enumerate(question["options"], 1):
            yield [(f"  {number}. ", "cyan"), label]
    else:
        yield [(": ".join(filter(None, ("The end", state["ending"]))), "bold")]
        for pay_off in state["owed"]:
            yield [("Still owed: ", "yellow"), _format_pay_off(pay_off)]


def _format_pay_off(pay_off: OwedPayoff) -> str:
    return f"{pay_off['trope']} ({', '.join(pay_off['bindings'].values())}), set up at {pay_off['at']}"


def _format_route(choices: list[str]) -> str:
    return "    " + (" → ".join(choices) or "(no choices)")


def render_autoplay(report: AutoplayResult, _story: object) -> Iterator[Line]:
    extent = "before the walk was cut short" if report["cut_short"] else "in all"
    endings, paths = format_count(len(report["endings"]), "ending"), format_count(report["paths"], "path")
    yield [(f"{endings} on {paths} {extent}", "bold")]
    for ending in report["endings"]:
        yield [(f"  {ending['name']}", "bold green"), (f"  {format_count(ending['paths'], 'path')}", "dim")]
        for route in (ending["choices"], *ending["other_routes"]):
            yield [_format_route(route)]
        if ending["facts"]:
            yield [("    " + "  ".join(ending["facts"]), "dim")]
    heading = "Unreached" if report["unreached"] else "Every branch and rule is reached."
    yield from _render_paragraph(heading, "bold")
    for unreached in report["unreached"]:
        name = f"“{unreached['name']}”" if unreached["kind"] == "branch" else unreached["name"]
        location = f"  {unreached['path']}:{unreached['line']}  "
        yield [(location, "dim"), (f"{unreached['kind']} {name}", "yellow"), f"  {unreached['reason']}"]
    heading = "Pay-offs left owed" if report["owed"] else "No pay-off is left owed."
    yield from _render_paragraph(heading, "bold")
    for pay_off in report["owed"]:
        paths = format_count(pay_off["paths"], "path")
        yield [(f"  {_format_pay_off(pay_off)}", "yellow"), (f"  on {paths}, such as", "dim")]
        yield [_format_route(pay_off["choices"])]
    for note in report["notes"]:
        yield from _render_paragraph(note, "yellow")
