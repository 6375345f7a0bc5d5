"""A parsed file, as position-independent blocks and their positions.

After an edit, each block whose text is unchanged is reused, together with its cached analyses.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain, compress, repeat
from typing import Any, NamedTuple, cast

from trl_engine import limits
from trl_engine.results import Diagnostic, Span
from trl_engine.syntax import tree
from trl_engine.syntax.block_index import DECLARATIONS, DEPTH_STEPS, KINDS, PROBLEMS, BlockIndex, Column, Use
from trl_engine.syntax.lexer import split_blocks
from trl_engine.syntax.parser import Parser
from trl_engine.syntax.tree import Located, Problem, Statement

_DIRECTIVE = re.compile(r"^[ \t]*//[ \t]*@([\w-]+)[ \t]*(.*(?:\n[ \t]*//[ \t]{2,}[^@\s].*)*)", re.MULTILINE)
_TWO_QUOTES = re.compile(r'inline *= *("")(?= *\n)')


def normalize_text(text: str) -> str:
    """Remove the byte-order mark, and convert line endings to LF."""
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class ParsedBlock:
    def __init__(self, text: str, *, pattern: bool = False) -> None:
        parser = Parser(text)
        self.text = text
        self.newlines = text.count("\n")
        self.statements = parser.parse_statements((), conditions=pattern)
        self.problems = self._limit_to_one_per_line(parser.problems)
        self.index = BlockIndex(self.statements, self.problems)

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def get_position(self, offset: int) -> tuple[int, int]:
        """Return the line of `offset` within the block, from 0, and its column, from 1."""
        line = bisect_right(self._line_starts, offset) - 1
        return line, offset - self._line_starts[line] + 1

    def _limit_to_one_per_line(self, problems: list[Problem]) -> list[Problem]:
        """Keep the first problem on each line. The lexer's come first, and describe the cause best."""
        by_line: dict[int, Problem] = {}
        has_open_string = any(problem.code == "unclosed-string" for problem in problems)
        # If one of three opening quotes is missing, the prose parses as code and the closing quotes open a
        # string.
        if has_open_string and (match := _TWO_QUOTES.search(self.text)):
            quote = tree.QuickFix("Add the third quote", match.end(), match.end(), '"')
            message = 'A raw string starts with `"""`.'
            return [Problem("error", "unclosed-string", message, *match.span(1), quote)]
        for problem in sorted(problems, key=lambda problem: problem.severity != "error"):
            if has_open_string and problem.code == "unclosed-bracket":
                continue
            by_line.setdefault(self.get_position(problem.start)[0], problem)
        return list(by_line.values())


class PositionedBlock(NamedTuple):
    """A parsed block with its file and first line."""

    path: str
    parsed: ParsedBlock
    first_line: int

    def get_line(self, node: Located) -> int:
        return self.first_line + self.parsed.get_position(node.start)[0]

    def get_span(self, node: Located | Problem | tree.QuickFix) -> Span:
        line, column = self.parsed.get_position(node.start)
        end_line, end_column = self.parsed.get_position(node.end)
        first = self.first_line
        return Span(line=first + line, column=column, end_line=first + end_line, end_column=end_column)

    def get_text(self, node: Located) -> str:
        return self.parsed.text[node.start : node.end]

    def get_one_line(self, node: Located) -> str:
        """Return the node's text with each run of whitespace collapsed to one space."""
        return " ".join(self.get_text(node).split())

    def to_diagnostic(self, problem: Problem) -> Diagnostic:
        severity, code, message, *_ = problem
        span = self.get_span(problem)
        diagnostic = cast(Diagnostic, {"severity": severity, "code": code, "message": message, **span})
        if fix := problem.fix:
            diagnostic["fixes"] = [{"title": fix.title, "edits": [{**self.get_span(fix), "text": fix.text}]}]
        return diagnostic


class Scope:
    """An arc, act, scene or beat. `closing` is the location of its end, once that is known."""

    def __init__(self, block: PositionedBlock, header: tree.Open, parent: Scope | None) -> None:
        self.block = block
        self.header = header
        self.parent = parent
        self.kind = header.node.kind or ""
        self.name = header.node.name.text
        self.closing: tuple[PositionedBlock, Located] | None = None

    @property
    def full_name(self) -> str:
        """The name, qualified as `scene.beat` for a beat, whose own name is local to its parent."""
        return f"{self.parent.name}.{self.name}" if self.kind == "beat" and self.parent else self.name

    @property
    def extent(self) -> Span:
        block, last = self.closing or (self.block, self.header)
        end = block.get_span(last)
        start = self.block.get_span(self.header)
        return {**start, "end_line": end["end_line"], "end_column": end["end_column"]}


