"""What an edit did, as passages of whole words. A revert replaces whole passages, never parts of words."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from typing import NamedTuple

from troperoom_project.text.splices import Splice
from troperoom_relay.crdt.layout import Layout
from troperoom_relay.crdt.runs import KeyRange, create_column
from troperoom_relay.crdt.words import find_word_end, find_word_start, joins_word

# Changes with only this between them are one phrase.
_SEPARATOR = re.compile(r"[^\w\n]{0,8}")


class Passage(NamedTuple):
    """The text between the units `left` and `right`, before and after an edit. NO_KEY is the edge."""

    left: int
    right: int
    before: list[KeyRange]
    after: list[KeyRange]

    def reverse_direction(self) -> Passage:
        return Passage(self.left, self.right, self.after, self.before)


class Region(NamedTuple):
    """A passage's offsets in the old text, and by how many characters the edit lengthens it."""

    start: int
    end: int
    growth: int


def widen_to_words(text: str, splices: list[Splice]) -> list[Region]:
    """Widen the ordered, disjoint `splices` of `text` to word boundaries, and join them into phrases."""
    regions: list[Region] = []
    splices, is_line_open = list(_split_off_whole_lines(text, splices)), False
    for index, (start, end, new) in enumerate(splices):
        left, old, right = text[max(start - 1, 0) : start], text[start:end], text[end : end + 1]
        growth = len(new) - len(old)
        if joins_word(left, old or right) or joins_word(left, new or right):
            start = find_word_start(text, start, regions[-1].end if regions else 0)
        if joins_word(old or left, right) or joins_word(new or left, right):
            end = find_word_end(
                text, end, splices[index + 1].start if index + 1 < len(splices) else len(text)
            )
        if is_line_open and _SEPARATOR.fullmatch(text, regions[-1].end, start):
            previous = regions.pop()
            start, growth = previous.start, previous.growth + growth
        regions.append(Region(start, end, growth))
        is_line_open = not (old.endswith("\n") or new.endswith("\n"))
    return regions


def _split_off_whole_lines(text: str, splices: list[Splice]) -> Iterator[Splice]:
    """Separate the whole lines that a splice starts with from its replacement in the line after them."""
    for splice in splices:
        start, end, new = splice
        middle, index = text.rfind("\n", start, end) + 1 or start, new.rfind("\n") + 1
        starts_with_lines = (middle > start or index > 0) and (not start or text[start - 1] == "\n")
        if starts_with_lines and middle < end and index < len(new):
            yield from (Splice(start, middle, new[:index]), Splice(middle, end, new[index:]))
        else:
            yield splice


def read_passages_before(layout: Layout, regions: list[Region]) -> list[Passage]:
    """Return the passages without their `after` ranges. `layout` is that of the old text."""
    return [
        Passage(
            layout.get_key_before(start), layout.get_key_at(end), list(layout.iterate_ranges(start, end)), []
        )
        for start, end, _ in regions
    ]


def fill_passages_after(layout: Layout, regions: list[Region], passages: list[Passage]) -> None:
    """Add the `after` ranges to `passages`. `layout` is that of the new text."""
    shift = 0
    for (start, end, growth), passage in zip(regions, passages, strict=True):
        passage.after.extend(layout.iterate_ranges(start + shift, end + shift + growth))
        shift += growth


def pack_passages(passages: Iterable[Passage]) -> array[int]:
    packed = create_column()
    for left, right, before, after in passages:
        packed.extend((left, right, len(before), len(after), *chain(*before, *after)))
    return packed


def unpack_passages(packed: array[int]) -> Iterator[Passage]:
    index = 0
    while index < len(packed):
        left, right, before_count, after_count = packed[index : index + 4]
        end = index + 4 + 2 * (before_count + after_count)
        ranges = [(start, length) for start, length in batched(packed[index + 4 : end], 2, strict=True)]
        yield Passage(left, right, ranges[:before_count], ranges[before_count:])
        index = end
