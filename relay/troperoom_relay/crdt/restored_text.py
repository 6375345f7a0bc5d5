"""Recognises deleted text that comes back through undo, paste or restore, and links it to its new ids."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, islice, pairwise, takewhile

from troperoom_relay.crdt.run_table import RunTable
from troperoom_relay.crdt.runs import CLOCK_BITS, CLOCK_MASK, NO_KEY, VISIBLE, KeyRange, create_column
from troperoom_relay.crdt.sequence import TombstoneSequence
from troperoom_relay.crdt.successors import Successors
from troperoom_relay.crdt.words import joins_word

_MAX_RECENT_DELETIONS = 64
_MAX_RECENT_UNITS = 16 * 2**20
# Only this many insertions of one update are searched for in deletions that are not short.
_MAX_FULL_SEARCHES, _SHORT_DELETION_UNITS = 2, 8192
# Shorter text is the same text only if its extent or its location agrees too.
_DISTINCTIVE_LENGTH = 24
_DISTINCTIVE_LINE_LENGTH = 8
_MIN_NEARBY_RUNS, _MAX_NEARBY_RUNS = 48, 2000
_MAX_NEARBY_UNITS = 200_000
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_WORD_CHARACTER = re.compile(r"\w")
_STRIPPED_LINE = re.compile(r"\S(?:[^\n]*\S)?")


class UnitText:
    """The text of some key ranges, with one character for each unit, so that indexes map to keys."""

    __slots__ = ("indexes", "starts", "text")

    def __init__(self, runs: RunTable, ranges: Iterable[KeyRange]) -> None:
        self.starts, texts = create_column(), []
        for start, length in ranges:
            text = runs.read_text(start, length)
            self.starts.append(start)
            texts.append(text if len(text) == length else _ASTRAL.sub(_split_surrogates, text))
        self.text = "".join(texts)
        self.indexes = create_column([0, *accumulate(map(len, texts))])

    def iterate_ranges(self, index: int, length: int) -> Iterator[KeyRange]:
        end = index + length
        while index < end:
            row = bisect_right(self.indexes, index) - 1
            size = min(end, self.indexes[row + 1]) - index
            yield self.starts[row] + index - self.indexes[row], size
            index += size


def add_recent_deletion(
    recent: tuple[UnitText, ...], runs: RunTable, ranges: list[KeyRange]
) -> tuple[UnitText, ...]:
    """Return `recent` with the text of `ranges` first, and without the oldest entries past the limits."""
    ordered = sorted(ranges, key=lambda keys: runs.get_order(keys[0])) if len(ranges) > 1 else ranges
    entries = (UnitText(runs, ordered), *recent[: _MAX_RECENT_DELETIONS - 1])
    totals = list(accumulate(len(entry.text) for entry in entries))
    return entries[: max(1, bisect_right(totals, _MAX_RECENT_UNITS))]


class RestoredTextMatcher:
    """Adds the links for one update, after that update has been applied to `sequence`."""

    def __init__(
        self, sequence: TombstoneSequence, successors: Successors, recent_deletions: tuple[UnitText, ...]
    ) -> None:
        self._sequence, self._runs = sequence, sequence.runs
        self._successors, self._recent_deletions = successors, recent_deletions

    def link_insertions(self, inserted: list[KeyRange], is_keystroke: bool) -> None:
        remaining = [keys for keys in inserted if not self._link_undone(*keys)]
        if is_keystroke:
            return
        # A paste is few insertions. The many short ones of a replace-all are matched only nearby.
        may_be_pasted = len(remaining) <= _MAX_RECENT_DELETIONS
        short_deletions = [old for old in self._recent_deletions if len(old.text) <= _SHORT_DELETION_UNITS]
        for index, (start, length) in enumerate(remaining):
            new = UnitText(self._runs, [(start, length)])
            if new.text.isspace():
                continue
            deletions = self._recent_deletions if index < _MAX_FULL_SEARCHES else short_deletions
            may_be_moved = may_be_pasted or length >= _DISTINCTIVE_LENGTH * _DISTINCTIVE_LINE_LENGTH
            if not (may_be_moved and self._link_pasted(new, deletions)) and length <= _MAX_NEARBY_UNITS:
                self._link_nearby(new, start, length)

    def _link_undone(self, start: int, length: int) -> bool:
        """Yjs undoes a deletion by inserting a copy directly before the deleted units."""
        sequence, runs = self._sequence, self._runs
        original = sequence.get_origins(start)[1]
        if original == NO_KEY or runs.get_state(original) <= VISIBLE:
            return False
        exists = (original & CLOCK_MASK) + length <= sequence.clocks[sequence.clients[original >> CLOCK_BITS]]
        if not exists or runs.read_text(original, length) != runs.read_text(start, length):
            return False
        self._add_links([(original, length)], [(start, length)])
        return True

    def _link_pasted(self, new: UnitText, deletions: Sequence[UnitText]) -> bool:
        """Match `new` against `deletions`. Return whether one of them accounts for all of it."""
        core = new.text.strip()
        if not _WORD_CHARACTER.search(core):
            return False
        for old in deletions:
            if len(old.text) >= len(new.text):
                is_distinctive = len(core) >= _DISTINCTIVE_LENGTH or old.text == new.text
                if is_distinctive and self._link_text(old, old.text.find(new.text), new, 0, len(new.text)):
                    return True
            elif len(old.text) >= _DISTINCTIVE_LENGTH or old.text.strip() == core:
                self._link_text(old, 0, new, new.text.find(old.text), len(old.text))
        # The editor may have indented the pasted lines differently.
        comparable = (old for old in deletions if len(old.text) <= 4 * len(new.text) + 4096)
        for old in islice(comparable, 4):
            self._link_equal_lines(old, new)
        return False

    def _link_equal_lines(self, old: UnitText, new: UnitText) -> None:
        old_indexes: dict[str, deque[int]] = {}
        new_lines = {line[0] for line in _STRIPPED_LINE.finditer(new.text)}
        for line in _STRIPPED_LINE.finditer(old.text):
            if line[0] in new_lines:
                old_indexes.setdefault(line[0], deque()).append(line.start())
        previous_matched = False
        for line in _STRIPPED_LINE.finditer(new.text) if old_indexes else ():
            indexes = old_indexes.get(line[0])
            previous_matched = bool(indexes) and (
                previous_matched or len(line[0]) >= _DISTINCTIVE_LINE_LENGTH
            )
            if indexes and previous_matched:
                self._link_text(old, indexes.popleft(), new, line.start(), len(line[0]))

    def _link_nearby(self, new: UnitText, start: int, length: int) -> None:
        """Match the text on the lines of an insertion against the tombstones on those lines.

        A restore or an outside change is a diff, which may insert only a part of the text that comes back.
        """
        runs = self._runs
        limit = min(_MIN_NEARBY_RUNS + length // 2, _MAX_NEARBY_RUNS)
        first_page, first_row = runs.find_run(start)
        last_page, last_row = runs.find_run(start + length - 1)
        first, last_end = first_page.run_starts[first_row], last_page.get_run_end(last_row)
        before = list(islice(self._take_line(runs.iterate_before(first)), limit))[::-1]
        after = list(islice(self._take_line(runs.iterate_after(last_page.run_starts[last_row])), limit))
        if new.text.endswith("\n"):
            # What follows visible text is on the next line. A word that both lines share has not moved.
            after = list(takewhile(lambda run: run[2] > VISIBLE, after))
        nearby = [*before, (first, last_end - first, VISIBLE), *after]
        if all(state == VISIBLE for _, _, state in nearby):
            return
        line = UnitText(runs, [(key, size) for key, size, state in nearby if state == VISIBLE])
        new_index = sum(size for _, size, state in before if state == VISIBLE) + start - first
        for is_deleted, group in groupby(nearby, key=lambda run: run[2] > VISIBLE):
            if not is_deleted:
                continue
            deleted = list(group)
            newest = UnitText(runs, _select_newest_deleted(deleted, length))
            if newest.text == new.text and self._link_text(newest, 0, new, 0, length):
                continue
            old = UnitText(runs, [(key, size) for key, size, _ in deleted])
            old_index = old.text.rfind(new.text)
            is_aligned = old_index in old.indexes and old_index + length in old.indexes
            if is_aligned or length >= _DISTINCTIVE_LENGTH:
                self._link_text(old, old_index, new, 0, length)
            for run_start, run_end in pairwise(old.indexes):
                size = run_end - run_start
                text = old.text[run_start:run_end]
                if size > 2 and _WORD_CHARACTER.search(text):
                    index = line.text.find(text, max(0, new_index - size + 1), new_index + length + size - 1)
                    left, right = line.text[index - 1 : index], line.text[index + size : index + size + 1]
                    if size >= _DISTINCTIVE_LENGTH or not (joins_word(left, text) or joins_word(text, right)):
                        self._link_text(old, run_start, line, index, size)

    def _take_line(self, run_starts: Iterator[int]) -> Iterator[tuple[int, int, int]]:
        """Yield the start, length and state of each run, up to the first visible one with a line break."""
        for start in run_starts:
            page, row = self._runs.find_run(start)
            length, state = page.get_run_end(row) - start, page.states[row]
            if state >= VISIBLE:
                yield start, length, state
            if state == VISIBLE and "\n" in self._runs.read_text(start, length):
                return

    def _link_text(self, old: UnitText, old_index: int, new: UnitText, new_index: int, length: int) -> bool:
        """Link equal text, unless an index is negative or all of the old text already has successors."""
        if old_index < 0 or new_index < 0:
            return False
        old_ranges = list(old.iterate_ranges(old_index, length))
        resolved = list(self._successors.resolve_ranges(self._runs, old_ranges))
        if all(occurrence.is_visible for occurrence in resolved):
            return False
        # Linking from the newest copy keeps the anchors on every earlier copy attached.
        if not any(occurrence.is_visible for occurrence in resolved):
            old_ranges = [(start, size) for start, size, _ in resolved]
        self._add_links(old_ranges, new.iterate_ranges(new_index, length))
        return True

    def _add_links(self, old_ranges: Iterable[KeyRange], new_ranges: Iterable[KeyRange]) -> None:
        for link in pair_ranges(self._runs, old_ranges, new_ranges):
            self._successors.add_link(*link)


def pair_ranges(
    runs: RunTable, old_ranges: Iterable[KeyRange], new_ranges: Iterable[KeyRange]
) -> Iterator[tuple[int, int, int]]:
    """Yield the links from the deleted units of `old_ranges` to the visible units of `new_ranges`.

    Both hold the same text.
    """
    new_runs = (run for keys in new_ranges for run in runs.iterate_range(*keys))
    new_start = new_length = new_state = 0
    for start, length, state in (run for keys in old_ranges for run in runs.iterate_range(*keys)):
        while length:
            if not new_length:
                new_start, new_length, new_state = next(new_runs)
            size = min(length, new_length)
            if state > VISIBLE and new_state == VISIBLE:
                yield start, size, new_start
            start, length, new_start, new_length = (
                start + size,
                length - size,
                new_start + size,
                new_length - size,
            )


def _select_newest_deleted(deleted: list[tuple[int, int, int]], length: int) -> list[KeyRange]:
    """Return the most recently deleted of these runs that hold `length` units, in their given order."""
    position = 0
    for _, size, position in sorted(deleted, key=lambda run: -run[2]):  # noqa: B007 - used after the loop
        if (length := length - size) <= 0:
            break
    return [(start, size) for start, size, state in deleted if state >= position]


def _split_surrogates(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
