"""Compiled rules. A rule with time conditions becomes several clauses, joined by internal relations."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import NamedTuple

from trl_engine.evaluation.effects import ADD, REMOVE, Change, compile_effects
from trl_engine.evaluation.patterns import (
    Absent,
    Atom,
    Condition,
    Counted,
    PatternCompiler,
    Term,
    Test,
    filter_visible,
    find_bound,
    find_variables,
    flatten_terms,
)
from trl_engine.evaluation.plan import Plan, convert_kinds_to_atoms
from trl_engine.evaluation.values import (
    BEAT_EVENTS,
    INTERNAL,
    SCENE_EVENTS,
    STAT,
    THIS_SCENE,
    Row,
    is_variable,
)
from trl_engine.evaluation.views import Shape
from trl_engine.model.conditions import check_conditions
from trl_engine.model.vocabulary import Vocabulary
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import list_variables
from trl_engine.syntax.source import PositionedBlock

_relation_numbers = count()


class Trigger(NamedTuple):
    """A change that can give a clause a new match. `atom` is the condition's index, or None if nested."""

    shape: Shape
    head: Row
    on_removal: bool
    atom: int | None


class Carry(NamedTuple):
    """Matches are added to `relation` after `beats` beats, or at the next scene if `beats` is None."""

    relation: str
    beats: int | None


class Clause:
    def __init__(self, rule: Rule, terms: list[Term], carry: Carry | None = None) -> None:
        self.rule = rule
        self.terms = terms
        self.carry = carry
        self.conditions = tuple(convert_kinds_to_atoms(flatten_terms(terms)))
        self.atoms = [condition for condition in self.conditions if isinstance(condition, Atom)]
        # A variable that only names the current scene goes last: it is reported, but is not part of a match's
        # identity.
        incidental = [atom.terms[0] for atom in self.atoms if atom.passive]
        essential = (v for v in filter_visible(find_bound(self.conditions)) if v not in incidental)
        self.variables = (*essential, *incidental)
        self.labels = [variable[1:] for variable in self.variables]
        self.identity_width = len(self.variables) - len(incidental)
        self.reports_every_value = self.identity_width == len(find_bound(self.conditions))
        self.unique = rule.syntax.unique and not carry
        self.required = {atom.shape.predicate for atom in self.atoms}
        self.counts = [condition for condition in self.conditions if isinstance(condition, Counted)]
        self.plans: dict[Hashable, Plan] = {}

    @cached_property
    def bulk_additions(self) -> list[tuple[Change, Callable[[Row], Row]]]:
        """Each change with a getter for its ends in a match, or [] if the changes cannot be applied in bulk.

        They can if each adds a different tag or edge, and depends only on its ends.
        """
        rule = self.rule
        if len({change.predicate for change in rule.changes}) + len(rule.calls) < len(rule.effects):
            return []
        additions: list[tuple[Change, Callable[[Row], Row]]] = []
        for change in rule.changes:
            ends = (change.subject,) if change.other is None else (change.subject, change.other)
            if self.counts or not change.is_plain_addition or not set(ends).issubset(self.variables):
                return []
            first, *second = map(self.variables.index, ends)
            get_ends = itemgetter(first, *second) if second else itemgetter(slice(first, first + 1))
            additions.append((change, get_ends))
        return additions

    @cached_property
    def only_adds(self) -> bool:
        """Whether a firing only adds tags and edges to existing nodes and shows messages."""
        rule = self.rule
        add_count = sum(
            change.action == ADD and change.facet != STAT and {*change.variables} <= {*self.variables}
            for change in rule.changes
        )
        message_count = sum(call.name not in ("prompt", "fork") for call in rule.calls)
        return add_count + message_count == len(rule.effects) and not (self.counts or self.carry)

    @cached_property
    def triggers(self) -> list[Trigger]:
        triggers: list[Trigger] = []
        for index, condition in enumerate(self.conditions):
            if not isinstance(condition, Atom):
                triggers += self._iter_nested_triggers(condition, {False})
            elif not condition.passive:
                triggers.append(Trigger(condition.shape, condition.terms, False, index))
        return triggers

    def _iter_nested_triggers(self, condition: Condition, removals: set[bool]) -> Iterator[Trigger]:
        if isinstance(condition, Test) and condition.edge:
            condition = condition.edge
        if isinstance(condition, Atom):
            terms = (None if type(term) is tuple else term for term in condition.terms)
            head = tuple(None if is_variable(t) and t not in self.variables else t for t in terms)
            yield from (Trigger(condition.shape, head, removal, None) for removal in sorted(removals))
        elif isinstance(condition, Absent | Counted):
            removals = {not flag for flag in removals} if isinstance(condition, Absent) else {False, True}
            for inner in convert_kinds_to_atoms(condition.conditions, self.variables):
                yield from self._iter_nested_triggers(inner, removals)

    def get_plan(self, trigger: Trigger | None = None) -> Plan:
        """Return the plan that is seeded by the changed rows of `trigger`, or the full search for None."""
        plan = self.plans.get(trigger)
        if not plan:
            rest = [c for index, c in enumerate(self.conditions) if not trigger or index != trigger.atom]
            plain = trigger is not None and trigger.atom is not None
            head = trigger.head if trigger else ()
            plan = Plan(rest, head, self.variables, seed_in_support=plain, distinct=not plain)
            self.plans[trigger] = plan
        return plan

    def get_bound_plan(self, conditions: tuple[Condition, ...]) -> tuple[Plan, tuple[str, ...]]:
        """Return a plan for `conditions` seeded by the clause's variables, and the variables it adds."""
        new_variables = filter_visible(name for name in find_bound(conditions) if name not in self.variables)
        if ("given", conditions) not in self.plans:
            self.plans["given", conditions] = Plan(conditions, self.variables, new_variables)
        return self.plans["given", conditions], new_variables

    @cached_property
    def constants(self) -> list[str]:
        """The node names, other than variables, that the rule contains."""
        nodes = (s for s in tree.walk([self.rule.syntax]) if isinstance(s, tree.Node))
        return [node.name.text for node in nodes if not is_variable(node.name.text)]


