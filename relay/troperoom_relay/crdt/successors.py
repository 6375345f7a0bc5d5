"""The identity of text. A CRDT cannot undelete, so text that comes back has new ids: its *successors*."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from troperoom_relay.crdt.run_table import RunTable
from troperoom_relay.crdt.runs import NO_KEY, VISIBLE, KeyRange

type Link = tuple[int, int, int]
"""The first deleted key, the number of units, and the first key of the text that replaces them."""

_BUCKET_BITS = 8


class Occurrence(NamedTuple):
    """The newest units that stand for a part of a key range."""

    start: int
    length: int
    is_visible: bool


class Successors:
    """A link leads from deleted units to units that are visible when it is added, so links form no cycle."""

    def __init__(self) -> None:
        self._buckets: dict[int, tuple[Link, ...]] = {}
        self.link_count = 0

    def __iter__(self) -> Iterator[Link]:
        return (link for bucket in self._buckets.values() for link in bucket)

    def fork(self) -> Self:
        fork = type(self)()
        fork._buckets, fork.link_count = self._buckets.copy(), self.link_count
        return fork

    def add_link(self, start: int, length: int, successor: int) -> None:
        """Where links overlap, the newest applies."""
        self.link_count += 1
        while length:
            bucket = start >> _BUCKET_BITS
            size = min(length, ((bucket + 1) << _BUCKET_BITS) - start)
            self._buckets[bucket] = (*self._buckets.get(bucket, ()), (start, size, successor))
            start, length, successor = start + size, length - size, successor + size

    def resolve_ranges(self, runs: RunTable, ranges: Iterable[KeyRange]) -> Iterator[Occurrence]:
        """Follow the links from `ranges` to their ends. The occurrences cover the ranges, in order."""
        stack = list(ranges)[::-1]
        while stack:
            start, length = stack.pop()
            page, row = runs.find_run(start)
            size, successor = min(length, page.get_run_end(row) - start), NO_KEY
            if page.states[row] > VISIBLE:
                successor, size = self._find_successor(start, size)
            if size < length:
                stack.append((start + size, length - size))
            if successor == NO_KEY:
                yield Occurrence(start, size, page.states[row] == VISIBLE)
            else:
                stack.append((successor, size))

    def _find_successor(self, key: int, length: int) -> tuple[int, int]:
        """Return the successor of `key` or NO_KEY, and for how many of `length` units that answer holds."""
        bucket = key >> _BUCKET_BITS
        length = min(length, ((bucket + 1) << _BUCKET_BITS) - key)
        for start, size, successor in reversed(self._buckets.get(bucket, ())):
            if start <= key < start + size:
                return successor + key - start, min(length, start + size - key)
            if start > key:
                length = min(length, start - key)
        return NO_KEY, length
