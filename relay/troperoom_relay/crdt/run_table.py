"""Finds, splits, joins and traverses runs. A fork shares pages and chunks until either side changes them."""

import copy
from bisect import bisect_right
from collections.abc import Iterator
from typing import Self

from troperoom_relay.crdt.runs import NO_KEY, UTF16, Chunk, Page, create_column

_MAX_CHUNK_RUNS = 64


class RunTable:
    def __init__(self) -> None:
        self.owner = object()
        self.pages: list[Page] = []
        self.page_starts: list[int] = []
        self.chunks = [Chunk(self.owner, create_column(), None, None)]
        """Indexed by chunk number. Chunk 0 is always the first in the document."""
        self._ranks: dict[int, int] | None = None

    def fork(self) -> Self:
        """Return an independent copy, which another thread may use. No page or chunk is copied yet."""
        fork = copy.copy(self)
        fork.pages, fork.page_starts, fork.chunks = self.pages[:], self.page_starts[:], self.chunks[:]
        self.owner, fork.owner = object(), object()
        return fork

    def find_run(self, key: int) -> tuple[Page, int]:
        """Return the page and the row of the run that contains `key`."""
        page = self.pages[bisect_right(self.page_starts, key) - 1]
        return page, bisect_right(page.run_starts, key) - 1

    def get_state(self, key: int) -> int:
        page, row = self.find_run(key)
        return page.states[row]

    def iterate_range(self, start: int, length: int) -> Iterator[tuple[int, int, int]]:
        """Yield the start, length and state of each run in a key range, clipped to that range."""
        end = start + length
        while start < end:
            page, row = self.find_run(start)
            run_end = min(end, page.get_run_end(row))
            yield start, run_end - start, page.states[row]
            start = run_end

    def read_text(self, start: int, length: int) -> str:
        """Return the text of a key range, whether or not it is deleted."""
        end, parts = start + length, []
        while start < end:
            page = self.pages[bisect_right(self.page_starts, start) - 1]
            parts.append(page.read_bytes(start, end))
            start = page.end
        return b"".join(parts).decode(UTF16, "replace")

    def iterate_after(self, run_start: int) -> Iterator[int]:
        """Yield the starts of the runs after `run_start` in document order; of all runs if it is NO_KEY."""
        chunk, index = (self.chunks[0], -1) if run_start == NO_KEY else self._find_in_chunk(run_start)
        yield from chunk.run_starts[index + 1 :]
        while chunk.next is not None:
            chunk = self.chunks[chunk.next]
            yield from chunk.run_starts

    def iterate_before(self, run_start: int) -> Iterator[int]:
        """Yield the starts of the runs before `run_start`, nearest first."""
        chunk, index = self._find_in_chunk(run_start)
        yield from reversed(chunk.run_starts[:index])
        while chunk.previous is not None:
            chunk = self.chunks[chunk.previous]
            yield from reversed(chunk.run_starts)

    def get_chunk_ranks(self) -> dict[int, int]:
        """Return each chunk's index in the document by its number. The keys are in document order."""
        if self._ranks is None:
            ranks: dict[int, int] = {}
            number: int | None = 0
            while number is not None:
                ranks[number] = len(ranks)
                number = self.chunks[number].next
            self._ranks = ranks
        return self._ranks

    def get_order(self, key: int) -> tuple[int, int, int]:
        """Return a value that sorts units in document order."""
        page, row = self.find_run(key)
        number = page.chunk_numbers[row]
        return self.get_chunk_ranks()[number], self.chunks[number].run_starts.index(page.run_starts[row]), key

    def get_writable_page(self, key: int) -> Page:
        index = bisect_right(self.page_starts, key) - 1
        page = self.pages[index]
        if page.owner is not self.owner:
            page = self.pages[index] = page.copy(self.owner)
        page.encoded = None
        return page

    def get_writable_chunk(self, number: int) -> Chunk:
        chunk = self.chunks[number]
        if chunk.owner is not self.owner:
            chunk = self.chunks[number] = Chunk(self.owner, chunk.run_starts[:], chunk.previous, chunk.next)
        chunk.rendered = None
        return chunk

    def add_page(self, start: int) -> Page:
        index = bisect_right(self.page_starts, start)
        self.page_starts.insert(index, start)
        self.pages.insert(index, page := Page(self.owner, start, start))
        return page

    def insert_run(self, start: int, origin: int, right_origin: int, state: int, left_start: int) -> None:
        """Add a run at `start`, in an existing page, directly after the run at `left_start`."""
        number = 0
        if left_start != NO_KEY:
            left_page, left_row = self.find_run(left_start)
            number = left_page.chunk_numbers[left_row]
        page = self.get_writable_page(start)
        page.insert_row(bisect_right(page.run_starts, start), start, origin, right_origin, state, number)
        run_starts = self.get_writable_chunk(number).run_starts
        run_starts.insert(0 if left_start == NO_KEY else run_starts.index(left_start) + 1, start)
        if len(run_starts) > _MAX_CHUNK_RUNS:
            self._split_chunk(number)

    def split_run(self, key: int) -> None:
        """Make `key` the start of a run. A key just past the end of its page needs no split."""
        page, row = self.find_run(key)
        if page.run_starts[row] < key < page.end:
            self.insert_run(key, key - 1, page.right_origins[row], page.states[row], page.run_starts[row])

    def set_state(self, start: int, state: int) -> None:
        """Change the state of the run at `start`, and join it to the preceding run where that is possible."""
        page = self.get_writable_page(start)
        row = bisect_right(page.run_starts, start) - 1
        page.states[row] = state
        run_starts = self.get_writable_chunk(page.chunk_numbers[row]).run_starts
        if row and page.states[row - 1] == state and page.continues_previous_row(row):
            index = run_starts.index(start)
            if index and run_starts[index - 1] == page.run_starts[row - 1]:
                del run_starts[index]
                page.delete_row(row)

    def truncate_keys(self, start: int, end: int) -> None:
        """Remove a client's newest keys, from the run at `start` to `end`."""
        while end > start:
            page = self.get_writable_page(end - 1)
            end = page.end = page.run_starts[-1]
            self.get_writable_chunk(page.chunk_numbers[-1]).run_starts.remove(end)
            page.delete_row(-1)
            del page.text[2 * (end - page.start) :]
            if not page.run_starts:
                index = bisect_right(self.page_starts, end) - 1
                del self.pages[index], self.page_starts[index]

    def _find_in_chunk(self, run_start: int) -> tuple[Chunk, int]:
        page, row = self.find_run(run_start)
        chunk = self.chunks[page.chunk_numbers[row]]
        return chunk, chunk.run_starts.index(run_start)

    def _split_chunk(self, number: int) -> None:
        chunk, new_number = self.chunks[number], len(self.chunks)
        moved = chunk.run_starts[_MAX_CHUNK_RUNS // 2 :]
        del chunk.run_starts[_MAX_CHUNK_RUNS // 2 :]
        self.chunks.append(Chunk(self.owner, moved, number, chunk.next))
        if chunk.next is not None:
            self.get_writable_chunk(chunk.next).previous = new_number
        chunk.next, self._ranks = new_number, None
        for start in moved:
            page = self.get_writable_page(start)
            page.chunk_numbers[bisect_right(page.run_starts, start) - 1] = new_number
