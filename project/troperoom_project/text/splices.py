"""Minimal differences between texts, as splices. Offsets count code points."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from pycrdt import Doc, Text
from rapidfuzz.distance import Postfix, Prefix

from troperoom_project.text.alignment import find_matching_blocks
from troperoom_project.text.line_pairing import pair_lines
from troperoom_protocol.frames import TEXT_NAME
from troperoom_protocol.matching import Splice as Splice
from troperoom_protocol.matching import splice_text as splice_text

_WORD = re.compile(r"\w+|[ \t]+|.", re.DOTALL)
# Above this length, a changed run is replaced whole: a word-by-word comparison would be too slow.
_MAX_WORD_DIFF_LENGTH = 200_000
# A longer run of changed lines whose number stays the same is a replace-all, and is compared line by line.
_MAX_UNPAIRED_LINES = 200
# The most steps that `pair_lines` is given.
_MAX_LINE_COMBINATIONS = 10_000


def split_lines(text: str) -> list[str]:
    """Return the lines with their line ends. Unlike `str.splitlines`, only LF ends a line."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + [last] * bool(last)


def diff_lines(old: str, new: str) -> list[Splice]:
    """Return the ordered splices of whole lines that turn `old` into `new`."""
    return list(_diff_tokens(split_lines(old), split_lines(new)))


def diff_text(old: str, new: str) -> list[Splice]:
    """Return the smallest splices that turn `old` into `new` without interleaving unrelated words."""
    if not old or not new:
        return [Splice(0, len(old), new)] if old or new else []
    return [
        Splice(hunk.start + start, hunk.start + end, text)
        for hunk in diff_lines(old, new)
        for start, end, text in _diff_hunk(old[hunk.start : hunk.end], hunk.text)
    ]


def _diff_hunk(old: str, new: str) -> Iterator[Splice]:
    """Pair the lines that differ only in indentation, and compare the others word by word."""
    old_lines, new_lines = split_lines(old), split_lines(new)
    old_stripped, new_stripped = ([line.lstrip(" \t") for line in lines] for lines in (old_lines, new_lines))
    offset = old_index = new_index = 0
    for old_start, new_start, size in find_matching_blocks(old_stripped, new_stripped):
        old_gap, new_gap = old_lines[old_index:old_start], new_lines[new_index:new_start]
        if old_gap or new_gap:
            for start, end, text in _diff_rewritten_lines(old_gap, new_gap):
                yield Splice(offset + start, offset + end, text)
            offset += sum(map(len, old_gap))
        old_index, new_index = old_start + size, new_start + size
        for before, after in zip(old_lines[old_start:old_index], new_lines[new_start:new_index], strict=True):
            if before != after:
                yield _trim_splice(before, after, offset)
            offset += len(before)


def _diff_rewritten_lines(old_lines: list[str], new_lines: list[str]) -> Iterable[Splice]:
    """Keep each splice within one line or to whole lines, unless words have moved between lines.

    A splice from the middle of one line to the middle of another could not be reverted once either has moved.
    """
    if len(old_lines) == len(new_lines) > _MAX_UNPAIRED_LINES:
        return _diff_pairs(zip(old_lines, new_lines, strict=True))
    old = "".join(old_lines)
    cross_line_splices = list(_diff_words(old, "".join(new_lines), 0))
    has_line_break = any("\n" in text or "\n" in old[start:end] for start, end, text in cross_line_splices)
    if not (has_line_break and 0 < len(old_lines) * len(new_lines) <= _MAX_LINE_COMBINATIONS):
        return cross_line_splices
    per_line_splices = join_touching_splices(_diff_pairs(pair_lines(old_lines, new_lines)))
    is_reflowed = 4 * _count_removed(old, cross_line_splices) < _count_removed(old, per_line_splices)
    return cross_line_splices if is_reflowed else per_line_splices


def _count_removed(text: str, splices: list[Splice]) -> int:
    """Return the number of characters other than white space that `splices` remove from `text`."""
    return sum([len(word) for start, end, _ in splices for word in text[start:end].split()])


def _diff_pairs(pairs: Iterable[tuple[str, str]]) -> Iterator[Splice]:
    offset = 0
    for old, new in pairs:
        yield from _diff_words(old, new, offset)
        offset += len(old)


def _diff_words(old: str, new: str, offset: int) -> Iterator[Splice]:
    if old == new:
        return
    if not old or not new or len(old) + len(new) > _MAX_WORD_DIFF_LENGTH:
        yield Splice(offset, offset + len(old), new)
        return
    for start, end, text in _diff_tokens(_WORD.findall(old), _WORD.findall(new)):
        yield _trim_splice(old[start:end], text, offset + start)


def _trim_splice(old: str, new: str, offset: int) -> Splice:
    """Return the splice that turns `old`, at `offset`, into `new`, without their common start and end."""
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    return Splice(offset + head, offset + len(old) - tail, new[head : len(new) - tail])


def _diff_tokens(old: list[str], new: list[str]) -> Iterator[Splice]:
    offsets = [0, *accumulate(map(len, old))]
    old_index = new_index = 0
    for old_start, new_start, size in find_matching_blocks(old, new):
        if old_start > old_index or new_start > new_index:
            yield Splice(offsets[old_index], offsets[old_start], "".join(new[new_index:new_start]))
        old_index, new_index = old_start + size, new_start + size


def join_touching_splices(splices: Iterable[Splice]) -> list[Splice]:
    """Return the ordered `splices` with those that touch or overlap made into one."""
    joined: list[Splice] = []
    for splice in splices:
        if joined and splice.start <= joined[-1].end:
            start, end, text = joined[-1]
            joined[-1] = Splice(start, max(end, splice.end), text + splice.text)
        else:
            joined.append(splice)
    return joined


def get_story_text(doc: Doc[Text]) -> Text:
    return doc.get(TEXT_NAME, type=Text)
