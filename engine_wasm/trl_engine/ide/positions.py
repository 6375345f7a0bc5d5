"""Converts a line and column to a block and an offset."""

from bisect import bisect_right
from operator import attrgetter

from trl_engine.errors import EngineError
from trl_engine.syntax import tree
from trl_engine.syntax.source import PositionedBlock, Source

LAST_LINE = 10**9


def _find_block_index(source: Source, line: int) -> int:
    return max(0, bisect_right(source.blocks, line, key=attrgetter("first_line")) - 1)


def resolve_position(source: Source, line: int, column: int) -> tuple[PositionedBlock, int]:
    """Return the block and the offset in it. A column past the end of its line is clamped."""
    if not source.blocks or not 1 <= line <= len(source.lines) or column < 1:
        raise EngineError("bad_argument", f"{source.path} has no line {line}, column {column}.")
    block = source.blocks[_find_block_index(source, line)]
    line_offset = sum(len(text) + 1 for text in source.lines[block.first_line - 1 : line - 1])
    return block, line_offset + min(column - 1, len(source.lines[line - 1]))


def list_blocks_between(source: Source, line: int, end_line: int) -> list[PositionedBlock]:
    return source.blocks[_find_block_index(source, line) : _find_block_index(source, end_line) + 1]


def find_rule_at(block: PositionedBlock, offset: int) -> tree.Rule | None:
    rules = (statement for statement in block.parsed.index.declarations if isinstance(statement, tree.Rule))
    return next((rule for rule in rules if rule.start <= offset <= rule.end), None)
