"""The `eval` and `drams` methods: what the rules derived, and which stated facts no rule matched."""

import re
from collections.abc import Iterator

from trl_engine.analyses.provenance import get_story_line
from trl_engine.evaluation.facts import Fact, iter_story_facts
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import Value, format_value
from trl_engine.evaluation.world import (
    AmbiguityState,
    EmittedCall,
    UnboundVariableError,
    World,
    substitute_variables,
)
from trl_engine.model import dialog
from trl_engine.model.story import Story
from trl_engine.results import (
    AmbiguityInfo,
    Conflict,
    DerivedInfo,
    DramsResult,
    EvalResult,
    FiringInfo,
    Gap,
    Output,
)
from trl_engine.syntax import tree

_MAIN_FIELDS = ("text", "message", "question", "ui_text", "description", "title")


def evaluate_story(story: Story) -> EvalResult:
    run = story.get_cached(run_story)
    world, firings = run.world, run.chainer.firings
    moments = world.moments
    lines = {fact: line for fact in world.written if (line := get_story_line(story, fact))}
    fired: list[FiringInfo] = [
        {
            "rule": firing.clause.rule.name,
            "path": firing.clause.rule.block.path,
            "bindings": firing.bindings,
            "at": moments[firing.moment],
            "lines": sorted({lines[fact] for fact in iter_story_facts(firing.support) if fact in lines}),
        }
        for firing in firings
    ]
    indices = {firing: index for index, firing in enumerate(firings)}
    derived: list[DerivedInfo] = [
        {
            "fact": str(fact),
            "rule": firing.clause.rule.name,
            "firing": indices[firing],
            "at": moments[fact.since],
            "ended": None if fact.until is None else moments[fact.until],
        }
        for fact in world.derived
        if (firing := fact.firing)
    ]
    conflicts: dict[tuple[str, str], Conflict] = {}
    for fact, remover in run.chainer.conflicts:
        producer, remover_name = fact.firing.clause.rule.name if fact.firing else "", remover.clause.rule.name
        message = f"`{remover_name}` removes {fact}, which `{producer}` would add again. Each fired once."
        rules = [producer, remover_name]
        conflict = Conflict(rules=rules, fact=str(fact), at=moments[remover.moment], message=message)
        conflicts.setdefault((producer, remover_name), conflict)
    result: EvalResult = {
        "fired": fired,
        "derived": derived,
        "conflicts": list(conflicts.values()),
        "outputs": list(_iter_outputs(story, world)),
        "ambiguities": [_describe_ambiguity(state) for state in world.ambiguities],
    }
    if omitted := run.chainer.count_omitted():
        result["omitted"] = [{"rule": rule.name, "firings": count} for rule, count in omitted.items()]
    return result


def _iter_outputs(story: Story, world: World) -> Iterator[Output]:
    """Render each emitted call. One without variables is cached, unless it is a dialog with a sidecar."""
    constant_outputs: dict[tree.Call, Output] = {}
    for emitted in world.emitted:
        call, moment = emitted.call, world.moments[emitted.moment]
        if call in constant_outputs:
            yield {**constant_outputs[call], "at": moment}
            continue
        output = render_output(story, emitted, moment)
        if call.name != "dialog" and "$" not in emitted.block.get_text(call):
            constant_outputs[call] = output
        yield output


def _describe_ambiguity(state: AmbiguityState) -> AmbiguityInfo:
    block, ambiguity = state.block, state.ambiguity
    return {
        "name": ambiguity.name.text if ambiguity.name else None,
        "line": block.get_line(ambiguity),
        "branches": [block.get_one_line(branch) for branch in ambiguity.branches],
        "open_ended": ambiguity.open_ended,
        "resolved": state.answer,
    }


def render_output(story: Story, emitted: EmittedCall, moment: str) -> Output:
    """Render an emitted call, substituting its variables and injected symbols."""
    call, bound = emitted.call, emitted.bound

    def unquote_value(value: Value) -> str:
        return value[1:-1] if isinstance(value, str) and value[:1] == '"' else format_value(value)

    def interpolate_variables(text: str) -> str:
        return re.sub(r"\$\w+", lambda m: unquote_value(bound.get(m[0], m[0])), text) if bound else text

    def render_value(argument: tree.Value) -> str:
        value = story.vocabulary.resolve_value(argument)
        try:
            return interpolate_variables(unquote_value(substitute_variables(value, bound)))
        except UnboundVariableError:
            return unquote_value(value)

    fields, options, symbols = {}, [], {}
    for key, value, _ in call.args:
        if isinstance(value, tree.Items) and key in ("choices", "branches"):
            options = [arg.key or "" for arg in value.args]
        elif isinstance(value, tree.Items) and key == "inject":
            symbols = {arg.key: render_value(arg.value) for arg in value.args}
        elif key == "context":
            fields[key] = emitted.block.get_one_line(value)
        elif key != "inline" and not isinstance(value, tree.Body):
            fields[key or "text"] = render_value(value)
    if call.name == "dialog":
        fields.pop("text", None)
        try:
            node = dialog.load_prose(story, emitted.block.path, call)
        except dialog.ProseError:
            node = {}

        def substitute_symbols(text: object) -> str:
            return re.sub(r"\{(\w+)\}", lambda m: symbols.get(m[1], m[0]), interpolate_variables(str(text)))

        texts = node.get("text", [])
        alternatives = [substitute_symbols(text) for text in (texts if isinstance(texts, list) else [texts])]
        prose_fields = {k: substitute_symbols(v) for k, v in node.items() if isinstance(v, str)}
        fields = {"kind": "dialog", **prose_fields, "text": "".join(alternatives[:1]), **fields}
        options = alternatives[1:] or [str(name) for name in node.get("responses", ())]
    main_key = next((key for key in _MAIN_FIELDS if key in fields), "")
    rule = emitted.firing.clause.rule.name if emitted.firing else None
    text = fields.pop(main_key, "")
    return Output(kind=call.name, rule=rule, at=moment, text=text, fields=fields, options=options)


def measure_coverage(story: Story) -> DramsResult:
    run = story.get_cached(run_story)
    rule_paths: dict[Fact, set[str]] = {
        fact: set() for fact in run.world.written if fact.site and fact.site[0].path == story.source.path
    }
    for rule, support in run.chainer.collect_support().items():
        for fact in support & rule_paths.keys():
            rule_paths[fact].add(rule.block.path)
    gap: list[Gap] = [
        {"fact": str(fact), **fact.site[0].get_span(fact.site[1])}
        for fact, paths in rule_paths.items()
        if fact.site and not paths
    ]
    gap.sort(key=lambda entry: (entry["line"], entry["column"]))
    total = len(rule_paths)
    density = sum(map(len, rule_paths.values())) / (total or 1)
    coverage = 100 * (total - len(gap)) / (total or 1)
    return {
        "density": round(density, 2),
        "coverage": round(coverage, 1),
        "facts": total,
        "covered": total - len(gap),
        "summary": f"{density:.2f} over {coverage:.0f}",
        "gap": gap,
    }
