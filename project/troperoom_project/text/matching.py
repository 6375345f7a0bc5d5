"""Reduces matched changes to minimal splices, and describes the lines that they change."""

from collections.abc import Sequence

from troperoom_project.text.splices import diff_text
from troperoom_protocol.edits import Change, ChangedLines
from troperoom_protocol.matching import Splice, find_regions, iter_line_numbers, splice_text

_SHOWN_RUNS = 20
_SHOWN_RUNS_LENGTH = 5000
_CONTEXT_LENGTH = 80


def find_splices(text: str, changes: Sequence[Change]) -> list[Splice]:
    """Return the smallest ordered splices that make the `changes`. Raises as `find_regions` does."""
    return minimize_splices(text, find_regions(text, changes))


def minimize_splices(text: str, regions: Sequence[Splice]) -> list[Splice]:
    # Each region is diffed alone, so that a change to repeated text stays in the occurrence that matched.
    return [
        Splice(start + inner.start, start + inner.end, inner.text)
        for start, end, new in regions
        for inner in diff_text(text[start:end], new)
    ]


def describe_changed_lines(before: str, splices: Sequence[Splice]) -> tuple[list[ChangedLines], int]:
    """Return the first runs of lines that `splices` touch, as they end up, and the number of others."""
    after = splice_text(before, splices)
    bounds: list[list[int]] = []
    changes: list[list[tuple[int, int]]] = []
    shift = 0
    for start, end, inserted in splices:
        first = start + shift
        last = first + len(inserted.removesuffix("\n"))
        shift += len(inserted) - (end - start)
        if not bounds or last > bounds[-1][1]:
            line_start, line_end = after.rfind("\n", 0, first) + 1, after.find("\n", last)
            if not bounds or line_start > bounds[-1][1] + 1:
                bounds.append([line_start, 0])
                changes.append([])
            bounds[-1][1] = len(after) if line_end < 0 else line_end
        changes[-1].append((first, last))
    shown = bounds[:_SHOWN_RUNS]
    lines = iter_line_numbers(after, [start for start, _ in shown])
    runs = [
        ChangedLines(
            line=line,
            end_line=line + after.count("\n", start, end),
            text=_abridge_text(after, start, end, extents, _SHOWN_RUNS_LENGTH // len(shown)),
        )
        for line, (start, end), extents in zip(lines, shown, changes, strict=False)
    ]
    return runs, len(bounds) - len(shown)


def _abridge_text(text: str, start: int, end: int, changes: list[tuple[int, int]], max_length: int) -> str:
    """Return `text[start:end]` or, if that is over `max_length`, its `changes` with a little context."""
    if end - start <= max_length:
        return text[start:end]
    parts, shown_end = [], start
    for first, last in changes:
        first = max(shown_end, first - _CONTEXT_LENGTH)
        last = min(end, last + _CONTEXT_LENGTH, first + max_length)
        if first < last:
            parts.append("…" * (first > shown_end) + text[first:last])
            max_length, shown_end = max_length - (last - first), last
    return "".join(parts) + "…" * (shown_end < end)
