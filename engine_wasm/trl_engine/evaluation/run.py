"""Evaluates a story in source order, and runs the rules to a fixpoint after each beat."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from trl_engine.evaluation.chainer import Chainer
from trl_engine.evaluation.effects import Change, Effect, compile_effects
from trl_engine.evaluation.facts import Fact, Firing
from trl_engine.evaluation.program import Rule, compile_rules
from trl_engine.evaluation.script import StatementGroup, Step, Table, compile_scripts
from trl_engine.evaluation.values import BEAT_EVENTS, SCENE_EVENTS, THIS_SCENE
from trl_engine.evaluation.world import World
from trl_engine.model.story import Story
from trl_engine.model.vocabulary import PositionedStatement
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import SEQUENCED
from trl_engine.syntax.source import PositionedBlock, Scope


def compile_active_rules(story: Story) -> list[Rule]:
    """Return the corpus's rules and the story's. A story's rule replaces any earlier rule of its name."""
    vocabulary = story.vocabulary
    corpus_rules = story.cache.get_or_compute(
        "rules",
        (story.corpus, vocabulary.aliases),
        lambda: compile_rules((rule for source in story.corpus.sources for rule in source.rules), vocabulary),
    )
    story_rules = [rule for source in story.own_sources for rule in source.rules]
    by_name = story.cache.get_or_compute(
        "own rules",
        (vocabulary, story_rules),
        lambda: {rule.name: rule for rule in compile_rules(story_rules, vocabulary)},
    )
    return [*(rule for rule in corpus_rules if rule.name not in by_name), *by_name.values()]


def run_story(story: Story) -> Run:
    """Evaluate the whole story. Analyses share one result through `story.get_cached(run_story)`."""
    story.cache.previous_version = None
    run = Run(story, story.get_cached(compile_active_rules))
    for _ in run.iter_steps():
        pass
    return run


