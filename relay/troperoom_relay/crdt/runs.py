"""The storage of a `TombstoneSequence`: runs indexed by id in pages, and by document order in chunks.

A *unit* is one UTF-16 code unit. Its *key* packs its Yjs id into one integer, so that the units that a client
inserted in succession have consecutive keys. A *run* is a range of consecutive keys that are also adjacent in
the document and have one state. Runs are rows of integer arrays, which the garbage collector does not visit.
"""

from array import array
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

type KeyRange = tuple[int, int]
"""The first key and the number of units."""

CLOCK_BITS = 32
CLOCK_MASK = (1 << CLOCK_BITS) - 1
NO_KEY = -1

# A positive state is the log position of the update that deleted the run.
PENDING, VISIBLE = -1, 0

UTF16 = "utf-16-le"

create_column = partial(array, "q")


class EncodedPage(NamedTuple):
    """A page's part of a Yjs update."""

    item_count: int
    items: bytes
    deletion_count: int
    deletions: bytes


@dataclass(slots=True, eq=False)
class Page:
    """The keys from `start` to `end` of one client. The columns have one row for each run."""

    owner: object
    """The sequence that may change this page in place. Any other copies it first."""
    start: int
    end: int
    text: bytearray = field(default_factory=bytearray)
    """UTF-16. Text that was deleted before the relay received it is NULs, or missing at the end."""
    run_starts: array[int] = field(default_factory=create_column)
    origins: array[int] = field(default_factory=create_column)
    right_origins: array[int] = field(default_factory=create_column)
    states: array[int] = field(default_factory=create_column)
    chunk_numbers: array[int] = field(default_factory=create_column)
    encoded: EncodedPage | None = None

    @property
    def columns(self) -> tuple[array[int], ...]:
        return self.run_starts, self.origins, self.right_origins, self.states, self.chunk_numbers

    def copy(self, owner: object) -> Page:
        starts, origins, right_origins, states, chunk_numbers = (column[:] for column in self.columns)
        text = self.text[:]
        return Page(owner, self.start, self.end, text, starts, origins, right_origins, states, chunk_numbers)

    def get_run_end(self, row: int) -> int:
        return self.run_starts[row + 1] if row + 1 < len(self.run_starts) else self.end

    def read_bytes(self, start: int, end: int) -> bytearray:
        return self.text[2 * (start - self.start) : 2 * (end - self.start)]

    def insert_row(
        self, row: int, start: int, origin: int, right_origin: int, state: int, chunk_number: int
    ) -> None:
        self.run_starts.insert(row, start)
        self.origins.insert(row, origin)
        self.right_origins.insert(row, right_origin)
        self.states.insert(row, state)
        self.chunk_numbers.insert(row, chunk_number)

    def delete_row(self, row: int) -> None:
        del self.run_starts[row], self.origins[row], self.right_origins[row]
        del self.states[row], self.chunk_numbers[row]

    def continues_previous_row(self, row: int) -> bool:
        """Return whether Yjs may treat the run at `row` and the run at `row - 1` as one item."""
        return (
            self.origins[row] == self.run_starts[row] - 1
            and self.right_origins[row] == self.right_origins[row - 1]
        )


class RenderedChunk(NamedTuple):
    text: str
    offsets: array[int]
    """The code-point offset in `text` of each run, followed by the length of `text`."""


@dataclass(slots=True, eq=False)
class Chunk:
    """Consecutive runs of the document. Chunks form a doubly linked list by their numbers."""

    owner: object
    run_starts: array[int]
    previous: int | None
    next: int | None
    rendered: RenderedChunk | None = None
