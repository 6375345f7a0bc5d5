"""The choices that a `prompt`, a `fork` or a named ambiguity offers to the player."""

from collections import Counter
from typing import NamedTuple

from trl_engine.analyses.evaluation_report import render_output
from trl_engine.errors import EngineError
from trl_engine.evaluation.facts import Firing
from trl_engine.evaluation.values import format_value, is_hidden
from trl_engine.evaluation.world import AmbiguityState, Bound, EmittedCall
from trl_engine.model.story import Story
from trl_engine.play.results import PlayQuestion
from trl_engine.spelling import normalize_name
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

TIMEOUT = "Time runs out"
LEAVE_OPEN = "Leave it open"


class Option(NamedTuple):
    """One option of a choice. `location` is None for an implicit option, which has no actions."""

    label: str
    statements: tuple[tree.Statement, ...]
    location: tree.Located | None
    # The conditions of a fork's branch, without `ui_click`, which the player's choice satisfies.
    triggers: tuple[tree.Statement, ...] = ()


class Choice(NamedTuple):
    """`id` contains no line number or wording, so that a recorded move survives edits to the story."""

    id: str
    source: EmittedCall | AmbiguityState
    block: PositionedBlock
    syntax: tree.Call | tree.Ambiguity
    options: list[Option]
    bound: Bound
    firing: Firing | None
    moment: str

    def to_question(self, story: Story) -> PlayQuestion:
        question: PlayQuestion = {
            "id": self.id,
            "kind": "ambiguity",
            "text": f"Which is true of {self.id}?",
            "options": [option.label for option in self.options],
            "target": None,
            "duration": None,
            "at": self.moment,
            "path": self.block.path,
            "line": self.block.get_line(self.syntax),
        }
        if isinstance(self.source, EmittedCall):
            output = render_output(story, self.source, self.moment)
            question["kind"] = "fork" if output["kind"] == "fork" else "prompt"
            question["text"] = output["text"] or "What happens?"
            question["target"] = output["fields"].get("target")
            question["duration"] = output["fields"].get("duration")
        return question

    def find_option(self, answer: str | int) -> int:
        """Return the index of the option with this label, 1-based number or unique part of a label."""
        labels = [option.label for option in self.options]
        text = str(answer).strip()
        words = normalize_name(text)
        match_lists = (
            [index for index, label in enumerate(labels) if label == answer],
            [index for index in range(len(labels)) if text == str(index + 1)],
            [index for index, label in enumerate(labels) if words and normalize_name(label) == words],
            [index for index, label in enumerate(labels) if label == TIMEOUT and words == "timeout"],
            [
                index
                for index, label in enumerate(labels)
                if words and not words.isdigit() and words in normalize_name(label)
            ],
        )
        matches = next(filter(None, match_lists), [])
        if len(matches) == 1:
            return matches[0]
        listed = "; ".join(f"{number}. {label}" for number, label in enumerate(labels, 1))
        reason = "fits more than one option" if matches else "is not an option"
        raise EngineError("bad_choice", f"`{text[:100]}` {reason}. Give a number or a label: {listed}")


def list_options(block: PositionedBlock, syntax: tree.Statement) -> list[Option]:
    """Return the options of a prompt, fork or named ambiguity, or [] for any other statement."""
    options = []
    if isinstance(syntax, tree.Ambiguity) and syntax.name and syntax.branches:
        options = [Option(block.get_one_line(b), b.statements, b) for b in syntax.branches]
        if syntax.open_ended or len(options) == 1:
            options.append(Option(LEAVE_OPEN, (), None))
    elif isinstance(syntax, tree.Call) and syntax.name in ("prompt", "fork"):
        listed = syntax.get_field("choices") or syntax.get_field("branches")
        for label, value, start in listed.args if isinstance(listed, tree.Items) else ():
            if label is None and isinstance(value, tree.Literal):
                label = str(value.value)
            location = tree.Close(start, value.end)
            label = label or block.get_text(value)
            options.append(Option(label, _get_actions(value), location, _get_triggers(value)))
        if syntax.name == "fork":
            timeout = syntax.get_field("timeout_apply")
            options.append(Option(TIMEOUT, _get_actions(timeout), timeout))
    seen: Counter[str] = Counter()
    for index, option in enumerate(options):
        seen[option.label] += 1
        if seen[option.label] > 1:
            options[index] = option._replace(label=f"{option.label} ({seen[option.label]})")
    return options


def _get_body_field(value: tree.Value | None, key: str) -> tuple[tree.Statement, ...]:
    fields = value.args if isinstance(value, tree.Items) else ()
    return next((f.value.statements for f in fields if f.key == key and isinstance(f.value, tree.Body)), ())


def _get_actions(value: tree.Value | None) -> tuple[tree.Statement, ...]:
    return value.statements if isinstance(value, tree.Body) else _get_body_field(value, "apply")


def _get_triggers(value: tree.Value) -> tuple[tree.Statement, ...]:
    triggers = _get_body_field(value, "triggers")
    return tuple(s for s in triggers if not (isinstance(s, tree.Call) and s.name == "ui_click"))


def build_choice(
    source: EmittedCall | AmbiguityState, bound: Bound, firing: Firing | None, moment: str
) -> Choice:
    syntax: tree.Call | tree.Ambiguity
    if isinstance(source, EmittedCall):
        syntax = source.call
        name = firing.clause.rule.name if firing else syntax.name
    else:
        syntax = source.ambiguity
        name = syntax.name.text if syntax.name else ""
    if values := [format_value(value) for variable, value in bound.items() if not is_hidden(variable)]:
        name = f"{name}({', '.join(values)})"
    options = list_options(source.block, syntax)
    return Choice(name, source, source.block, syntax, options, bound, firing, moment)


def find_reserved_ambiguities(story: Story) -> tuple[set[str], set[str]]:
    """Return the names of the ambiguities that the story resolves, and of those that are absolute."""
    resolved, absolute = set(), set()
    for source in story.own_sources:
        for child in tree.walk(statement for _, statement in source.iter_statements()):
            marks, inner = tree.unwrap_marks(child)
            if isinstance(child, tree.Resolve):
                resolved.add(child.name.text)
            elif "!" in marks and isinstance(inner, tree.Ambiguity) and inner.name:
                absolute.add(inner.name.text)
    return resolved, absolute