class Source:
    def __init__(self, path: str, text: str, previous: Source | None = None) -> None:
        self.path = path
        self.text = text
        self.parsed_blocks: list[ParsedBlock] = []
        self._lengths: list[int] = []
        self._newlines: list[int] = []
        self._columns: dict[Column[Any], list[tuple[Any, ...]]] = {}
        if previous:
            self._reparse_changes(previous)
        else:
            self._replace_blocks(slice(0), list(map(ParsedBlock, split_blocks(text))))
        fields = zip(repeat(path), self.parsed_blocks, accumulate(self._newlines, initial=1))
        self.blocks: list[PositionedBlock] = list(map(tuple.__new__, repeat(PositionedBlock), fields))

    def _reparse_changes(self, previous: Source) -> None:
        """Reuse the blocks of `previous`, and parse only the range of text that differs."""
        old, text = previous.text, self.text
        self.parsed_blocks += previous.parsed_blocks
        self._lengths += previous._lengths
        self._newlines += previous._newlines
        self._columns = {column: cells[:] for column, cells in previous._columns.items()}
        starts = list(accumulate(self._lengths, initial=0))
        prefix_length, suffix_length = _measure_common_ends(old, text)
        # A block's end depends on the next block's first line, or after an unclosed quote on all later text.
        first = max(0, bisect_right(starts, prefix_length, hi=len(self.parsed_blocks)) - 2)
        error_indices = compress(range(first), previous.get_column(PROBLEMS))
        first = next((index for index in error_indices if '"' in self.parsed_blocks[index].text), first)
        parts, offset, last = [], starts[first], len(self.parsed_blocks)
        for part in split_blocks(text, offset):
            parts.append(part)
            offset += len(part)
            if (remaining := len(text) - offset) <= suffix_length:
                index = bisect_right(starts, len(old) - remaining) - 1
                if starts[index] == len(old) - remaining:
                    last = index
                    break
        reusable = {block.text: block for block in self.parsed_blocks[first:last]}
        self._replace_blocks(slice(first, last), [reusable.get(part) or ParsedBlock(part) for part in parts])

    def _replace_blocks(self, index_range: slice, blocks: list[ParsedBlock]) -> None:
        self.parsed_blocks[index_range] = blocks
        self._lengths[index_range] = [len(block.text) for block in blocks]
        self._newlines[index_range] = [block.newlines for block in blocks]
        for column, cells in self._columns.items():
            cells[index_range] = _build_cells(column, blocks)

    def get_column[T](self, column: Column[T]) -> list[tuple[T, ...]]:
        """Return the column's values for each block. This list is faster to scan than the blocks."""
        if column not in self._columns:
            self._columns[column] = _build_cells(column, self.parsed_blocks)
        return self._columns[column]

    def iter_values[T](self, column: Column[T]) -> Iterator[T]:
        return chain.from_iterable(self.get_column(column))

    def list_with_blocks[T](self, column: Column[T]) -> list[tuple[PositionedBlock, T]]:
        cells = self.get_column(column)
        nonempty = zip(compress(self.blocks, cells), filter(None, cells), strict=True)
        return [(block, value) for block, cell in nonempty for value in cell]

    def iter_statements(self) -> Iterator[tuple[PositionedBlock, Statement]]:
        return ((block, statement) for block in self.blocks for statement in block.parsed.statements)

    def iter_uses(self) -> Iterator[tuple[PositionedBlock, Use]]:
        return ((block, use) for block in self.blocks for use in block.parsed.index.uses)

    @cached_property
    def declarations(self) -> list[tuple[PositionedBlock, Statement]]:
        """The file's imports, vocabulary, aliases, associations, `chron` statements and rules."""
        return self.list_with_blocks(DECLARATIONS)

    @cached_property
    def rules(self) -> list[tuple[PositionedBlock, tree.Rule]]:
        return [(block, rule) for block, rule in self.declarations if isinstance(rule, tree.Rule)]

    @cached_property
    def imports(self) -> list[tuple[PositionedBlock, tree.Import]]:
        return [(block, s) for block, s in self.declarations if isinstance(s, tree.Import)]

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each name that the file declares. The first declaration wins."""
        return dict(chain.from_iterable(reversed(self.get_column(KINDS))))

    @cached_property
    def directives(self) -> list[tuple[str, str]]:
        head = self.blocks[0].parsed.text if self.blocks else ""
        matches = _DIRECTIVE.findall(head) if "@" in head else []
        return [(key, " ".join(re.sub(r"\n\s*//", " ", value).split())) for key, value in matches]

    def get_directive(self, key: str) -> str | None:
        return next((value for name, value in self.directives if name == key), None)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def get_comment_above(self, line: int) -> str | None:
        first = line - 1
        while first and self.lines[first - 1].lstrip().startswith("//"):
            first -= 1
        texts = (text.strip().lstrip("/").strip() for text in self.lines[first : line - 1])
        return " ".join(text for text in texts if text and not text.startswith(("@", "==", "--"))) or None

    @cached_property
    def nesting(self) -> tuple[list[Scope], list[Diagnostic]]:
        """The scopes in source order, and the diagnostics for unbalanced or too deeply nested braces."""
        unclosed = sum(self.iter_values(DEPTH_STEPS))
        scopes: list[Scope] = []
        stack: list[Scope] = []
        problems: list[Diagnostic] = []

        def close_implicitly(block: PositionedBlock, location: Located) -> None:
            scope = stack.pop()
            scope.closing = block, location
            message = f"The {scope.kind} `{scope.name}` is never closed: a `}}` is missing."
            problem = Problem("error", "unclosed-bracket", message, scope.header.start, scope.header.end)
            problems.append(scope.block.to_diagnostic(problem))

        for block in self.blocks:
            for brace in block.parsed.index.braces:
                # If a closing brace is missing, indentation and scope kinds show which scope lacks it.
                while unclosed > 0 and stack and _is_closed_before(stack[-1], block, brace):
                    close_implicitly(block, tree.Close(brace.start, brace.start))
                    unclosed -= 1
                if isinstance(brace, tree.Open):
                    stack.append(Scope(block, brace, stack[-1] if stack else None))
                    scopes.append(stack[-1])
                    if len(stack) == limits.NESTING + 1:
                        message = f"Scopes nest more than {limits.NESTING} deep, which is the limit."
                        problem = Problem("error", "too-deep", message, brace.start, brace.end)
                        problems.append(block.to_diagnostic(problem))
                elif stack:
                    stack.pop().closing = block, brace
                elif not block.parsed.problems:
                    fix = tree.QuickFix("Remove it", brace.start, brace.end, "")
                    message = "This `}` closes nothing."
                    problem = Problem("error", "unmatched-brace", message, brace.start, brace.end, fix)
                    problems.append(block.to_diagnostic(problem))
        while stack:
            last = self.blocks[-1]
            end = len(last.parsed.text.rstrip())
            close_implicitly(last, tree.Close(end, end))
        return scopes, problems

    @property
    def scopes(self) -> list[Scope]:
        return self.nesting[0]

    @cached_property
    def syntax_diagnostics(self) -> list[Diagnostic]:
        diagnostics = [block.to_diagnostic(problem) for block, problem in self.list_with_blocks(PROBLEMS)]
        depths = list(accumulate(self.iter_values(DEPTH_STEPS), initial=0))
        is_unbalanced = depths[-1] or not set(depths).issubset(range(limits.NESTING + 1))
        # An unclosed string can contain a brace, so braces are not reported in that case.
        if is_unbalanced and not any(diagnostic["code"] == "unclosed-string" for diagnostic in diagnostics):
            diagnostics += self.nesting[1]
        diagnostics.sort(key=lambda diagnostic: (diagnostic["line"], diagnostic["column"]))
        if len(diagnostics) > limits.SYNTAX_ERRORS:
            message = f"There are more than {limits.SYNTAX_ERRORS} syntax errors. Is this a TropeLang file?"
            last = diagnostics[limits.SYNTAX_ERRORS]
            last.pop("fixes", None)
            diagnostics[limits.SYNTAX_ERRORS :] = [{**last, "code": "too-many-errors", "message": message}]
        return diagnostics


def _build_cells[T](column: Column[T], blocks: Iterable[ParsedBlock]) -> list[tuple[T, ...]]:
    return [tuple(column.extract(block.index)) for block in blocks]


def _measure_common_ends(a: str, b: str) -> tuple[int, int]:
    """Return the lengths of the common prefix and the non-overlapping common suffix of two texts."""
    prefix = suffix = 0
    shorter = min(len(a), len(b))
    steps = [1 << power for power in reversed(range(shorter.bit_length()))]
    for step in steps:
        if prefix + step <= shorter and b.startswith(a[prefix : prefix + step], prefix):
            prefix += step
    for step in steps:
        end = len(a) - suffix
        if prefix + suffix + step <= shorter and b.endswith(a[end - step : end], 0, len(b) - suffix):
            suffix += step
    return prefix, suffix


def _is_closed_before(scope: Scope, block: PositionedBlock, brace: tree.Open | tree.Close) -> bool:
    if isinstance(brace, tree.Open):
        return tree.SCOPE_KINDS.index(brace.node.kind or "") <= tree.SCOPE_KINDS.index(scope.kind)
    return block.get_span(brace)["column"] < scope.block.get_span(scope.header)["column"] and (
        scope.parent is not None
        and scope.parent.block.get_line(scope.parent.header) < scope.block.get_line(scope.header)
    )
