"""Forward chaining. A clause is activated once its predicates exist, and then matches only changes."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from trl_engine import limits
from trl_engine.errors import EngineError
from trl_engine.evaluation.effects import Change
from trl_engine.evaluation.facts import Fact, Firing, FiringBatch, iter_story_facts
from trl_engine.evaluation.matches import MatchRecord
from trl_engine.evaluation.plan import LimitExceededError, Search
from trl_engine.evaluation.program import Clause, Rule, Trigger
from trl_engine.evaluation.values import Match, Value
from trl_engine.evaluation.views import Shape, View
from trl_engine.evaluation.world import World

_ORDER = attrgetter("order")
# Called with the node names in a rule when the rule is activated.
_LoadConcepts = Callable[[Iterable[str]], None]


class _Watcher:
    """Subscribes a clause to a view's changes. `search` is created lazily, because it builds indexes."""

    __slots__ = ("adds_row", "on_removal", "record", "search", "trigger")

    def __init__(self, record: MatchRecord, trigger: Trigger) -> None:
        self.record = record
        self.trigger = trigger
        self.on_removal = trigger.on_removal
        self.adds_row = trigger.atom is not None
        self.search: Search | None = None


class Chainer:
    def __init__(self, world: World, rules: list[Rule]) -> None:
        self.world = world
        self._batches: list[FiringBatch] = []
        # A number of batches and their firings, in one tuple so that updates are atomic.
        self._firings_cache: tuple[int, list[Firing]] = 0, []
        # A fact, and the firing that removed it while the rule that derived it still held.
        self.conflicts: list[tuple[Fact, Firing]] = []
        # Matches that take effect in a later beat or scene.
        self.carried: list[Firing] = []
        self._order = {clause: i for i, clause in enumerate(c for rule in rules for c in rule.clauses)}
        self._missing_counts = {clause: len(clause.required) for clause in self._order}
        self._ready = [clause for clause in self._order if not clause.required]
        self._waiting: dict[str, list[Clause]] = {}
        for clause in self._order:
            for predicate in clause.required:
                self._waiting.setdefault(predicate, []).append(clause)
        self._watchers: dict[View, list[_Watcher]] = {}
        self._records: dict[Clause, MatchRecord] = {}
        # The records that have pending matches. `_pending_count` is the number of those matches.
        self._agenda: dict[MatchRecord, None] = {}
        self._pending_count = self._fired_count = 0
        self._clauses_disabled_by: dict[tuple[str, str], list[Clause]] = {}
        for rule in rules:
            for outcome in rule.disabling_actions:
                self._clauses_disabled_by.setdefault(outcome, []).append(rule.main)

    @property
    def firings(self) -> list[Firing]:
        batch_count, firings = self._firings_cache
        if batch_count < len(self._batches):
            firings = firings + [firing for batch in self._batches[batch_count:] for firing in batch.firings]
            self._firings_cache = len(self._batches), firings
        return firings

    def count_omitted(self) -> dict[Rule, int]:
        """Return the number of repeated firings that `firings` omits, for each rule that has any."""
        return {clause.rule: r.omitted_count for clause, r in self._records.items() if r.omitted_count}

    def get_omitted_values(self, rule: Rule) -> set[Value]:
        """Return every value that a variable had in the omitted firings of `rule`."""
        return set[Value]().union(*self._records[rule.main].omitted_values)

    def collect_support(self) -> dict[Rule, set[Fact]]:
        """Return the tags and edges that each rule matched, including in omitted firings."""
        support = {record.clause: set(record.omitted_support) for record in self._records.values()}
        for batch in self._batches:
            width = len(batch.clause.variables)
            support[batch.clause].update(*(firing.match[width:] for firing in batch.firings))
        table = self.world.store.table
        return {c.rule: set(iter_story_facts(table.get_facts(used))) for c, used in support.items() if used}

    def run_to_fixpoint(self, load_concepts: _LoadConcepts) -> None:
        """Run to a fixpoint, in rounds: all rules are matched, then all matches fire."""
        store, matcher, rounds = self.world.store, self.world.matcher, 0
        while store.changed or store.new_predicates or self._ready:
            activated = self._activate_clauses(load_concepts) if store.new_predicates or self._ready else ()
            changed = list(store.changed)
            store.changed.clear()
            for view in changed:
                added, serials, has_new_row, removed = view.drain_changes()
                for watcher in self._watchers[view]:
                    if removed if watcher.on_removal else added:
                        record = watcher.record
                        if not watcher.search:
                            watcher.search = matcher.get_search(record.clause.get_plan(watcher.trigger))
                        seeds = removed.items() if watcher.on_removal else zip(added, serials)  # noqa: B905
                        self._add_matches(record, watcher.search(seeds), has_new_row and watcher.adds_row)
            for clause in activated:
                self._add_matches(self._watch_clause(clause), matcher.find_matches(clause.get_plan()), True)
            if self._agenda:
                rounds += 1
                if rounds > limits.ROUNDS:
                    description = f"run for more than {limits.ROUNDS:,} rounds in one beat"
                    raise _build_limit_error(description, self._agenda)
                self._fire_agenda()
        if self.world.retracted:
            self._detect_conflicts()

    def fire_before_change(self, change: Change) -> None:
        """Fire the rules that the story's `change` would disable, before that change is applied."""
        clauses = self._clauses_disabled_by.get((change.action, change.predicate))
        if not clauses:
            return
        for clause in clauses:
            if clause.required <= self.world.store.sources.keys():
                record = self._get_record(clause)
                record.may_recur = True
                for action in clause.rule.changes:
                    if action[:2] == change[:2]:
                        head = (action.subject if action.subject in clause.variables else None,)
                        plan = clause.get_plan(Trigger(Shape(action.predicate), head, False, None))
                        matches = self.world.matcher.find_matches(plan, [((change.subject,), None)])
                        self._add_matches(record, matches, False)
        self._fire_agenda()

    def _activate_clauses(self, load_concepts: _LoadConcepts) -> list[Clause]:
        new = self.world.store.new_predicates
        activated, self._ready = self._ready, []
        for predicate in new:
            for clause in self._waiting.get(predicate, ()):
                self._missing_counts[clause] -= 1
                if not self._missing_counts[clause]:
                    activated.append(clause)
        new.clear()
        for clause in activated:
            load_concepts(clause.constants)
        return activated

    def _get_record(self, clause: Clause) -> MatchRecord:
        if clause not in self._records:
            self._records[clause] = MatchRecord(clause, self._order[clause])
        return self._records[clause]

    def _watch_clause(self, clause: Clause) -> MatchRecord:
        record = self._get_record(clause)
        for trigger in clause.triggers:
            view = self.world.store.get_view(trigger.shape)
            view.watched = True
            self._watchers.setdefault(view, []).append(_Watcher(record, trigger))
        return record

    def _add_matches(self, record: MatchRecord, matches: Iterator[Match], has_new_row: bool) -> None:
        try:
            capacity = limits.MATCHES_AT_ONCE - self._pending_count
            added_count = record.add_matches(matches, has_new_row, capacity)
        except LimitExceededError:
            raise _build_limit_error(f"try more than {limits.JOIN_STEPS:,} combinations", [record]) from None
        if added_count:
            self._agenda[record] = None
            self._pending_count += added_count
            if self._pending_count > limits.MATCHES_AT_ONCE:
                description = f"match more than {limits.MATCHES_AT_ONCE:,} times at once"
                raise _build_limit_error(description, self._agenda)

    def _fire_agenda(self) -> None:
        world, agenda = self.world, self._agenda
        self._agenda, self._pending_count = {}, 0
        for record in sorted(agenda, key=_ORDER) if len(agenda) > 1 else agenda:
            if record.is_repetitive:
                self._omit_repeats(record)
            clause, matches = record.clause, record.matches[record.fired_count :]
            record.fired_count += len(matches)
            self._fired_count += len(matches)
            if self._fired_count > limits.FIRINGS:
                raise _build_limit_error(f"fire more than {limits.FIRINGS:,} times", self._records.values())
            batch = FiringBatch(clause, matches, world.store.table, world.now)
            if clause.carry:
                self.carried += batch.firings
            elif matches:
                self._batches.append(batch)
                try:
                    record.derived_count += world.fire_batch(batch)
                except LimitExceededError:
                    description = f"derive more than {limits.DERIVED_FACTS:,} facts"
                    raise _build_limit_error(description, [record]) from None

    def _omit_repeats(self, record: MatchRecord) -> None:
        pending = record.matches[record.fired_count :]
        productive = self.world.find_productive(record.clause, pending)
        record.omit_except(productive.union(range(record.repeat_budget)))
        if record.omitted_count > limits.OMITTED_REPEATS:
            description = f"fire more than {limits.OMITTED_REPEATS:,} times to no effect"
            raise _build_limit_error(description, [record])

    def _detect_conflicts(self) -> None:
        for fact, remover in self.world.retracted:
            producer = fact.firing
            if producer and producer.clause is not remover.clause:
                plan, _ = producer.clause.get_bound_plan(producer.clause.conditions)
                if next(self.world.matcher.find_matches(plan, [(producer.values, None)]), None) is not None:
                    self.conflicts.append((fact, remover))
        self.world.retracted.clear()


def _build_limit_error(description: str, records: Iterable[MatchRecord]) -> EngineError:
    rule = max(records, key=lambda record: len(record.matches)).clause.rule
    location = f"{rule.block.path}, line {rule.block.get_line(rule.syntax)}"
    advice = f"Narrow the conditions of `{rule.name}` ({location})."
    message = f"The rules {description}, which is the limit. {advice}"
    return EngineError("limit_exceeded", message)
