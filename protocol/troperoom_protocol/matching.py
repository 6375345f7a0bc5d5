"""Finds the text that each `Change` matches. The relay and `trl_preview` must agree on it."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rapidfuzz import fuzz, process

from troperoom_protocol.edits import Change
from troperoom_protocol.errors import AppError

MAX_MATCHES = 5000
MAX_CHARACTERS = 1_000_000
_LISTED_MATCHES = 20
_CANDIDATE_LINES = 40
_COMPARED_LENGTH = 400
_SHOWN_LENGTH = 2000


class Splice(NamedTuple):
    """Replaces `[start:end]` with `text`."""

    start: int
    end: int
    text: str


def splice_text(text: str, splices: Sequence[Splice]) -> str:
    """Return `text` with the ordered, disjoint `splices` applied."""
    parts, offset = [], 0
    for start, end, inserted in splices:
        parts += [text[offset:start], inserted]
        offset = end
    return "".join(parts) + text[offset:]


def find_regions(text: str, changes: Sequence[Change]) -> list[Splice]:
    """Return ordered splices of `text` that make the `changes`. Each covers all the text that it matched.

    Raises an AppError that names the failed change: no_match, ambiguous_match, too_many_matches or
    edit_too_large.
    """
    regions: list[Splice] = []
    current, max_count, character_count = text, MAX_MATCHES, 0
    for number, change in enumerate(changes, 1):
        try:
            matches = _match_change(current, change, max_count)
            character_count += sum(end - start + len(new) for start, end, new in matches)
            if character_count > MAX_CHARACTERS:
                raise AppError(
                    "edit_too_large",
                    f"One call can match and write {MAX_CHARACTERS:,} characters. Split it up.",
                )
        except AppError as error:
            prefix = f"Edit {number} of {len(changes)}: " if len(changes) > 1 else ""
            raise AppError(error.code, f"Nothing was changed. {prefix}{error.message}", 409) from None
        max_count -= len(matches)
        regions = _compose_splices(regions, matches, current)
        current = splice_text(current, matches)
    return regions


def _match_change(text: str, change: Change, max_count: int) -> list[Splice]:
    if change.old is not None and change.new is not None:
        old = change.old
        starts = _find_all(text, old, max_count) if change.all else [find_unique_match(text, old, "old")]
        return [Splice(start, start + len(old), change.new) for start in starts]
    inserted = change.text or ""
    if change.after:
        index = find_unique_match(text, change.after, "after") + len(change.after)
    elif change.before:
        index = find_unique_match(text, change.before, "before")
    else:
        index = len(text)
        # Joined to an unfinished last line, such as a comment, the new text would mean something else.
        if text and not text.endswith("\n") and not inserted.startswith("\n"):
            inserted = "\n" + inserted
    return [Splice(index, index, inserted)]


def _iter_occurrences(text: str, needle: str, step: int) -> Iterator[int]:
    index = text.find(needle)
    while index >= 0:
        yield index
        index = text.find(needle, index + step)


def _find_all(text: str, needle: str, max_count: int) -> list[int]:
    starts = list(islice(_iter_occurrences(text, needle, len(needle)), max(max_count, 0) + 1))
    if not starts:
        raise _build_no_match_error(text, needle, "old")
    if len(starts) > max_count:
        raise AppError("too_many_matches", f"One call can change {MAX_MATCHES} places. Match longer text.")
    return starts


def find_unique_match(text: str, needle: str, argument: str) -> int:
    starts = list(islice(_iter_occurrences(text, needle, 1), _LISTED_MATCHES + 1))
    if not starts:
        raise _build_no_match_error(text, needle, argument)
    if len(starts) == 1:
        return starts[0]
    lines = ", ".join(map(str, iter_line_numbers(text, starts[:_LISTED_MATCHES])))
    more = " and more" if len(starts) > _LISTED_MATCHES else ""
    or_all = ", or set all=true" if argument == "old" else ""
    raise AppError(
        "ambiguous_match",
        f"`{argument}` matches in several places, at lines {lines}{more}. "
        f"Add some of the text around the one you mean{or_all}.",
    )


def _build_no_match_error(text: str, needle: str, argument: str) -> AppError:
    message = f"`{argument}` is not in the story."
    if not text.strip():
        return AppError("no_match", f"{message} The story is empty: use trl_insert.")
    line, nearest = _find_nearest_lines(text, needle)
    if unicodedata.normalize("NFC", needle) in unicodedata.normalize("NFC", nearest):
        message += " Its accents look the same but are composed differently."
    elif "".join(needle.split()) in "".join(nearest.split()):
        message += " Only its spaces or line breaks differ."
    return AppError("no_match", f"{message} Copy it exactly. The nearest text is at line {line}:\n{nearest}")


def _find_nearest_lines(text: str, needle: str) -> tuple[int, str]:
    """Return the line number and text of the lines most similar to `needle`, among likely candidates."""
    lines, parts = text.split("\n"), needle.strip().split("\n")
    probe_row, probe = max(
        enumerate(line.strip()[:_COMPARED_LENGTH] for line in parts), key=lambda p: len(p[1])
    )
    candidates = {i for _, _, i in process.extract(probe, lines, scorer=fuzz.ratio, limit=_CANDIDATE_LINES)}
    for half in (probe[: len(probe) // 2], probe[len(probe) // 2 :]):
        candidates.update(islice((i for i, line in enumerate(lines) if half in line), _CANDIDATE_LINES))
    runs = {
        (first := max(i - probe_row, 0)): "\n".join(lines[first : first + len(parts)]) for i in candidates
    }
    query = needle.strip()[:_COMPARED_LENGTH]

    def score_similarity(first: int) -> tuple[float, float, int]:
        run = runs[first].strip()[:_SHOWN_LENGTH]
        whole = fuzz.ratio(query, run)
        return fuzz.partial_ratio(query, run) if len(run) > len(query) else whole, whole, -first

    best = max(runs, key=score_similarity)
    return best + 1, runs[best][:_SHOWN_LENGTH]


def iter_line_numbers(text: str, offsets: Sequence[int]) -> Iterator[int]:
    line, counted = 1, 0
    for offset in offsets:
        line += text.count("\n", counted, offset)
        counted = offset
        yield line


def _compose_splices(first: Sequence[Splice], second: Sequence[Splice], middle: str) -> list[Splice]:
    """Return splices of the original text that equal applying `first` (giving `middle`), then `second`."""
    # Each is (start, end) in `middle`, the length change from `first`, and the text that `second` inserts.
    intervals: list[tuple[int, int, int, str | None]] = [(s.start, s.end, 0, s.text) for s in second]
    shift = 0
    for start, end, text in first:
        growth = len(text) - (end - start)
        intervals.append((start + shift, start + shift + len(text), growth, None))
        shift += growth
    intervals.sort(key=lambda interval: interval[:2])

    composed, shift, index = [], 0, 0
    while index < len(intervals):
        start = end = intervals[index][0]
        original_start, inner = start - shift, []
        while index < len(intervals) and (intervals[index][0] < end or intervals[index][0] == start):
            left, right, growth, inserted = intervals[index]
            end, shift, index = max(end, right), shift + growth, index + 1
            if inserted is not None:
                inner.append(Splice(left - start, right - start, inserted))
        composed.append(Splice(original_start, end - shift, splice_text(middle[start:end], inner)))
    return composed