class Run:
    """One evaluation. Between steps, a caller may read `world` or apply a player's choice to it."""

    def __init__(self, story: Story, rules: list[Rule]) -> None:
        self.world = World(story)
        self.rules = rules
        self.chainer = Chainer(self.world, rules)
        self._source, self._imported = story.source, story.imported_facts
        self._scripts = story.get_cached(compile_scripts)
        self._concepts, self._markers = story.corpus.concepts, story.chronology.markers
        self._loaded_concepts: set[str] = set()
        self._has_time_rules = any(clause.carry for rule in rules for clause in rule.clauses)
        self._needs_fixpoint = False
        self._beat = 0
        self._scheduled: dict[int | None, list[Firing]] = {}
        self._beat_facts: list[Fact] = []
        self._scene_facts: list[Fact] = []

    def load_concepts(self, names: Iterable[str]) -> None:
        """Add the tags and edges of each corpus concept in `names`, the first time that it is named."""
        world = self.world
        for name in map(world.vocabulary.resolve_alias, names):
            is_new = name in self._concepts and name not in self._loaded_concepts
            if is_new and world.kinds.get(name, "concept") == "concept":
                self._loaded_concepts.add(name)
                marker, world.marker = world.marker, None
                self._apply_statements(
                    (block, statement)
                    for block, statement in self._concepts[name]
                    if not isinstance(statement, tree.Chain)
                    or all(n.name.text in self._loaded_concepts for n in statement.nodes)
                )
                world.marker = marker

    def _apply_statements(self, statements: Iterable[PositionedStatement]) -> None:
        for block, statement in statements:
            self.world.apply_effects(compile_effects([statement], self.world.vocabulary), block, {})

    def iter_steps(self) -> Iterator[Scope | None]:
        """Yield None once the initial state is at its fixpoint, then each scope as it ends."""
        hoisted = self._apply_initial_state()
        scopes = iter(self._source.scopes)
        parents = {scope.parent for scope in self._source.scopes}
        stack: list[Scope] = []
        started = False
        for block, step in self._iter_script():
            if isinstance(step, tree.Open):
                scope = next(scopes)
                self._run_to_fixpoint()
                if not started:
                    started = True
                    yield None
                while stack and stack[-1] is not scope.parent:
                    yield self._close_scope(stack)
                stack.append(scope)
                self._open_scope(scope, is_beat=scope.kind == "beat" or scope not in parents)
            elif isinstance(step, tree.Close):
                if stack:
                    yield self._close_scope(stack)
            elif stack or not (step.is_cast and hoisted):
                if not self._needs_fixpoint and not (stack and self.world.moments[-1] == stack[-1].full_name):
                    self._begin_moment(stack[-1].full_name if stack else f"line {block.get_line(step.first)}")
                self._apply_effects(block, step.effects)
        while stack:
            yield self._close_scope(stack)
        self._run_to_fixpoint()
        if not started:
            yield None

    def _iter_script(self) -> Iterator[tuple[PositionedBlock, Step]]:
        return ((block, step) for block in self._source.blocks for step in self._scripts[block.parsed])

    def _apply_initial_state(self) -> bool:
        """Apply the initial facts. Return whether top-level entity declarations were hoisted into them."""
        mentioned = set[str]().union(*(block.parsed.index.mentions for block in self._source.blocks))
        aliases = self.world.vocabulary.aliases
        self.load_concepts(sorted(mentioned & self._concepts.keys() | mentioned & aliases.keys()))
        for marker in self._markers:
            self.world.set_marker(marker, marker)
        self._apply_statements(self._imported)
        self._needs_fixpoint = True
        if any(isinstance(s, tree.Plane) for _, s in self._source.list_with_blocks(SEQUENCED)):
            return False
        depth = 0
        for block, step in self._iter_script():
            if not isinstance(step, StatementGroup):
                depth = max(0, depth + (1 if isinstance(step, tree.Open) else -1))
            elif step.is_cast and not depth:
                self._apply_statements([(block, step.first)])
        return True

    def _apply_effects(self, block: PositionedBlock, effects: Iterable[Effect | Table]) -> None:
        world = self.world
        self._needs_fixpoint = True
        for effect in effects:
            if isinstance(effect, Table):
                if world.events or not world.try_add_table(effect.changes, effect.rows, block):
                    self._apply_effects(block, effect.changes)
                continue
            if world.events and isinstance(effect, Change):
                self.chainer.fire_before_change(effect)
            world.apply_effects((effect,), block, {})

    def _begin_moment(self, label: str) -> None:
        self.world.moments.append(label)
        self.world.now += 1

    def _open_scope(self, scope: Scope, *, is_beat: bool) -> None:
        world, header = self.world, scope.header
        self._begin_moment(scope.full_name)
        node = header.node
        if scope.kind == "beat":
            node = replace(node, name=replace(node.name, text=scope.full_name))
        world.marker = _find_marker(scope)
        statements: list[tree.Statement] = [node]
        if header.slot:
            ends = (tree.Node(None, n, (), None, (), n.start, n.end) for n in (node.name, header.slot))
            statements.append(tree.Chain(tuple(ends), ("@",), None, (), header.start, header.end))
        world.apply_effects(compile_effects(statements, world.vocabulary, header.marks), scope.block, {})
        if self._has_time_rules and scope.kind == "scene":
            self._expire_facts(self._scene_facts)
            self._scene_facts.append(world.add_internal_fact(THIS_SCENE, (scope.name,)))
            self._release_scheduled(None)
        if is_beat:
            self._needs_fixpoint = True
            self._beat += 1
            self._expire_facts(self._beat_facts)
            self._beat_facts += self._release_scheduled(self._beat)

    def _close_scope(self, stack: list[Scope]) -> Scope:
        self._run_to_fixpoint()
        scope = stack.pop()
        self.world.marker = _find_marker(scope.parent)
        return scope

    def _run_to_fixpoint(self) -> None:
        world, chainer = self.world, self.chainer
        while self._needs_fixpoint:
            if self._has_time_rules:
                for event in world.events:
                    self._beat_facts.append(world.add_internal_fact(BEAT_EVENTS, (event,)))
                    self._scene_facts.append(world.add_internal_fact(SCENE_EVENTS, (event,)))
            world.events.clear()
            chainer.run_to_fixpoint(self.load_concepts)
            for firing in chainer.carried:
                beats = firing.clause.carry and firing.clause.carry.beats
                self._scheduled.setdefault(None if beats is None else self._beat + beats, []).append(firing)
            chainer.carried.clear()
            self._needs_fixpoint = self._beat in self._scheduled
            self._beat_facts += self._release_scheduled(self._beat)
        world.events.clear()

    def _release_scheduled(self, beat: int | None) -> list[Fact]:
        firings = self._scheduled.pop(beat, ())
        add_fact = self.world.add_internal_fact
        return [add_fact(f.clause.carry.relation, f.values, f) for f in firings if f.clause.carry]

    def _expire_facts(self, facts: list[Fact]) -> None:
        for fact in facts:
            self.world.store.end_fact(fact, self.world.now)
        facts.clear()


def _find_marker(scope: Scope | None) -> str | None:
    while scope and not scope.header.node.anchor:
        scope = scope.parent
    return scope.header.node.anchor.text if scope and scope.header.node.anchor else None
