"""A separate evaluation of the story that asks a player for a decision at each choice."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, cast

from trl_engine.analyses.recognition import Recogniser
from trl_engine.errors import EngineError
from trl_engine.evaluation.effects import ADD, Change, compile_effects
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.evaluation.run import Run, compile_active_rules, run_story
from trl_engine.evaluation.values import STAT, format_value
from trl_engine.evaluation.world import AmbiguityState, Bound
from trl_engine.model.story import Story
from trl_engine.play.choices import Choice, Option, build_choice, find_reserved_ambiguities
from trl_engine.play.results import Move, OwedPayoff, PlayStat
from trl_engine.play.triggers import Triggers
from trl_engine.spelling import build_not_found_error
from trl_engine.syntax import tree

START, END = "start", "end"
MAX_MOVES = 500


class StopPlaythrough(Exception):
    """Raised by a player to stop the playthrough at its current point."""


class Progress(NamedTuple):
    """The numbers of stated facts, emitted calls and firings at one point of the evaluation."""

    written: int
    emitted: int
    firings: int


class Turn(NamedTuple):
    """A move, with the evaluation's progress `before` and `after` its direct effects."""

    move: Move
    choice: Choice | None
    option: Option | None
    added: list[Fact]
    moment: str
    before: Progress
    after: Progress


