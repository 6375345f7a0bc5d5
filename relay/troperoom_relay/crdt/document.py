"""The shared text with its history. An update is first accepted, and applied once it has been stored."""

import copy
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from troperoom_project.text.splices import Splice, join_touching_splices
from troperoom_relay.crdt import passages
from troperoom_relay.crdt.layout import Layout
from troperoom_relay.crdt.restored_text import RestoredTextMatcher, UnitText, add_recent_deletion
from troperoom_relay.crdt.runs import CLOCK_BITS, CLOCK_MASK, VISIBLE, KeyRange
from troperoom_relay.crdt.sequence import TombstoneSequence, WorkBudget
from troperoom_relay.crdt.successors import Occurrence, Successors
from troperoom_relay.crdt.update_check import check_deletions, check_origins, sort_by_dependency
from troperoom_relay.crdt.updates import Id, IdRange, Update

type IdLink = tuple[IdRange, Id]
"""Deleted ids, and the first id of the text that replaces them."""

_UNITS_PER_STEP = 32


@dataclass(slots=True)
class AcceptedUpdate:
    previous_clocks: dict[int, int] = field(default_factory=dict)
    """The clock that each inserting client had before the update."""
    inserted: list[KeyRange] = field(default_factory=list)
    textless: list[KeyRange] = field(default_factory=list)
    """Insertions that their sender had already deleted."""
    deleted: list[KeyRange] = field(default_factory=list)
    """Only units that no applied update has deleted."""
    inserted_bytes: int = 0
    deleted_bytes: int = 0
    """`inserted_bytes` and `deleted_bytes` count UTF-8 bytes."""
    non_space_ends: dict[int, int] = field(default_factory=dict)
    """For each client of whose text more than white space is deleted, the clock at which that text ends."""

    is_empty: bool = True


