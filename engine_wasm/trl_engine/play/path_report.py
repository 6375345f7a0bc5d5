"""Aggregates many playthroughs into endings, owed pay-offs and unreached branches."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from trl_engine.evaluation.patterns import Atom
from trl_engine.evaluation.run import compile_active_rules
from trl_engine.model.story import Story
from trl_engine.play.choices import find_reserved_ambiguities, list_options
from trl_engine.play.results import Ending, Move, OwedOnPaths, OwedPayoff, Unreached
from trl_engine.play.runner import Playthrough
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

_MAX_ROUTES = 5
_MAX_FACTS = 12


def get_branch_key(block: PositionedBlock, location: tree.Located) -> tuple[str, int, int]:
    return block.path, block.first_line, location.start


def _list_labels(moves: list[Move]) -> list[str]:
    return [move["choice"] for move in moves if "choice" in move]


@dataclass
class _PathGroup:
    """The number of paths that have one outcome, and the shortest few of them."""

    count: int = 0
    routes: list[list[Move]] = field(default_factory=list)

    def add_path(self, moves: list[Move]) -> None:
        self.count += 1
        self.routes = sorted([*self.routes, moves], key=len)[:_MAX_ROUTES]


class PathReport:
    """Stores each final state as its difference from the first, which is small even in a long story."""

    def __init__(self, story: Story) -> None:
        self._story = story
        self._first_state: frozenset[str] | None = None
        self._endings: dict[str | frozenset[str], tuple[_PathGroup, list[frozenset[str]]]] = {}
        self._owed: dict[str, tuple[_PathGroup, OwedPayoff]] = {}
        self._taken: set[tuple[str, int, int]] = set()
        self._fired: set[str] = set()
        self._predicates: set[str] = set()

    def add_playthrough(self, run: Playthrough) -> None:
        for turn in run.turns:
            if turn.choice and turn.option and turn.option.location:
                self._taken.add(get_branch_key(turn.choice.block, turn.option.location))
        self._fired.update(firing.clause.rule.name for firing in run.chainer.firings)
        self._predicates.update(run.world.store.sources)
        if not run.finished:
            return
        state = frozenset(map(str, run.iter_current_facts()))
        self._first_state = state if self._first_state is None else self._first_state
        difference = state ^ self._first_state
        group, differences = self._endings.setdefault(run.get_ending() or difference, (_PathGroup(), []))
        group.add_path(run.moves)
        differences.append(difference)
        for pay_off in run.list_owed_pay_offs():
            key = repr((pay_off["rule"], pay_off["bindings"]))
            self._owed.setdefault(key, (_PathGroup(), pay_off))[0].add_path(run.moves)

    def list_endings(self) -> list[Ending]:
        first = self._first_state or frozenset()
        varying = frozenset().union(*(d for _, differences in self._endings.values() for d in differences))
        baseline = first & varying
        endings: list[Ending] = []
        for number, (key, (group, differences)) in enumerate(self._endings.items(), 1):
            facts = frozenset.intersection(*(baseline ^ difference for difference in differences))
            endings.append(
                {
                    "name": key if isinstance(key, str) else f"Ending {number}",
                    "paths": group.count,
                    "choices": _list_labels(group.routes[0]),
                    "other_routes": list(map(_list_labels, group.routes[1:])),
                    "moves": group.routes[0],
                    "facts": sorted(fact for fact in facts if "[+Ending(name=" not in fact)[:_MAX_FACTS],
                }
            )
        return endings

    def list_owed_pay_offs(self) -> list[OwedOnPaths]:
        return [
            {**pay_off, "paths": g.count, "choices": _list_labels(g.routes[0]), "moves": g.routes[0]}
            for g, pay_off in self._owed.values()
        ]

    def list_unreached(self, cut_short: bool) -> list[Unreached]:
        """List the branches and rules that no path reached, in the user's files but not in the corpus."""
        entries = [
            entry
            for source in self._story.own_sources
            if source.path not in self._story.corpus.texts or source is self._story.source
            for block, statement in source.iter_statements()
            for entry in self._iter_unreached(block, statement, source is self._story.source)
        ]
        for entry in entries if cut_short else ():
            entry["reason"] = "Not reached before the walk was cut short."
        return entries

    def _iter_unreached(
        self, block: PositionedBlock, statement: tree.Statement, played: bool
    ) -> Iterator[Unreached]:
        """Yield the unreached parts of `statement`. `played` is False for an import: only its rules run."""
        rule = statement.name.text if isinstance(statement, tree.Rule) else None
        if not (rule or played):
            return

        def build_entry(name: str, location: tree.Located, reason: str) -> Unreached:
            return {
                "kind": "rule" if location is statement and rule else "branch",
                "name": name,
                "rule": rule,
                "reason": reason,
                "path": block.path,
                "line": block.get_line(location),
            }

        reason = "No path offers it."
        if rule and rule not in self._fired:
            yield build_entry(rule, statement, self._explain_unfired(rule))
            reason = f"`{rule}` never fires."
        resolved, absolute = self._story.get_cached(find_reserved_ambiguities)
        for child in tree.walk([statement]):
            name = child.name.text if isinstance(child, tree.Ambiguity) and child.name else None
            if name in resolved or name in absolute:
                continue
            for label, _, location, _ in list_options(block, child):
                if location and get_branch_key(block, location) not in self._taken:
                    yield build_entry(label, location, reason)

    def _explain_unfired(self, name: str) -> str:
        rule = next((r for r in self._story.get_cached(compile_active_rules) if r.name == name), None)
        if rule is None:
            return "It has an error, so it never runs."
        for term in rule.main.terms:
            atoms = (condition for condition in term.conditions if isinstance(condition, Atom))
            if term.text and any(atom.shape.predicate not in self._predicates for atom in atoms):
                return f"On no path does `{term.text}` hold."
        return "On no path do its conditions hold together."