class Playthrough(Run):
    """A subclass implements `choose_option`, and may call `set_stat` there and in `on_boundary`."""

    def __init__(self, story: Story) -> None:
        super().__init__(story, story.get_cached(compile_active_rules))
        self.story = story
        self.turns: list[Turn] = []
        self.finished = False
        # Branches that were taken before their triggers held, each with the facts that its turn added.
        self.untriggered: list[tuple[Triggers, list[Fact]]] = []
        self._pending_choices: deque[Choice] = deque()
        self._calls_seen = self._ambiguities_seen = 0
        self._deferred: list[AmbiguityState] = []
        self._has_started = False

    def choose_option(self, choice: Choice) -> int:
        """The index of the option to take."""
        raise NotImplementedError

    def on_boundary(self, point: str) -> None:
        """Called at START, before any rule has run, and at END."""

    def run_to_end(self) -> None:
        """Run until the story ends or the player raises StopPlaythrough."""
        try:
            for _ in self.iter_steps():
                pass
            while True:
                while self._deferred:
                    self._queue_ambiguity(self._deferred.pop(0))
                    self._run_to_fixpoint()
                turn_count = len(self.turns)
                self.on_boundary(END)
                if len(self.turns) == turn_count:
                    break
                self._run_to_fixpoint()
            self.finished = True
        except StopPlaythrough:
            pass

    @property
    def moves(self) -> list[Move]:
        return [turn.move for turn in self.turns]

    @property
    def progress(self) -> Progress:
        return Progress(self.world.fact_counts[0], len(self.world.emitted), len(self.chainer.firings))

    def _run_to_fixpoint(self) -> None:
        if not self._has_started:
            self.on_boundary(START)
            self._has_started = True
        self._run_rules_and_triggers()
        self._queue_new_choices()
        while self._pending_choices:
            choice = self._pending_choices.popleft()
            self._take_option(choice, choice.options[self.choose_option(choice)])
            self._run_rules_and_triggers()
            # Choices that result from this one are offered before those that were already pending.
            queued, self._pending_choices = self._pending_choices, deque()
            self._queue_new_choices()
            self._pending_choices += queued

    def _run_rules_and_triggers(self) -> None:
        """Run the rules to a fixpoint, and apply the deferred actions of branches whose triggers hold."""
        super()._run_to_fixpoint()
        for entry in self.untriggered:
            triggers, added = entry
            if (bound := triggers.find_bindings(self.world)) is not None:
                self.untriggered.remove(entry)
                added += self._apply_actions(triggers.choice, triggers.deferred_actions, bound)
                self._needs_fixpoint = True
                self._run_rules_and_triggers()
                return

    def _queue_new_choices(self) -> None:
        world = self.world
        for state in world.ambiguities[self._ambiguities_seen :]:
            resolved, absolute = self.story.get_cached(find_reserved_ambiguities)
            name = state.ambiguity.name
            if name and name.text not in absolute:
                (self._deferred.append if name.text in resolved else self._queue_ambiguity)(state)
        for emitted in world.emitted[self._calls_seen :]:
            if emitted.call.name in ("prompt", "fork"):
                choice = build_choice(emitted, emitted.bound, emitted.firing, world.moments[-1])
                self._pending_choices += [choice] if choice.options else []
        self._calls_seen, self._ambiguities_seen = len(world.emitted), len(world.ambiguities)

    def _queue_ambiguity(self, state: AmbiguityState) -> None:
        choice = build_choice(state, *self._find_origin(state), self.world.moments[-1])
        if choice.options and state.answer is None:
            self._pending_choices.append(choice)

    def _find_origin(self, state: AmbiguityState) -> tuple[Bound, Firing | None]:
        """Return the bindings and firing of the rule or choice that raised an ambiguity."""
        ambiguity = state.ambiguity

        def contains_ambiguity(statements: Iterable[tree.Statement]) -> bool:
            return any(tree.unwrap_marks(statement)[1] is ambiguity for statement in statements)

        if contains_ambiguity(state.block.parsed.statements):
            return {}, None
        origins = [
            (t.choice.bound, t.choice.firing)
            for t in self.turns
            if t.choice and t.option and contains_ambiguity(t.option.statements)
        ]
        rules = {r for r in self.rules if r.block is state.block and contains_ambiguity(r.syntax.then)}
        for firing in self.chainer.firings if rules else ():
            if firing.clause.rule in rules:
                origins.append((dict(zip(firing.clause.variables, firing.values, strict=True)), firing))
        index = [other for other in self.world.ambiguities if other.ambiguity is ambiguity].index(state)
        return origins[index] if index < len(origins) else ({}, None)

    def _take_option(self, choice: Choice, option: Option) -> None:
        before = self.progress
        triggers = Triggers(choice, option, self.world) if option.triggers else None
        bound = triggers.find_bindings(self.world) if triggers else None
        deferred = triggers.deferred_actions if triggers and bound is None else []
        actions = [statement for statement in option.statements if statement not in deferred]
        added = self._apply_actions(choice, actions, bound or choice.bound)
        if triggers and deferred:
            self.untriggered.append((triggers, added))
        self._record_turn({"at": choice.id, "choice": option.label}, choice, option, added, before)

    def _apply_actions(self, choice: Choice, actions: list[tree.Statement], bound: Bound) -> list[Fact]:
        world, counts = self.world, self.world.fact_counts
        effects = compile_effects(actions, world.vocabulary)
        world.apply_effects(effects, choice.block, dict(bound), choice.firing)
        return world.list_added_since(counts)

    def _record_turn(
        self, move: Move, choice: Choice | None, option: Option | None, added: list[Fact], before: Progress
    ) -> None:
        if len(self.turns) >= MAX_MOVES:
            message = f"A playthrough has at most {MAX_MOVES} moves. Do these choices ever end?"
            raise EngineError("too_many_moves", message)
        self.turns.append(Turn(move, choice, option, added, self.world.moments[-1], before, self.progress))
        self._needs_fixpoint = True

    def set_stat(self, point: str, name: str, value: float) -> None:
        """Set a stat. `name` is `node.Stat`, for a stat that the node has or that a rule's condition uses."""
        stats = {_get_stat_name(fact): fact for fact in self._iter_stat_facts()}
        node, _, stat = name.rpartition(".")
        if name not in stats and not (
            node in self.world.kinds and any(STAT + stat in rule.main.required for rule in self.rules)
        ):
            raise build_not_found_error("stat", name, stats)
        if name in stats and "!" in stats[name].level:
            raise EngineError("absolute_stat", f"`{name}` is absolute, so nothing can change it.")
        value = int(value) if value == int(value) else value
        before = self.progress
        change = Change(ADD, STAT + stat, node, None, (("cur", value),), STAT, "", tree.Close(0, 0))
        self.world.apply_effects([change], self.story.source.blocks[0], {})
        self._record_turn({"at": point, "stat": name, "value": value}, None, None, [], before)
        if self._has_started:
            self._run_rules_and_triggers()

    def iter_current_facts(self) -> Iterator[Fact]:
        return (fact for fact in dict.fromkeys(self.world.written + self.world.derived) if fact.until is None)

    def _iter_stat_facts(self) -> Iterator[Fact]:
        return (fact for fact in self.iter_current_facts() if fact.predicate[0] == STAT)

    def list_stats(self) -> list[PlayStat]:
        def get_number(fact: Fact, key: str) -> float | None:
            value = dict(fact.params).get(key)
            return value if isinstance(value, int | float) else None

        return [
            {
                "name": _get_stat_name(f),
                "value": get_number(f, "cur"),
                "min": get_number(f, "min"),
                "max": get_number(f, "max"),
            }
            for f in sorted(self._iter_stat_facts(), key=_get_stat_name)
        ]

    def get_ending(self) -> str | None:
        """Return the names in the current `[+Ending(name=…)]` tags, joined with ` + `."""
        names = (dict(f.params).get("name") for f in self.iter_current_facts() if f.predicate == "Ending")
        return " + ".join(sorted({format_value(n).strip('"') for n in names if n is not None})) or None

    def list_owed_pay_offs(self) -> list[OwedPayoff]:
        return [
            {
                "trope": finding.trope.title,
                "rule": finding.rule.name,
                "pay_off": pending.pay_off.name,
                "bindings": pending.firing.bindings,
                "at": self.world.moments[pending.firing.moment],
            }
            for finding in Recogniser(_PlayedStory(self)).findings
            for pending in finding.unpaid
            if not pending.lapsed
        ]


class _PlayedStory(Story):
    """A Story whose cached evaluation is replaced by a playthrough."""

    def __init__(self, run: Playthrough) -> None:
        vars(self).update(vars(run.story))
        self._run = run

    def get_cached[T](self, compute: Callable[[Story], T]) -> T:
        is_run = compute is cast(object, run_story)
        return cast(T, self._run) if is_run else self._run.story.get_cached(compute)


def _get_stat_name(fact: Fact) -> str:
    return f"{fact.subject}.{fact.predicate[1:]}"
