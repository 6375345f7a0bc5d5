"""Converts a playthrough to trace lines in chronological order."""

from collections.abc import Iterator

from trl_engine.analyses.evaluation_report import render_output
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.evaluation.values import format_value
from trl_engine.evaluation.world import EmittedCall
from trl_engine.model import dialog
from trl_engine.model.story import Story
from trl_engine.play.results import PlayLine
from trl_engine.play.runner import Playthrough, Progress, Turn
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

# The sort key of a line: its moment, its firing's number (0 for story statements), then its position.
_Order = tuple[int, int, int, int]


def build_trace(run: Playthrough) -> list[PlayLine]:
    lines: list[PlayLine] = []
    since, written = Progress(0, 0, 0), run.world.written
    for turn in run.turns:
        lines += _list_lines_between(run, written, since, turn.before)
        lines += _iter_turn_lines(run, turn)
        since = turn.after._replace(emitted=turn.before.emitted)
    return lines + _list_lines_between(run, written, since, run.progress)


def _build_line(block: PositionedBlock, syntax: tree.Located, moment: str) -> PlayLine:
    return {"kind": "fact", "text": "", "at": moment, "path": block.path, "line": block.get_line(syntax)}


def _iter_turn_lines(run: Playthrough, turn: Turn) -> Iterator[PlayLine]:
    choice, option, move = turn.choice, turn.option, turn.move
    if choice and option:
        question_line = _build_line(choice.block, choice.syntax, turn.moment)
        yield {**question_line, "kind": "question", "text": choice.to_question(run.story)["text"]}
        choice_line = _build_line(choice.block, option.location or choice.syntax, turn.moment)
        yield {**choice_line, "kind": "choice", "text": option.label, "facts": list(map(str, turn.added))}
    else:
        text = f"{move['stat']} = {move['value']}"
        yield {"kind": "stat", "text": text, "at": turn.moment, "path": run.story.source.path, "line": 1}


def _list_lines_between(
    run: Playthrough, written: list[Fact], since: Progress, until: Progress
) -> list[PlayLine]:
    world, story = run.world, run.story
    own_paths = {source.path for source in story.own_sources}
    entries: list[tuple[_Order, PlayLine]] = []
    for fact in written[since.written : until.written]:
        if fact.site and fact.site[0].path in own_paths:
            block, syntax = fact.site
            line = _build_line(block, syntax, world.moments[fact.since])
            line["kind"], line["text"] = "event" if fact.facet == "&" else "fact", str(fact)
            entries.append(((fact.since, 0, block.first_line, syntax.start), line))
    numbers: dict[Firing | None, int] = {}
    chosen = {fact for turn in run.turns for fact in turn.added}
    for number, firing in enumerate(run.chainer.firings[since.firings : until.firings], 1):
        numbers[firing] = number
        rule = firing.clause.rule
        line = _build_line(rule.block, rule.syntax, world.moments[firing.moment])
        facts = [str(fact) for fact in firing.asserted_facts if fact.firing is firing and fact not in chosen]
        line = {**line, "kind": "rule", "text": rule.name, "facts": facts}
        entries.append(((firing.moment, number, 0, 0), line))
    for emitted in world.emitted[since.emitted : until.emitted]:
        if emitted.call.name not in ("prompt", "fork"):
            position = (1, 0) if emitted.firing else (emitted.block.first_line, emitted.call.start)
            line = _build_output_line(story, emitted, world.moments[emitted.moment])
            entries.append(((emitted.moment, numbers.get(emitted.firing, 0), *position), line))
    return [line for _, line in sorted(entries, key=lambda pair: pair[0])]


def _build_output_line(story: Story, emitted: EmittedCall, moment: str) -> PlayLine:
    call, output = emitted.call, render_output(story, emitted, moment)
    fields, line = output["fields"], _build_line(emitted.block, call, moment)
    if call.name != "dialog":
        text = ": ".join(filter(None, (fields.get("title"), output["text"])))
        return {**line, "kind": "message", "text": text}
    if not output["text"]:
        try:
            dialog.load_prose(story, emitted.block.path, call)
        except dialog.ProseError as error:
            return {**line, "kind": "message", "text": error.problem.message}
    line = {**line, "kind": "dialog", "text": output["text"].strip(), "style": fields["kind"]}
    if speaker := fields.get("speaker") or _get_injected_speaker(story, emitted):
        line["speaker"] = speaker
    if cue := fields.get("cue"):
        line["cue"] = cue
    return line


def _get_injected_speaker(story: Story, emitted: EmittedCall) -> str | None:
    symbols = emitted.call.get_field("inject")
    for key, argument, _ in symbols.args if isinstance(symbols, tree.Items) else ():
        if key == "speaker":
            value = story.vocabulary.resolve_value(argument)
            return format_value(emitted.bound.get(value, value)).strip('"')
    return None
