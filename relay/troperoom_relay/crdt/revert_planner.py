"""Finds the passages of one edit in the current text, and the changes that revert that edit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from troperoom_project.text.splices import split_lines
from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.passages import Passage
from troperoom_relay.crdt.runs import NO_KEY, UTF16, KeyRange
from troperoom_relay.crdt.words import find_word_end, find_word_start, joins_word

_TOKEN = re.compile(r"\w+|\S")


class Restoration(NamedTuple):
    """Replaces the offsets from `start` to `end` with the text of the key ranges `ranges`."""

    start: int
    end: int
    ranges: list[KeyRange]


class PassagePlan(NamedTuple):
    """The changes for each `OverlapChoice`. They differ only if `has_overlap` is true."""

    has_overlap: bool
    keep_later: list[Restoration]
    keep_both: list[Restoration]
    replace_later: list[Restoration]


class _Survivor(NamedTuple):
    """A visible part of what the edit wrote."""

    passage_offset: int
    """Its offset in the passage's `after` text."""
    start: int
    end: int


def _create_plan(*restorations: Restoration) -> PassagePlan:
    return PassagePlan(False, *[list(restorations)] * 3)


class PassagePlanner:
    """Plans the replacement of `passage.after` with `passage.before`.

    Ids say where to look, and the text decides: a passage is replaced without a choice only where it reads
    as the edit left it, between word boundaries.
    """

    def __init__(self, document: TextDocument, passage: Passage) -> None:
        self._document, self._passage = document, passage
        self._text, self._layout = document.text, document.layout
        self._old, self._new = document.read_text(passage.before), document.read_text(passage.after)
        self._left, self._is_left_visible = self._locate_anchor(passage.left, is_left=True)
        self._right, self._is_right_visible = self._locate_anchor(passage.right, is_left=False)
        self._started_line = passage.left == NO_KEY or document.read_text([(passage.left, 1)]) == "\n"
        self._ended_line = passage.right == NO_KEY or document.read_text([(passage.right, 1)]) == "\n"

    def create_plan(self) -> PassagePlan:
        if self._old and self._is_between_anchors(self._old):
            return _create_plan()
        if not self._new:
            return self._plan_insertion()
        survivors = list(self._find_survivors())
        starts = dict.fromkeys(
            survivor.start - survivor.passage_offset for survivor in survivors[:2] + survivors[-1:]
        )
        if self._is_between_anchors(self._new):
            starts[self._left] = None
        for start in starts:
            if self._is_intact(start, 0, len(self._new)) and not self._joins_words(
                start, start + len(self._new)
            ):
                return _create_plan(Restoration(start, start + len(self._new), self._passage.before))
        return self._plan_lines(survivors) if survivors else self._plan_for_replaced_text()

    def _plan_insertion(self) -> PassagePlan:
        """The edit only deleted, so `before` has to be inserted."""
        is_back = self._find_restored(self._left, self._right)
        if all(is_back):
            return _create_plan()
        left, right, has_anchors = self._left, self._right, self._is_left_visible and self._is_right_visible
        offset = self._layout.get_offset(next(self._document.resolve_ranges(self._passage.before)).start)
        if left == right or not left <= offset <= right:
            offset = left if self._is_left_visible else right if self._is_right_visible else offset
        is_whole_lines = self._started_line and self._old.endswith("\n")
        line_start = self._text.rfind("\n", 0, offset) + 1
        if is_whole_lines and (line_start == left or not self._text[line_start:offset].strip()):
            offset = line_start
        elif is_whole_lines and self._text.startswith("\n", offset):
            offset += 1
        fits_between_lines = (
            self._is_line_start(offset)
            if is_whole_lines
            else self._old[0] == "\n" and self._is_line_end(offset)
        )
        fits = (fits_between_lines or (has_anchors and left == right)) and not self._joins_words(
            offset, offset
        )
        if fits and not any(is_back):
            return _create_plan(Restoration(offset, offset, self._passage.before))
        if is_whole_lines:
            return self._plan_overlap(line_start, line_start)
        return self._plan_overlap(*self._widen_range(offset, offset))

    def _plan_for_replaced_text(self) -> PassagePlan:
        """Nothing is left of what the edit wrote."""
        offset = self._layout.get_offset(next(self._document.resolve_ranges(self._passage.after)).start)
        start, end = self._widen_range(offset, offset)
        is_whole_lines = self._started_line and self._new.endswith("\n")
        if not self._old and (start == end or is_whole_lines):
            return _create_plan()
        if self._old and all(self._find_restored(start, end)):
            return _create_plan()
        return self._plan_overlap(start, end)

    def _plan_overlap(self, start: int, end: int) -> PassagePlan:
        """The text from `start` to `end` is all from later changes."""
        before = self._passage.before
        return PassagePlan(True, [], [Restoration(start, start, before)], [Restoration(start, end, before)])

    def _plan_lines(self, survivors: list[_Survivor]) -> PassagePlan:
        """Remove each line of `after` that is intact. The others overlap with later changes."""
        intact: list[Restoration] = []
        changed: list[Restoration] = []
        own_words: list[Restoration] = []
        has_overlap, is_first_intact, line_start, next_survivor = False, False, 0, 0
        for line in split_lines(self._new):
            line_end, parts = line_start + len(line), []
            while (
                next_survivor < len(survivors)
                and (survivor := survivors[next_survivor]).passage_offset < line_end
            ):
                shift = survivor.start - survivor.passage_offset
                parts.append(
                    (max(survivor.start, line_start + shift), min(survivor.end, line_end + shift), shift)
                )
                if survivor.end > line_end + shift:
                    break
                next_survivor += 1
            starts = (line_start + shift for _, _, shift in parts)
            start = next((start for start in starts if self._is_intact(start, line_start, line_end)), None)
            if start is not None and not (line == self._new and self._joins_words(start, start + len(line))):
                intact.append(Restoration(start, start + len(line), []))
                is_first_intact = is_first_intact or not line_start
            elif reformatted := self._find_reformatted(line_start, line_end, parts):
                intact.append(Restoration(*reformatted, []))
                is_first_intact = is_first_intact or not line_start
            else:
                extents = [(first, last) for first, last, _ in parts]
                changed += [Restoration(*self._widen_range(*extent), []) for extent in extents]
                own_words += [Restoration(*self._narrow_range(*extent), []) for extent in extents]
                # Where people have only deleted from an inserted line, removing the rest loses nothing.
                size = sum([last - first for first, last in extents])
                extent = (
                    (self._widen_range(*extents[0])[0], self._widen_range(*extents[-1])[1])
                    if extents
                    else (0, 0)
                )
                has_overlap = has_overlap or bool(self._old) or extent[1] - extent[0] != size
            line_start = line_end
        replacing, keeping_both = (
            self._restore_at_first(intact + changed),
            self._restore_at_first(intact + own_words),
        )
        if not has_overlap:
            return _create_plan(*replacing)
        return PassagePlan(
            True, self._restore_at_first(intact) if is_first_intact else intact, keeping_both, replacing
        )

    def _find_reformatted(
        self, first: int, last: int, parts: list[tuple[int, int, int]]
    ) -> tuple[int, int] | None:
        """Return where the line `after[first:last]` stands, if only its white space has changed."""
        text, line = self._text, self._new[first:last]
        extents = [(start, end) for start, end, _ in parts if text[start:end].strip()]
        if not extents:
            return None
        start, end = extents[0][0], extents[-1][1]
        if first or self._started_line:
            start = text.rfind("\n", 0, start) + 1
        if line.endswith("\n"):
            end = text.find("\n", end - 1) + 1
        is_same = _TOKEN.findall(text, start, end) == _TOKEN.findall(line)
        return (start, end) if is_same and not self._joins_words(start, end) else None

    def _restore_at_first(self, deletions: list[Restoration]) -> list[Restoration]:
        first, *others = sorted(deletions)
        return [first._replace(ranges=self._passage.before), *others]

    def _narrow_range(self, start: int, end: int) -> tuple[int, int]:
        """Shrink a range to the whole words in it, without the end of its line."""
        text, word_start = self._text, start
        end -= text[end - 1] == "\n"
        if joins_word(text[start - 1 : start], text[start : start + 1]):
            word_start, start = find_word_start(text, start), find_word_end(text, start, len(text))
        if joins_word(text[end - 1 : end], text[end : end + 1]):
            end = find_word_start(text, end)
        return (start, end) if start < end else (word_start, word_start)

    def _find_restored(self, start: int, end: int) -> list[bool]:
        """Return, for each part of `before`, whether it has come back between these offsets.

        A copy elsewhere does not count: it may be the other half of a move, which this revert removes.
        White space beside other text is ignored: typed indentation can look like the undo of a deletion.
        """
        return [
            is_visible and start <= self._layout.get_offset(key) < end
            for key, length, is_visible in self._document.resolve_ranges(self._passage.before)
            if self._old.isspace() or not self._document.read_text([(key, length)]).isspace()
        ]

    def _find_survivors(self) -> Iterator[_Survivor]:
        units, unit_index, index = self._new.encode(UTF16), 0, 0
        for start, length, is_visible in self._document.resolve_ranges(self._passage.after):
            size = len(units[2 * unit_index : 2 * (unit_index + length)].decode(UTF16, "replace"))
            if is_visible:
                offset = self._layout.get_offset(start)
                yield _Survivor(index, offset, offset + size)
            unit_index, index = unit_index + length, index + size

    def _is_intact(self, start: int, first: int, last: int) -> bool:
        """Return whether `after[first:last]` stands at offset `start`, with the boundaries that it had."""
        text, part = self._text, self._new[first:last]
        end = start + len(part)
        if start < 0 or not text.startswith(part, start):
            return False
        if joins_word(text[start - 1 : start], part) or joins_word(part, text[end : end + 1]):
            return False
        if "\n" not in self._new:
            return True
        # Removing a line break must not join text that people typed on both sides of it.
        must_start_line = (bool(first) or self._started_line) and part.endswith("\n")
        must_end_line = last == len(self._new) and self._ended_line and not part.endswith("\n")
        return (not must_start_line or self._is_line_start(start)) and (
            not must_end_line or self._is_line_end(end)
        )

    def _joins_words(self, start: int, end: int) -> bool:
        """Return whether putting `before` in place of these offsets would make or split a word."""
        left, right = self._text[max(start - 1, 0) : start], self._text[end : end + 1]
        return (
            joins_word(left, self._old or right)
            or joins_word(self._old or left, right)
            or (start == end and joins_word(left, right))
        )

    def _widen_range(self, start: int, end: int) -> tuple[int, int]:
        """Extend a range to the passage's anchors where they are on its lines, and then to whole words."""
        text = self._text
        line_start = text.rfind("\n", 0, start) + 1
        line_end = end if end > start and text[end - 1] == "\n" else text.find("\n", end) % (len(text) + 1)
        if self._left <= start and (self._left >= line_start or self._started_line):
            start = max(self._left, line_start)
        if self._right >= end and (self._right <= line_end or self._ended_line):
            end = min(self._right, line_end)
        if joins_word(text[start - 1 : start], text[start : start + 1]):
            start = find_word_start(text, start)
        if joins_word(text[end - 1 : end], text[end : end + 1]):
            end = find_word_end(text, end, len(text))
        return start, end

    def _is_between_anchors(self, expected: str) -> bool:
        return self._right - self._left == len(expected) and self._text.startswith(expected, self._left)

    def _is_line_start(self, offset: int) -> bool:
        return not offset or self._text[offset - 1] == "\n"

    def _is_line_end(self, offset: int) -> bool:
        return self._text[offset : offset + 1] in ("", "\n")

    def _locate_anchor(self, key: int, *, is_left: bool) -> tuple[int, bool]:
        """Return the offset on the passage's side of the unit `key`, and whether that unit is visible."""
        if key == NO_KEY:
            return 0 if is_left else len(self._text), True
        key, _, is_visible = next(self._document.resolve_ranges([(key, 1)]))
        return self._layout.get_offset_after(key) if is_left else self._layout.get_offset(key), is_visible
