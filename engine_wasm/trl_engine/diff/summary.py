"""Summarises the errors, tropes and facts of one version of a story, for comparison with another."""

import re
from collections.abc import Iterable
from types import MappingProxyType
from typing import NamedTuple

from trl_engine.analyses.evaluation_report import measure_coverage
from trl_engine.analyses.provenance import get_story_line
from trl_engine.analyses.recognition import Recogniser
from trl_engine.checks.validate import validate_story
from trl_engine.diff.renames import Renames, apply_renames, format_renamed
from trl_engine.evaluation.facts import Fact
from trl_engine.evaluation.run import run_story
from trl_engine.evaluation.values import Value
from trl_engine.model.story import Story
from trl_engine.results import Diagnostic

_NUMBER = re.compile(r"\b\d+\b")
_QUOTED = re.compile(r"(?<=`)\w+")
# Nodes that rules create are numbered in creation order, which differs between versions.
_SERIAL = re.compile(r"#\d+")


class Instance(NamedTuple):
    """A trope and the entities in its roles. `cast` excludes events, whose identity rarely matters."""

    trope: str
    name: str
    cast: tuple[str, ...]


class OmittedBindings(NamedTuple):
    """The entities in the omitted firings of one rule. Which ones matched together is not known."""

    trope: str
    name: str
    is_set_up: bool
    names: frozenset[str]


class FactState(NamedTuple):
    line: int | None
    derived: bool
    holds_at_end: bool


class StorySummary:
    """The comparable results of evaluating `story`, with `renames` applied to all names."""

    def __init__(self, story: Story, renames: Renames = MappingProxyType({})) -> None:
        self._renames = renames
        run = story.get_cached(run_story)
        world = run.world
        self.coverage = measure_coverage(story)["coverage"]

        self.errors: dict[tuple[str, str], list[tuple[str, Diagnostic]]] = {}
        """Errors with their line's text, keyed by code and message. Line numbers are removed from keys."""
        for error in validate_story(story, "error")["diagnostics"]:
            line = "".join(story.source.lines[error["line"] - 1 : error["line"]]).strip()
            message = _QUOTED.sub(lambda name: renames.get(name[0], name[0]), error["message"])
            kind = error["code"], _NUMBER.sub("", message)
            self.errors.setdefault(kind, []).append((line, error))

        def get_cast(values: Iterable[Value]) -> tuple[str, ...]:
            names = (name for name in values if world.kinds.get(name, "evt") != "evt")
            return tuple(apply_renames(name, renames) for name in dict.fromkeys(names))

        self.confirmed: dict[Instance, None] = {}
        self.paid: dict[Instance, None] = {}
        self.owed: dict[Instance, None] = {}
        self.omitted: list[OmittedBindings] = []
        recogniser = story.get_cached(Recogniser)
        for trope, rule, is_set_up, paid, unpaid in recogniser.findings:
            if rule in recogniser.omitted:
                names = frozenset(get_cast(run.chainer.get_omitted_values(rule)))
                self.omitted.append(OmittedBindings(trope.stem, trope.title, is_set_up, names))
            for firing in paid:
                instance = Instance(trope.stem, trope.title, get_cast(firing.values))
                (self.paid if is_set_up else self.confirmed)[instance] = None
            for pending in unpaid:
                self.owed[Instance(trope.stem, trope.title, get_cast(pending.firing.values))] = None

        self.facts: dict[str, FactState] = {}
        for fact in world.derived:
            self._add_fact(fact, None)
        for fact in world.written:
            if fact_line := get_story_line(story, fact):
                self._add_fact(fact, fact_line)

    def may_have_omitted(self, instance: Instance) -> bool:
        return any(o.trope == instance.trope and o.names.issuperset(instance.cast) for o in self.omitted)

    def collect_cast(self, trope: str) -> set[str]:
        return {name for instance in self.confirmed if instance.trope == trope for name in instance.cast}

    def _add_fact(self, fact: Fact, line: int | None) -> None:
        text = format_renamed(fact, self._renames)
        text = text if line else _SERIAL.sub("", text)
        previous = self.facts.get(text)
        holds_at_end = fact.until is None or bool(previous and previous.holds_at_end)
        self.facts[text] = FactState(line, line is None, holds_at_end)