class TextDocument:
    def __init__(self) -> None:
        self.sequence = TombstoneSequence()
        self.successors = Successors()
        self.clocks: dict[int, int] = {}
        """The state vector of the applied updates."""
        self.byte_count = 0
        """The size of the text in UTF-8."""
        self.edits: dict[int, array[int]] = {}
        """The packed passages of each update that can be reverted, by log position."""
        self.recent_deletions: tuple[UnitText, ...] = ()
        """The text that a paste is matched against, newest first."""
        self._layout: Layout | None = None

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            self._layout = Layout(self.sequence.runs)
        return self._layout

    @property
    def text(self) -> str:
        return self.layout.text

    def fork(self) -> Self:
        """Return an independent copy that another thread may use. It shares storage until either changes."""
        fork = copy.copy(self)
        fork.sequence, fork.successors = self.sequence.fork(), self.successors.fork()
        fork.clocks, fork.edits, fork._layout = self.clocks.copy(), self.edits.copy(), None
        return fork

    def read_text(self, ranges: Iterable[KeyRange]) -> str:
        return "".join([self.sequence.runs.read_text(*keys) for keys in ranges])

    def resolve_ranges(self, ranges: Iterable[KeyRange]) -> Iterator[Occurrence]:
        """Yield the units that stand for `ranges` now, after any undo, paste or restore."""
        return self.successors.resolve_ranges(self.sequence.runs, ranges)

    def get_passages(self, position: int) -> list[passages.Passage]:
        return list(passages.unpack_passages(self.edits[position])) if position in self.edits else []

    def accept_update(
        self, update: Update, budget: WorkBudget, *, is_trusted: bool = False
    ) -> AcceptedUpdate:
        """Integrate `update` as pending, or raise MalformedMessageError or WorkLimitError and change nothing.

        `update` must hold no known item. With `is_trusted`, only missing predecessors are detected.
        """
        sequence, accepted = self.sequence, AcceptedUpdate()
        self._layout = None
        try:
            for client, clock, length, origin_id, right_id, text in sort_by_dependency(
                update.items, sequence.clocks
            ):
                origin, right_origin = sequence.get_key(origin_id), sequence.get_key(right_id)
                if not is_trusted:
                    check_origins(sequence, origin, right_origin)
                accepted.previous_clocks.setdefault(client, clock)
                start = sequence.insert_units(client, length, text, origin, right_origin, budget)
                (accepted.inserted if text else accepted.textless).append((start, length))
                accepted.inserted_bytes += len(text.encode()) if text else 0
            if update.deleted:
                check_deletions(update.deleted, sequence, is_trusted=is_trusted)
                self._find_deleted(update.deleted, accepted, budget)
        except BaseException:
            sequence.roll_back(accepted.previous_clocks)
            raise
        accepted.is_empty = not (accepted.inserted or accepted.textless or accepted.deleted)
        return accepted

    def reject_update(self, accepted: AcceptedUpdate) -> None:
        """Remove the newest accepted update that has not been applied."""
        self._layout = None
        self.sequence.roll_back(accepted.previous_clocks)

    def discard_pending(self) -> None:
        """Remove every accepted update that has not been applied."""
        self._layout = None
        self.sequence.roll_back({client: self.clocks.get(client, 0) for client in self.sequence.clocks})

    def apply_update(
        self, accepted: AcceptedUpdate, position: int, *, is_revertible: bool, links: Sequence[IdLink] = ()
    ) -> None:
        """Make the oldest accepted update visible at log `position`. `links` is known restored text."""
        sequence = self.sequence
        if is_revertible:
            regions = passages.widen_to_words(self.text, self._get_splices(accepted))
            changed = passages.read_passages_before(self.layout, regions)
        self._layout = None
        for start, length in accepted.textless:
            sequence.delete_units(start, length, position)
            self._advance_clock(start + length)
        for start, length in accepted.inserted:
            sequence.make_visible(start, length)
            self._advance_clock(start + length)
        self.byte_count += accepted.inserted_bytes
        if accepted.deleted:
            self._apply_deletions(accepted.deleted, position)
        if links:
            for (client, clock, length), successor in links:
                start = sequence.get_key((client, clock))
                self.successors.add_link(start, length, sequence.get_key(successor))
        elif inserted := accepted.inserted:
            is_keystroke = (
                len(inserted) == 1 and inserted[0][1] == 1 and not (accepted.deleted or is_revertible)
            )
            matcher = RestoredTextMatcher(sequence, self.successors, self.recent_deletions)
            matcher.link_insertions(inserted, is_keystroke)
        if is_revertible:
            passages.fill_passages_after(self.layout, regions, changed)
            self.edits[position] = passages.pack_passages(changed)

    def _advance_clock(self, end: int) -> None:
        client = self.sequence.clients[end >> CLOCK_BITS]
        self.clocks[client] = max(end & CLOCK_MASK, self.clocks.get(client, 0))

    def _find_deleted(self, deleted: list[IdRange], accepted: AcceptedUpdate, budget: WorkBudget) -> None:
        sequence = self.sequence
        for client, clock, length in deleted:
            for start, size, state in sequence.runs.iterate_range(sequence.get_key((client, clock)), length):
                budget.spend_steps()
                if state <= VISIBLE:
                    text = sequence.runs.read_text(start, size).strip("\0")
                    budget.spend_steps(len(text) // _UNITS_PER_STEP)
                    accepted.deleted.append((start, size))
                    accepted.deleted_bytes += len(text.encode())
                    if text.strip():
                        end = max((start & CLOCK_MASK) + size, accepted.non_space_ends.get(client, 0))
                        accepted.non_space_ends[client] = end

    def _apply_deletions(self, deleted: list[KeyRange], position: int) -> None:
        sequence = self.sequence
        # Another update may have deleted some of the units since this one was accepted.
        ranges = []
        for keys in deleted:
            for start, length in list(sequence.find_undeleted(*keys)):
                sequence.delete_units(start, length, position)
                ranges.append((start, length))
        text = self.read_text(ranges)
        self.byte_count -= len(text.encode())
        if len(text) > 1 and not text.isspace():
            self.recent_deletions = add_recent_deletion(self.recent_deletions, sequence.runs, ranges)

    def _get_splices(self, accepted: AcceptedUpdate) -> list[Splice]:
        """Return an accepted update as splices of the current text. It must delete none of its own items."""
        layout, runs = self.layout, self.sequence.runs
        splices = []
        for keys in accepted.inserted:
            offset = layout.get_offset(keys[0])
            splices.append((runs.get_order(keys[0]), Splice(offset, offset, runs.read_text(*keys))))
        for keys in accepted.deleted:
            for start, length, state in runs.iterate_range(*keys):
                if state == VISIBLE:
                    offset = layout.get_offset(start)
                    end = offset + len(runs.read_text(start, length))
                    splices.append((runs.get_order(start), Splice(offset, end, "")))
        return join_touching_splices(splice for _, splice in sorted(splices))
