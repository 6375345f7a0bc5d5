"""The visible text of a sequence, and conversion between its code-point offsets and keys."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from troperoom_relay.crdt.run_table import RunTable
from troperoom_relay.crdt.runs import NO_KEY, UTF16, VISIBLE, Chunk, KeyRange, RenderedChunk, create_column
from troperoom_relay.crdt.updates import utf16_length


class Layout:
    """Valid until `runs` changes. Building one renders only the chunks that have changed."""

    def __init__(self, runs: RunTable) -> None:
        self._runs = runs
        self._ranks = runs.get_chunk_ranks()
        self._chunks = [runs.chunks[number] for number in self._ranks]
        self._rendered = [chunk.rendered or self._render_chunk(chunk) for chunk in self._chunks]
        self._offsets = [0, *accumulate([len(text) for text, _ in self._rendered])]
        self.length = self._offsets[-1]

    @cached_property
    def text(self) -> str:
        return "".join([text for text, _ in self._rendered])

    def get_offset(self, key: int) -> int:
        """Return the offset of the unit `key` or, if it is not visible, of the next visible unit."""
        page, row = self._runs.find_run(key)
        rank, start = self._ranks[page.chunk_numbers[row]], page.run_starts[row]
        offsets, index = self._rendered[rank].offsets, self._chunks[rank].run_starts.index(start)
        offset = self._offsets[rank] + offsets[index]
        if page.states[row] != VISIBLE:
            return offset
        if offsets[index + 1] - offsets[index] == page.get_run_end(row) - start:
            return offset + key - start
        return offset + len(page.read_bytes(start, key).decode(UTF16, "ignore"))

    def get_offset_after(self, key: int) -> int:
        return self.get_offset(key) + (self._runs.get_state(key) == VISIBLE)

    def get_key_at(self, offset: int) -> int:
        """Return the first unit of the character at `offset`, or NO_KEY at the end of the text."""
        return next(self.iterate_ranges(offset, offset + 1))[0] if offset < self.length else NO_KEY

    def get_key_before(self, offset: int) -> int:
        """Return the last unit of the character before `offset`, or NO_KEY at the start of the text."""
        return sum(next(self.iterate_ranges(offset - 1, offset))) - 1 if offset else NO_KEY

    def iterate_ranges(self, start: int, end: int) -> Iterator[KeyRange]:
        """Yield the keys of the text from offset `start` to offset `end`, in document order."""
        while start < end:
            rank = bisect_right(self._offsets, start) - 1
            text, offsets = self._rendered[rank]
            first = start - self._offsets[rank]
            index = bisect_right(offsets, first) - 1
            last = min(offsets[index + 1], first + end - start)
            key = self._chunks[rank].run_starts[index] + utf16_length(text[offsets[index] : first])
            yield key, utf16_length(text[first:last])
            start += last - first

    def _render_chunk(self, chunk: Chunk) -> RenderedChunk:
        texts = []
        for start in chunk.run_starts:
            page, row = self._runs.find_run(start)
            is_visible = page.states[row] == VISIBLE
            texts.append(page.read_bytes(start, page.get_run_end(row)).decode(UTF16) if is_visible else "")
        rendered = RenderedChunk("".join(texts), create_column([0, *accumulate(map(len, texts))]))
        chunk.rendered = rendered
        return rendered
