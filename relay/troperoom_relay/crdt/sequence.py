"""All the text that a story has ever held, deleted or not, in the order that Yjs gives it.

pycrdt does not expose deleted text, takes time quadratic in the number of splices of a large text, and holds
the GIL throughout. The relay needs none of that, so it integrates insertions itself.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Self

from troperoom_relay.crdt.run_table import RunTable
from troperoom_relay.crdt.runs import CLOCK_BITS, CLOCK_MASK, NO_KEY, PENDING, UTF16, VISIBLE, KeyRange
from troperoom_relay.crdt.updates import Id, IdRange

_PAGE_UNITS = 1024


class WorkLimitError(Exception):
    """An update needs more steps than its `WorkBudget` has."""


class WorkBudget:
    """Counts the runs that an update visits."""

    __slots__ = ("steps",)

    def __init__(self, steps: float) -> None:
        self.steps = steps

    def spend_steps(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise WorkLimitError


class TombstoneSequence:
    """An inserted run is PENDING, and so hidden from every reader, until `make_visible` is called for it."""

    def __init__(self) -> None:
        self.runs = RunTable()
        self.clients: list[int] = []
        """Yjs client ids. A key's high bits index this list."""
        self.client_bases: dict[int, int] = {}
        """The key of clock 0, by client id."""
        self.clocks: dict[int, int] = {}
        """The state vector, pending runs included."""

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork.runs, fork.clients = self.runs.fork(), self.clients[:]
        fork.client_bases, fork.clocks = self.client_bases.copy(), self.clocks.copy()
        return fork

    def get_key(self, unit_id: Id | None) -> int:
        return NO_KEY if unit_id is None else self.client_bases[unit_id[0]] + unit_id[1]

    def get_id(self, key: int) -> Id | None:
        return None if key == NO_KEY else (self.clients[key >> CLOCK_BITS], key & CLOCK_MASK)

    def get_id_range(self, start: int, length: int) -> IdRange:
        return IdRange(self.clients[start >> CLOCK_BITS], start & CLOCK_MASK, length)

    def get_origins(self, key: int) -> tuple[int, int]:
        """Return the units that were on the left and on the right of `key` when it was inserted."""
        page, row = self.runs.find_run(key)
        return page.origins[row] if page.run_starts[row] == key else key - 1, page.right_origins[row]

    def get_next_key(self, key: int) -> int:
        """Return the unit after `key` in document order, deleted or not; the first unit if it is NO_KEY."""
        run_start = NO_KEY
        if key != NO_KEY:
            page, row = self.runs.find_run(key)
            if key + 1 < page.get_run_end(row):
                return key + 1
            run_start = page.run_starts[row]
        return next(self.runs.iterate_after(run_start), NO_KEY)

    def is_low_surrogate(self, key: int) -> bool:
        page, _ = self.runs.find_run(key)
        index = 2 * (key - page.start) + 1
        return index < len(page.text) and page.text[index] & 0xFC == 0xDC

    def insert_units(
        self, client: int, length: int, text: str | None, origin: int, right_origin: int, budget: WorkBudget
    ) -> int:
        """Integrate `length` pending units at the client's next clock, and return the first one's key."""
        runs = self.runs
        if client not in self.client_bases:
            self.client_bases[client] = len(self.clients) << CLOCK_BITS
            self.clients.append(client)
        if right_origin != NO_KEY:
            runs.split_run(right_origin)
        if origin != NO_KEY:
            runs.split_run(origin + 1)
        left_start = self._find_left_run(client, origin, right_origin, budget)
        clock = self.clocks.get(client, 0)
        first = start = self.client_bases[client] + clock
        end, data = first + length, text.encode(UTF16) if text else b""
        while start < end:
            page = runs.find_run(start)[0] if start & CLOCK_MASK else None
            is_full = page is None or page.end - page.start >= _PAGE_UNITS
            page = runs.add_page(start) if is_full else runs.get_writable_page(start)
            run_end = end
            if data:
                run_end = min(end, page.start + _PAGE_UNITS)
                # A surrogate pair stays in one page.
                run_end += run_end < end and data[2 * (run_end - first) + 1] & 0xFC == 0xDC
                page.text += bytes(2 * (start - page.start) - len(page.text))
                page.text += data[2 * (start - first) : 2 * (run_end - first)]
            page.end = run_end
            runs.insert_run(start, origin, right_origin, PENDING, left_start)
            left_start, origin, start = start, run_end - 1, run_end
        self.clocks[client] = clock + length
        return first

    def make_visible(self, start: int, length: int) -> None:
        """Make the pending units that one call of `insert_units` added visible."""
        for run_start, _, _ in self.runs.iterate_range(start, length):
            self.runs.set_state(run_start, VISIBLE)

    def delete_units(self, start: int, length: int, position: int) -> None:
        """Mark a range that holds no deleted unit as deleted by the update at log `position`."""
        runs = self.runs
        runs.split_run(start)
        runs.split_run(start + length)
        for run_start, _, _ in runs.iterate_range(start, length):
            runs.set_state(run_start, position)

    def find_undeleted(self, start: int, length: int) -> Iterator[KeyRange]:
        return (
            (key, size) for key, size, state in self.runs.iterate_range(start, length) if state <= VISIBLE
        )

    def roll_back(self, clocks: Mapping[int, int]) -> None:
        """Remove the pending units of each client in `clocks` from that clock on."""
        for client, clock in clocks.items():
            if (end := self.clocks.get(client, 0)) > clock:
                base = self.client_bases[client]
                self.runs.truncate_keys(base + clock, base + end)
                self.clocks[client] = clock
                if not clock:
                    del self.clocks[client]

    def read_past_text(self, clocks: Mapping[int, int], position: int) -> str:
        """Return the text as it was at log `position`, when the state vector was `clocks`."""
        runs, data = self.runs, bytearray()
        ends = [self.client_bases[client] + clocks.get(client, 0) for client in self.clients]
        for start in runs.iterate_after(NO_KEY):
            page, row = runs.find_run(start)
            if start < (end := ends[start >> CLOCK_BITS]) and not VISIBLE < page.states[row] <= position:
                data += page.read_bytes(start, min(end, page.get_run_end(row)))
        return data.decode(UTF16)

    def _find_left_run(self, client: int, origin: int, right_origin: int, budget: WorkBudget) -> int:
        """Return the start of the run that a new item follows. Concurrent items are ordered as in YATA."""
        runs = self.runs
        left_start = NO_KEY if origin == NO_KEY else self._get_run_start(origin)
        visited: set[int] = set()
        undecided: set[int] = set()
        for start in runs.iterate_after(left_start):
            if start == right_origin:
                break
            budget.spend_steps()
            visited.add(start)
            undecided.add(start)
            other_origin, other_right_origin = self.get_origins(start)
            if other_origin == origin:
                precedes = self.clients[start >> CLOCK_BITS] < client
                if not precedes and other_right_origin == right_origin:
                    break
            elif other_origin != NO_KEY and (parent := self._get_run_start(other_origin)) in visited:
                precedes = parent not in undecided
            else:
                break
            if precedes:
                left_start = start
                undecided.clear()
        return left_start

    def _get_run_start(self, key: int) -> int:
        page, row = self.runs.find_run(key)
        return page.run_starts[row]