class Rule:
    def __init__(self, block: PositionedBlock, syntax: tree.Rule, vocabulary: Vocabulary) -> None:
        self.block = block
        self.syntax = syntax
        self.name = syntax.name.text
        self.effects = compile_effects(syntax.then, vocabulary)
        self.changes = [effect for effect in self.effects if isinstance(effect, Change)]
        self.calls = [effect for effect in self.effects if isinstance(effect, tree.Call)]
        self._compiler = compiler = PatternCompiler(block, syntax.when, vocabulary)
        time_blocks = [condition for condition in syntax.when if isinstance(condition, tree.TimeBlock)]
        terms = compiler.compile_terms(c for c in syntax.when if not isinstance(c, tree.TimeBlock))
        terms += compiler.build_grouping_terms(terms, syntax.then)
        self.clauses: list[Clause] = []
        for time_block in time_blocks:
            if time_block.direction == "past":
                terms = self._compile_past(time_block, terms)
        elapsed = 0
        for time_block in sorted(time_blocks, key=lambda b: (b.direction != "beat", b.beats)):
            if time_block.direction != "past":
                beats = time_block.beats - elapsed if time_block.direction == "beat" else None
                terms = self._compile_later(time_block, terms, beats)
                elapsed = time_block.beats
        self.main = Clause(self, terms + compiler.build_distinct_terms(terms))
        self.clauses.append(self.main)

    def _add_carry_clause(self, terms: list[Term], beats: int | None, text: str) -> Term:
        carry = Carry(f"{INTERNAL}carried-{next(_relation_numbers)}", beats)
        self.clauses.append(Clause(self, terms + self._compiler.build_distinct_terms(terms), carry))
        return Term(text, "state", (Atom(Shape(carry.relation), self.clauses[-1].variables),))

    def _compile_time_block(self, time_block: tree.TimeBlock, outer: list[Term]) -> list[Term]:
        """Compile a time block's conditions, restricted to the current scene or beat."""
        terms = self._compiler.compile_terms(time_block.conditions)
        known = find_bound(flatten_terms(outer))
        now = Shape(SCENE_EVENTS if time_block.scene else BEAT_EVENTS)
        events = [
            v for v in find_bound(flatten_terms(terms)) if v in self._compiler.events and v not in known
        ]
        terms += [Term("", "kind", (Atom(now, (event,)),)) for event in events]
        if scene := time_block.scene:
            mentions = sum(name.text == scene.name.text for name in list_variables(self.syntax.when))
            passive = mentions == 1 and not (scene.tags or scene.anchor)
            terms.append(Term("", "kind", (Atom(Shape(THIS_SCENE), (scene.name.text,), passive),)))
            terms += self._compiler.compile_terms([replace(scene, kind=None)])
        return terms

    def _compile_past(self, time_block: tree.TimeBlock, outer: list[Term]) -> list[Term]:
        inner = self._compile_time_block(time_block, [])
        outside = set(find_bound(flatten_terms(outer))).difference(find_bound(flatten_terms(inner)))
        needed = outside.intersection(find_variables(flatten_terms(inner)))
        # A `not` or a comparison in the block needs its outer variables bound there too.
        kinds = [t for t in outer if t.role == "kind" and needed.issuperset(find_variables(t.conditions))]
        outside.difference_update(find_bound(flatten_terms(kinds)))
        tests = (term for term in inner if isinstance(term.conditions[0], Test))
        hoisted = [term for term in tests if outside.intersection(find_variables(term.conditions))]
        inner = [term for term in inner if term not in hoisted] + kinds
        return [*outer, *hoisted, self._add_carry_clause(inner, None, self.block.get_one_line(time_block))]

    def _compile_later(self, time_block: tree.TimeBlock, outer: list[Term], beats: int | None) -> list[Term]:
        when = "in an earlier scene" if beats is None else f"{beats} beat{'s' * (beats != 1)} earlier"
        text = f"{when}: {'  '.join(term.text for term in outer if term.text)}"
        return [self._add_carry_clause(outer, beats, text), *self._compile_time_block(time_block, outer)]

    @cached_property
    def disabling_actions(self) -> set[tuple[str, str]]:
        """The rule's actions that would stop it from matching if the story stated them first."""
        conditions = self.main.conditions
        negated = [inner for c in conditions if isinstance(c, Absent) for inner in c.conditions]
        disabling = {(REMOVE, predicate) for predicate in self.main.required}
        disabling |= {(ADD, atom.shape.predicate) for atom in negated if isinstance(atom, Atom)}
        return disabling.intersection((change.action, change.predicate) for change in self.changes)


def compile_rules(rules: Iterable[tuple[PositionedBlock, tree.Rule]], vocabulary: Vocabulary) -> list[Rule]:
    """Compile the valid rules. A rule with an error is skipped, because it could match wrongly."""
    return [
        Rule(block, rule, vocabulary)
        for block, rule in rules
        if not rule.broken and not any(problem.severity == "error" for problem in check_conditions(rule.when))
    ]
