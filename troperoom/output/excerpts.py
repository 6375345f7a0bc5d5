"""Rendering helpers that the views share: source excerpts, bindings, counts and tables."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from trl_engine.results import Bindings, Span, Term
from troperoom.output.terminal import Line, Part, sanitize_text
from troperoom.story_files import StoryFile

STYLES = {
    "error": "bold red",
    "warning": "yellow",
    "hint": "cyan",
    "confirmed": "green",
    "in-flight": "yellow",
    "possible": "cyan",
    "absent": "dim",
}
_WIDTH = 120
_CONTEXT = 50


def quote_line(story: StoryFile, line: int) -> Line:
    text = story.lines[line - 1].strip() if 0 < line <= len(story.lines) else ""
    return [_render_gutter(line), text[:_WIDTH] + ("…" if len(text) > _WIDTH else "")]


def quote_spans(story: StoryFile, spans: Iterable[Span]) -> Iterator[Line]:
    return (quote_line(story, line) for line in sorted({span["line"] for span in spans}))


def underline_span(story: StoryFile, span: Span, style: str) -> Iterator[Line]:
    """Yield the span's first line and a line of carets. A long line is cropped around the span."""
    text = story.lines[min(span["line"], len(story.lines)) - 1]
    start = span["column"] - 1
    end = span["end_column"] - 1 if span["end_line"] == span["line"] else len(text)
    left = start - _CONTEXT if start > _WIDTH - _CONTEXT else 0
    right = left + _WIDTH
    before, marked, after = (
        sanitize_text(part).replace("\t", "  ")
        for part in (text[left:start], text[start : min(end, right)], text[end:right])
    )
    before = "…" + before if left else before
    yield [_render_gutter(span["line"]), before, (marked, style), after, "…" if len(text) > right else ""]
    yield [_render_gutter(""), " " * cell_len(before), ("^" * max(1, cell_len(marked)), style)]


def _render_gutter(line: int | str) -> Part:
    return f"{line:>6} | ", "dim"


def format_bindings(bindings: Bindings) -> str:
    return ", ".join(f"${name} = {value}" for name, value in bindings.items())


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def render_status(name: str) -> Part:
    return f"{name:<9}", STYLES[name]


def render_verdict(ok: bool) -> Part:
    return ("ok  ", "green") if ok else ("FAIL", "bold red")


def render_term(term: Term) -> Line:
    mark = ("    met      ", "green") if term["met"] else ("    missing  ", "red")
    notes = [term["fact"], f"line {term['line']}" if term["line"] else None, term["note"]]
    detail = ", ".join(filter(None, notes))
    return [mark, term["term"], (f"  ({detail})" if detail else "", "dim")]


def render_table(table: Sequence[Sequence[str]], *styles: str) -> Iterator[Line]:
    """Rows in aligned columns, one style to a column. One very long cell does not widen the rest."""
    widths = [min(40, max(map(cell_len, column))) for column in zip(*table, strict=True)]
    for row in table:
        cells = [cell + " " * (width - cell_len(cell) + 2) for cell, width in zip(row, widths, strict=True)]
        last = max((index for index, cell in enumerate(row) if cell), default=0)
        padded = [cell if cell.endswith("  ") else f"{cell}  " for cell in cells[:last]]
        yield list(zip([*padded, row[last]], styles, strict=False))
