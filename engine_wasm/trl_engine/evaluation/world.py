"""The state of a story at one moment, and how effects change it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from operator import itemgetter
from typing import NamedTuple

from trl_engine import limits
from trl_engine.evaluation.effects import ADD, DECLARE, REMOVE, Change, Effect, Loop, PlaneEffects, Resolution
from trl_engine.evaluation.facts import Fact, FactBatch, Firing, FiringBatch
from trl_engine.evaluation.matcher import Matcher
from trl_engine.evaluation.patterns import PatternCompiler, filter_visible, find_bound, flatten_terms
from trl_engine.evaluation.plan import LimitExceededError, Plan
from trl_engine.evaluation.program import Clause
from trl_engine.evaluation.store import Store
from trl_engine.evaluation.values import (
    KIND,
    OTHER_END,
    POSITION,
    STAT,
    Match,
    Params,
    Row,
    Serial,
    Value,
    is_variable,
)
from trl_engine.evaluation.views import Shape
from trl_engine.model.planes import GROUND_PLANE, is_non_canon, is_within_plane
from trl_engine.model.story import Story
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock

Bound = dict[str, Value]


class AmbiguityState:
    """An ambiguity, and after it is resolved, the answer and the facts that the answer added."""

    def __init__(self, block: PositionedBlock, ambiguity: tree.Ambiguity) -> None:
        self.block = block
        self.ambiguity = ambiguity
        self.answer: str | None = None
        self.facts: list[Fact] = []


class EmittedCall(NamedTuple):
    """A `print`, `surface` or `dialog`, or a `prompt` or `fork` that awaits a player."""

    call: tree.Call
    block: PositionedBlock
    bound: Bound
    firing: Firing | None
    moment: int


class UnboundVariableError(Exception):
    """An action mentions a variable that has no value."""


def substitute_variables(value: Value, bound: Bound) -> Value:
    if value in bound:
        return bound[value]
    if type(value) is tuple:
        return tuple(substitute_variables(item, bound) for item in value)
    if is_variable(value):
        raise UnboundVariableError
    return value


class World:
    def __init__(self, story: Story) -> None:
        self.vocabulary = story.vocabulary
        self.kinds = {self.vocabulary.resolve_alias(name): kind for name, kind in story.kinds.items()}
        self.store = Store(self.vocabulary, self.kinds)
        self.matcher = Matcher(self.store, story.chronology)
        # The label of each moment so far. The last is the current moment.
        self.moments = ["start"]
        self.now = 0
        self._written: list[Serial] = []
        self._derived: list[Serial] = []
        self.emitted: list[EmittedCall] = []
        self.ambiguities: list[AmbiguityState] = []
        # Facts that one rule derived and another removed in this moment, with the remover.
        self.retracted: list[tuple[Fact, Firing]] = []
        self.marker: str | None = None
        self.events: list[Value] = []
        self._named_ambiguities: dict[str, AmbiguityState] = {}
        self._declared: set[Value] = set()
        self._positions: dict[Value, Fact] = {}
        # Events that have an explicit marker, or that already have a verb.
        self._anchored_events: set[Value] = set()
        self._plane = GROUND_PLANE
        self._non_canon_planes: dict[str, list[Fact]] = {}
        self._non_canon_facts: set[Fact] = set()
        self._plane_facts: list[Fact] | None = None
        # Symmetric edges, each in the direction in which it was first stated.
        self._oriented: set[Row] = set()
        self._node_numbers = count(1)

    @property
    def written(self) -> list[Fact]:
        """The facts stated in source, in order. Like `derived`, each access builds a new list."""
        return self.store.table.get_facts(self._written)

    @property
    def derived(self) -> list[Fact]:
        return self.store.table.get_facts(self._derived)

    @property
    def fact_counts(self) -> tuple[int, int]:
        """How many facts have been written, and how many derived."""
        return len(self._written), len(self._derived)

    def list_added_since(self, counts: tuple[int, int]) -> list[Fact]:
        return self.store.table.get_facts(self._written[counts[0] :] + self._derived[counts[1] :])

    def add_internal_fact(self, relation: str, row: Row, firing: Firing | None = None) -> Fact:
        """Add a row to one of the evaluator's own relations."""
        return self.store.add_fact(relation, row, (), "", "", self.now, firing)[0]

    def declare_node(self, node: Value, kind: str) -> None:
        if node not in self._declared:
            self._declared.add(node)
            self.add_internal_fact(KIND + self.kinds.setdefault(node, kind), (node,))

    def set_marker(self, node: Value, marker: str) -> None:
        if earlier := self._positions.get(node):
            self.store.end_fact(earlier, self.now)
        self._positions[node] = self.add_internal_fact(POSITION, (node, marker))

    def apply_effects(
        self, effects: Iterable[Effect], block: PositionedBlock, bound: Bound, firing: Firing | None = None
    ) -> None:
        """Apply effects from `block`: a story's statements, or with `firing`, a rule's actions."""
        for effect in effects:
            if isinstance(effect, Change):
                try:
                    self._apply_change(effect, block, bound, firing)
                except UnboundVariableError:
                    continue
            elif isinstance(effect, tree.Call):
                self.emitted.append(EmittedCall(effect, block, bound, firing, self.now))
            elif isinstance(effect, tree.Ambiguity):
                self.ambiguities.append(AmbiguityState(block, effect))
                if effect.name:
                    self._named_ambiguities[effect.name.text] = self.ambiguities[-1]
            elif isinstance(effect, Resolution):
                self._resolve_ambiguity(effect, block, bound, firing)
            elif isinstance(effect, Loop):
                for bindings in list(self._iter_loop_bindings(effect, block, bound)):
                    self.apply_effects(effect.effects, block, bindings, firing)
            elif isinstance(effect, PlaneEffects):
                outer_facts, self._plane_facts = self._plane_facts, self._get_plane_facts(effect.plane)
                self.apply_effects(effect.effects, block, bound, firing)
                self._plane_facts = outer_facts
            elif not firing:
                self._enter_plane(effect)

    def try_add_table(self, changes: list[Change], rows: list[Row], block: PositionedBlock) -> bool:
        """Add `rows` in bulk. Return False, adding nothing, under a time marker or on a non_canon plane."""
        if self.marker or self._plane_facts is not None:
            return False
        batch = FactBatch(changes[0], rows, self.now, (block, changes))
        serials, new = self.store.add_batch(batch)
        self._written += new
        for serial, change in zip(serials, changes, strict=True) if len(new) < len(rows) else ():
            if serial < batch.first_serial:
                self._apply_change(change, block, {}, None)
        return True

    def fire_batch(self, batch: FiringBatch) -> int:
        """Apply a rule's actions for each match. Return the number of new facts."""
        clause, old_count = batch.clause, len(self._derived)
        effects: Sequence[Effect] = clause.rule.effects
        if len(batch.matches) > 1 and clause.bulk_additions and not self._non_canon_planes:
            self._add_in_bulk(batch)
            effects = clause.rule.calls
        for firing in batch.firings if effects or clause.counts else ():
            bound = dict(zip(clause.variables, firing.match, strict=False))
            self.apply_effects(effects, clause.rule.block, bound, firing)
            if clause.counts:
                self._apply_to_counted(firing, bound)
        return len(self._derived) - old_count

    def _add_in_bulk(self, batch: FiringBatch) -> None:
        """Apply each of the clause's additions to all matches at once."""
        additions = []
        for change, get_ends in batch.clause.bulk_additions:
            fact_batch = FactBatch(change, list(map(get_ends, batch.matches)), self.now, batch)
            serials, new = self.store.add_batch(fact_batch)
            batch.asserted_serials.append(serials)
            additions.append((fact_batch.first_serial, new))
        if len(additions) > 1:
            in_order = sorted((serial - first, serial) for first, new in additions for serial in new)
            new = [serial for _, serial in in_order]
        self._record_derived(new)

    def _apply_to_counted(self, firing: Firing, bound: Bound) -> None:
        """Add the counted facts to the firing's support, and apply actions that use them to each one."""
        clause = firing.clause
        for counted in clause.counts:
            plan, new_variables = clause.get_bound_plan(counted.conditions)
            matches = list(self.matcher.find_matches(plan, [(firing.values, None)]))
            firing.match += tuple(serial for match in matches for serial in match[len(new_variables) :])
            changes = [change for change in clause.rule.changes if {*change.variables} & {*new_variables}]
            for match in matches if changes else ():
                new_bound = dict(zip(new_variables, match, strict=False))
                self.apply_effects(changes, clause.rule.block, bound | new_bound, firing)

    def find_productive(self, clause: Clause, matches: list[Match]) -> set[int]:
        """Return the indices of the `matches` that would first add some fact. `clause` must only add."""
        indices: set[int] = set()
        for change in clause.rule.changes:
            names = change.variables
            get_values = itemgetter(*map(clause.variables.index, names)) if names else itemgetter(slice(0))
            latest_first = zip(map(get_values, reversed(matches)), reversed(range(len(matches))), strict=True)
            for values, index in dict(latest_first).items():
                bound = {names[0]: values} if len(names) == 1 else dict(zip(names, values, strict=True))
                if not self.store.has_fact(*self._substitute_change(change, bound), change.level):
                    indices.add(index)
        return indices

    def _record_derived(self, new: Iterable[Serial]) -> None:
        self._derived += new
        if len(self._derived) > limits.DERIVED_FACTS:
            raise LimitExceededError

    def _substitute_change(self, change: Change, bound: Bound | None) -> tuple[str, Row, Params]:
        """Return the predicate, ends and parameters of `change`, with the variables in `bound` replaced."""
        _, predicate, subject, other, params, _, _, _ = change
        if bound is not None:
            subject = bound[subject] if subject in bound else substitute_variables(subject, bound)
            if other is not None:
                other = bound[other] if other in bound else substitute_variables(other, bound)
            if predicate[0] == "$":
                predicate = str(substitute_variables(predicate, bound))
            if params:
                params = tuple([(key, substitute_variables(value, bound)) for key, value in params])
        if other is None:
            return predicate, (subject,), params
        if (predicate, other, subject) in self._oriented:
            return predicate, (other, subject), tuple([(OTHER_END.get(k, k), v) for k, v in params])
        return predicate, (subject, other), params

    def _apply_change(
        self, change: Change, block: PositionedBlock, bound: Bound, firing: Firing | None
    ) -> None:
        action, _, subject, _, _, facet, level, location = change
        if firing and action == DECLARE and is_variable(subject) and subject not in bound:
            bound[subject] = f"{subject[1:]}#{next(self._node_numbers)}"
        predicate, ends, params = self._substitute_change(change, bound if firing else None)
        subject = ends[0]
        if action == ADD:
            if predicate in tree.SYMMETRIC_EDGES:
                self._oriented.add((predicate, *ends))
            fact = self._assert_fact(predicate, ends, params, facet, level, firing)
            if firing:
                firing.asserted_serials.append(fact.serial)
            elif not fact.site:
                fact.site = block, location
                self._written.append(fact.serial)
                if facet == "&":
                    self._record_event(subject)
                    self._anchor_event(subject)
            if self.marker and not firing and subject not in self._positions:
                self.set_marker(subject, self.marker)
        elif action == REMOVE:
            self._retract_facts(predicate, ends, params, firing)
        elif action == DECLARE:
            self.declare_node(subject, predicate)
            if predicate == "evt":
                self._record_event(subject)
            if self.marker and subject not in self._positions:
                self.set_marker(subject, self.marker)
        else:
            self._anchored_events.add(subject)
            self.set_marker(subject, predicate)

    def _anchor_event(self, node: Value) -> None:
        """Give an event that was declared earlier the marker of the scope in which it gets its first verb."""
        if self.marker and node not in self._anchored_events and self.kinds.get(node) == "evt":
            self._anchored_events.add(node)
            if node in self._positions and self._positions[node].other != self.marker:
                self.set_marker(node, self.marker)

    def _record_event(self, node: Value) -> None:
        if self.events[-1:] != [node] and self.kinds.get(node) == "evt":
            self.events.append(node)

    def _assert_fact(
        self, predicate: str, ends: Row, params: Params, facet: str, level: str, firing: Firing | None
    ) -> Fact:
        plane_facts = self._plane_facts
        if firing and self._non_canon_planes:
            plane_facts = [] if any(fact in self._non_canon_facts for fact in firing.support) else None
        if plane_facts is not None:
            level = level.replace("!", "")
        if facet == STAT:
            for old in self.store.list_current(predicate, ends):
                params = tuple((dict(old.params) | dict(params)).items())
                if "!" in old.level or params == old.params:
                    return old
                self.store.end_fact(old, self.now)
            params = tuple((dict(params) | {"min": dict(params).get("min", 0)}).items())
        fact, new = self.store.add_fact(predicate, ends, params, facet, level, self.now, firing)
        if new and firing:
            self._record_derived((fact.serial,))
        if new and plane_facts is not None:
            plane_facts.append(fact)
            self._non_canon_facts.add(fact)
        return fact

    def _retract_facts(self, predicate: str, ends: Row, params: Params, firing: Firing | None) -> None:
        for fact in self.store.list_current(predicate, ends):
            if "!" not in fact.level and all(param in fact.params for param in params):
                self.store.end_fact(fact, self.now)
                if firing and fact.cause and fact.since == self.now:
                    self.retracted.append((fact, firing))

    def _resolve_ambiguity(
        self, resolution: Resolution, block: PositionedBlock, bound: Bound, firing: Firing | None
    ) -> None:
        state = self._named_ambiguities.get(bound.get(resolution.name, resolution.name))
        outcome = tree.unwrap_marks(resolution.outcome)[1]
        if state and isinstance(outcome, tree.Ambiguity):
            state.block, state.ambiguity = block, replace(outcome, name=state.ambiguity.name)
            if outcome.name:
                self._named_ambiguities[outcome.name.text] = state
            return
        answer = block.get_one_line(outcome)
        if state and state.answer not in (None, answer):
            for fact in state.facts:
                if fact.until is None and "!" not in fact.level:
                    self.store.end_fact(fact, self.now)
            state.facts = []
        before = self.fact_counts
        self.apply_effects(resolution.effects, block, bound, firing)
        if state:
            state.answer = answer
            state.facts += self.list_added_since(before)

    def _iter_loop_bindings(self, effect: Loop, block: PositionedBlock, bound: Bound) -> Iterator[Bound]:
        loop = effect.loop
        starts = [bound]
        if loop.group:
            starts = [bound | {loop.node.name.text: item} for item in self._list_members(loop.group, bound)]
        for start in starts:
            head = tuple(start)
            if head not in effect.plans:
                statements = (loop.node, *loop.where)
                compiler = PatternCompiler(block, statements, self.vocabulary)
                conditions = flatten_terms(compiler.compile_terms(statements))
                new_variables = filter_visible(name for name in find_bound(conditions) if name not in start)
                effect.plans[head] = Plan(conditions, head, new_variables), new_variables
            plan, new_variables = effect.plans[head]
            matches = self.matcher.find_matches(plan, [(tuple(start.values()), None)])
            for values in dict.fromkeys(match[: len(new_variables)] for match in matches):
                yield start | dict(zip(new_variables, values, strict=True))

    def _list_members(self, group: tree.Value, bound: Bound) -> list[Value]:
        """Return a list's items, or the nodes that are at a node, are `Member_Of` it, or are held by it."""
        try:
            node = substitute_variables(self.vocabulary.resolve_value(group), bound)
        except UnboundVariableError:
            return []
        if type(node) is tuple:
            return list(node)
        lookups = ((Shape("@"), 1), (Shape("Member_Of", ("group",)), 1), (Shape(">"), 0))
        groups = (self.store.get_view(shape).get_index((end,), 2).get(node, ()) for shape, end in lookups)
        return list(dict.fromkeys(member for members in groups for member in members))

    def _get_plane_facts(self, plane: str) -> list[Fact] | None:
        planes = reversed(self._non_canon_planes.items())
        return next((facts for outer, facts in planes if is_within_plane(plane, outer)), None)

    def _enter_plane(self, plane: tree.Plane) -> None:
        """Switch planes. Facts stated on a non_canon plane become latent when the story leaves it."""
        self._plane = plane.path.text
        if is_non_canon(plane):
            self._non_canon_planes.setdefault(self._plane, [])
        for outer, facts in self._non_canon_planes.items():
            if not is_within_plane(self._plane, outer):
                for fact in facts:
                    if fact.until is None and not fact.level:
                        self.store.set_level(fact, "?")
                facts.clear()
        self._plane_facts = self._get_plane_facts(self._plane)
