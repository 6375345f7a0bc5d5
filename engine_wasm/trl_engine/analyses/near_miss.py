"""Finds how nearly a rule matches, by adding its terms one at a time while they can hold together."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from trl_engine.evaluation.facts import Fact, iter_story_facts
from trl_engine.evaluation.matcher import Matcher
from trl_engine.evaluation.patterns import (
    Atom,
    Kind,
    Term,
    Test,
    filter_visible,
    find_bound,
    find_variables,
    flatten_terms,
)
from trl_engine.evaluation.plan import LimitExceededError, Plan
from trl_engine.evaluation.program import Clause
from trl_engine.evaluation.store import Store
from trl_engine.evaluation.values import Match, Value, format_bindings
from trl_engine.model.chronology import Chronology

_COUNTED_ROLES = ("event", "state")
_MAX_CONFIDENCE = 0.85
_MAX_SEARCH_STEPS = 500_000
# Keyed by clause, then by the term to try last and the given variables, then by the outcomes so far.
_STEPS: WeakKeyDictionary[Clause, dict[tuple[object, ...], dict[str, _Step]]] = WeakKeyDictionary()


class PartialMatch(NamedTuple):
    """A rule's terms by outcome. `unchecked` terms test a variable that only a missing term binds."""

    met: list[Term]
    missing: list[Term]
    unchecked: list[Term]
    bound: dict[str, Value]
    facts: list[Fact]

    @property
    def bindings(self) -> dict[str, str]:
        return format_bindings(tuple(self.bound), tuple(self.bound.values()))

    @property
    def score(self) -> tuple[int, int]:
        """The numbers of event and state terms that are met and that are not."""
        met = sum(term.role in _COUNTED_ROLES for term in self.met)
        return met, sum(term.role in _COUNTED_ROLES for term in self.missing + self.unchecked)

    @property
    def confidence(self) -> float:
        met, unmet = self.score
        return min(_MAX_CONFIDENCE, round(0.25 + 0.75 * met / (met + unmet), 2)) if met else 0.0

    @property
    def is_near(self) -> bool:
        """Whether at least half of the terms are met, at most two are not, and no constraint fails."""
        met, unmet = self.score
        anchored = any(term.role == "event" for term in self.met) or (met > 1 and unmet <= 1)
        ruled_out = any(term.role not in _COUNTED_ROLES for term in self.missing)
        return anchored and unmet <= min(met, 2) and not ruled_out


class _Step:
    """The next term to try. It depends only on the outcomes of earlier terms, so it is cached."""

    def __init__(self, clause: Clause, partial: PartialMatch, last: Term | None) -> None:
        rule_variables = set(find_bound(clause.conditions))
        pending = [term for term in clause.terms if term.text]
        for tried in partial.met + partial.missing + partial.unchecked:
            pending.remove(tried)
        self.term = term = min(pending, key=lambda t: (t is last, _rank_term(t, partial, rule_variables)))
        is_unbound = partial.bound.keys().isdisjoint(find_variables(term.conditions))
        self.is_free_kind = term.role == "kind" and is_unbound
        orphaned = self.is_free_kind and _is_only_in_missing(term, partial)
        self.checkable = not orphaned and _is_checkable(term, partial, rule_variables)
        self.conditions = flatten_terms([*partial.met, term])
        self.names = filter_visible(find_bound(self.conditions))
        self.plan: Plan | None = None


class NearMissFinder:
    """Matches against current and ended facts, so the terms need not have held at the same time."""

    def __init__(self, store: Store, chronology: Chronology) -> None:
        self._store, self._chronology = store, chronology
        self._matcher = Matcher(store, chronology, include_ended=True)

    def could_be_near(self, clause: Clause) -> bool:
        """A fast necessary condition for `is_near`, which avoids the search for most rules."""
        scored = [term for term in clause.terms if term.role in _COUNTED_ROLES]
        present = [term for term in scored if self._has_rows(term)]
        anchored = len(present) > 1 or any(term.role == "event" for term in present)
        return anchored and len(scored) - len(present) <= min(len(present), 2)

    def _has_rows(self, term: Term) -> bool:
        return all(c.shape.predicate in self._store.sources for c in term.conditions if isinstance(c, Atom))

    def select_best_match(self, clause: Clause, given: dict[str, Value] | None = None) -> PartialMatch:
        given = given or {}
        best = self._match_greedily(clause, given, None)
        # A term that only a poor candidate meets can exclude several terms that a better one meets.
        if len(best.missing) > 1:
            for term in best.met:
                if term.role == "state":
                    alternative = self._match_greedily(clause, given, term)
                    best = max(best, alternative, key=lambda match: (match.is_near, match.score[0]))
        return best

    def _match_greedily(self, clause: Clause, given: dict[str, Value], last: Term | None) -> PartialMatch:
        partial = PartialMatch([], [], [], dict(given), [])
        steps = _STEPS.setdefault(clause, {}).setdefault((last, *given), {})
        outcomes = ""
        for _ in range(sum(bool(term.text) for term in clause.terms)):
            step = steps.get(outcomes) or steps.setdefault(outcomes, _Step(clause, partial, last))
            term = step.term
            first = term.conditions[0]
            if not step.checkable:
                outcome, terms = "u", partial.unchecked
            elif (
                isinstance(first, Kind)
                and self._store.kinds.get(partial.bound.get(first.terms[0], "")) == first.kind
            ):
                outcome, terms = "k", partial.met
            elif self._has_rows(term) and (match := self._find_first_match(step, given)) is not None:
                outcome, terms = "m", partial.met
                bound = given | dict(zip(step.names, match, strict=False))
                support = self._store.table.get_facts(match[len(step.names) :])
                partial = partial._replace(bound=bound, facts=list(iter_story_facts(support)))
            else:
                outcome, terms = ("u", partial.unchecked) if step.is_free_kind else ("x", partial.missing)
            terms.append(term)
            outcomes += outcome
        return partial

    def _find_first_match(self, step: _Step, given: dict[str, Value]) -> Match | None:
        step.plan = step.plan or Plan(step.conditions, tuple(given), step.names)
        self._matcher.set_step_budget(_MAX_SEARCH_STEPS)
        try:
            return next(self._matcher.find_matches(step.plan, [(tuple(given.values()), None)]), None)
        except LimitExceededError:
            return None


def _rank_term(term: Term, partial: PartialMatch, rule_variables: set[str]) -> tuple[bool, bool, int]:
    joined = not partial.bound.keys().isdisjoint(find_variables(term.conditions))
    order = ("kind", "event", "state", "gate") if joined else ("event", "state", "gate", "kind")
    return not _is_checkable(term, partial, rule_variables), not joined, order.index(term.role)


def _is_only_in_missing(kind: Term, partial: PartialMatch) -> bool:
    """Whether the variable of `kind` is in a missing term. Binding it to any node would be misleading."""
    return not set(find_variables(kind.conditions)).isdisjoint(find_variables(flatten_terms(partial.missing)))


def _is_checkable(term: Term, partial: PartialMatch, rule_variables: set[str]) -> bool:
    """Whether `term` can be tried. A term that only tests needs its variables to be bound first."""
    if term.role != "gate" and isinstance(term.conditions[0], Atom | Kind):
        return True
    names = filter_visible(find_variables(term.conditions))
    is_subpattern = not isinstance(term.conditions[0], Test)
    return all(name in partial.bound or (is_subpattern and name not in rule_variables) for name in names)
