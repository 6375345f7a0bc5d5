"""Compiles each block's statements to the steps that the evaluator runs, and caches them by block."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from trl_engine.evaluation.effects import Change, Effect, compile_effects
from trl_engine.evaluation.values import Row
from trl_engine.model.story import Story
from trl_engine.model.vocabulary import Vocabulary
from trl_engine.syntax import tree
from trl_engine.syntax.source import ParsedBlock

_MIN_TABLE_ROWS = 8
_GET_TABLE_KEY = itemgetter(0, 1, 4, 5, 6)


class Table(NamedTuple):
    """Consecutive additions that differ only in their ends, such as a list of locations and roads."""

    changes: list[Change]
    rows: list[Row]


class StatementGroup(NamedTuple):
    """Statements with no brace between them. An entity declaration (`is_cast`) forms its own group."""

    first: tree.Statement
    effects: list[Effect | Table]
    is_cast: bool


Step = tree.Open | tree.Close | StatementGroup


def compile_scripts(story: Story) -> dict[ParsedBlock, list[Step]]:
    """Return the steps of each block. They stay cached for as long as the block is in the story."""
    vocabulary = story.vocabulary
    cached: dict[ParsedBlock, list[Step]] = story.cache.get_or_compute("scripts", vocabulary, dict)
    blocks = story.source.parsed_blocks
    current = {block: cached.get(block) or _compile_script(block, vocabulary) for block in blocks}
    cached.clear()
    cached.update(current)
    return current


def _compile_script(block: ParsedBlock, vocabulary: Vocabulary) -> list[Step]:
    steps: list[Step] = []
    group: list[tree.Statement] = []

    def flush_group(*, is_cast: bool = False) -> None:
        if group:
            effects = _group_into_tables(compile_effects(group, vocabulary))
            steps.append(StatementGroup(group[0], effects, is_cast))
            group.clear()

    for statement in block.statements:
        if isinstance(statement, tree.Chain):
            group.append(statement)
        elif isinstance(statement, (tree.Open, tree.Close)):
            flush_group()
            steps.append(statement)
        elif isinstance(n := tree.unwrap_marks(statement)[1], tree.Node) and n.kind not in (None, "evt"):
            flush_group()
            group.append(statement)
            flush_group(is_cast=True)
        else:
            group.append(statement)
    flush_group()
    return steps


def _group_into_tables(effects: list[Effect]) -> list[Effect | Table]:
    if len(effects) < _MIN_TABLE_ROWS:
        return [*effects]
    grouped: list[Effect | Table] = []
    for _, group in groupby(effects, lambda effect: type(effect) is Change and _GET_TABLE_KEY(effect)):
        similar = list(group)
        changes = [effect for effect in similar if isinstance(effect, Change)]
        if len(changes) >= _MIN_TABLE_ROWS and changes[0].is_plain_addition and changes[0].facet != "&":
            ends = slice(2, 3 if changes[0].other is None else 4)
            grouped.append(Table(changes, list(map(itemgetter(ends), changes))))
        else:
            grouped += similar
    return grouped
