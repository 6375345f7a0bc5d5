"""Reverts edits one after another on a fork of a document, and returns the result as one update."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from rapidfuzz.distance import Postfix, Prefix

from troperoom_protocol.review import OverlapChoice
from troperoom_relay.crdt.document import IdLink, TextDocument
from troperoom_relay.crdt.encoding import encode_items
from troperoom_relay.crdt.passages import Passage
from troperoom_relay.crdt.restored_text import pair_ranges
from troperoom_relay.crdt.revert_planner import PassagePlanner, Restoration
from troperoom_relay.crdt.runs import CLOCK_BITS, KeyRange
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.update_builder import Replacement, build_update
from troperoom_relay.crdt.updates import IdRange, Update, read_update
from troperoom_relay.crdt.words import joins_word

# Any position marks a run as deleted, and the fork is discarded.
_DRAFT_POSITION = 1


class RevertDraft:
    def __init__(self, fork: TextDocument, get_client: Callable[[int], int], choice: OverlapChoice) -> None:
        """`get_client` maps the client id of deleted text to the new one under which that text comes back.

        `choice` applies where later changes overlap a passage.
        """
        self.document, self._get_client, self._choice = fork, get_client, choice
        self._initial_clocks = fork.clocks.copy()
        self._deleted: list[IdRange] = []
        self._digest = hashlib.sha256()
        self.links: list[IdLink] = []
        self.has_overlap = False

    @property
    def digest(self) -> str:
        """Identifies the text that is removed and restored. Typing elsewhere does not change it."""
        return self._digest.hexdigest()[:32]

    def revert_passages(self, passages: Iterable[Passage]) -> None:
        """Revert one edit. To reapply an edit, pass its passages reversed."""
        restorations: list[Restoration] = []
        for passage in passages:
            plan = PassagePlanner(self.document, passage).create_plan()
            self.has_overlap = self.has_overlap or plan.has_overlap
            restorations += getattr(plan, self._choice)
        if restorations:
            self._apply_restorations(restorations)

    def get_update(self) -> Update:
        """Return all the changes. Text that one edit's revert restored and the next removed is left out."""
        items = read_update(encode_items(self.document.sequence, self._initial_clocks) + b"\0").items
        return Update(items, sorted(self._deleted))

    def _apply_restorations(self, restorations: list[Restoration]) -> None:
        document, text = self.document, self.document.text
        replacements, links, shift = [], [], 0
        for start, end, pieces in _group_touching(restorations):
            left, right = text[max(start - 1, 0) : start], text[end : end + 1]
            parts, new = [], ""
            for ranges in pieces:
                restored_parts = self._read_parts(ranges)
                restored = "".join([part for _, part in restored_parts])
                # Only a choice that overlaps with later changes can need a space, here or at the end.
                if joins_word(new or left, restored):
                    parts.append((restored_parts[0][0], " "))
                    new += " "
                # Resolved now: `apply_update` infers further links, which the stored update will not have.
                newest = [(key, length) for key, length, _ in document.resolve_ranges(ranges)]
                links.append((newest, start + shift + len(new), len(restored)))
                parts += restored_parts
                new += restored
            if joins_word(new or left, right):
                parts.append(
                    (parts[-1][0] if parts else self._get_client(next(iter(self._initial_clocks))), " ")
                )
                new += " "
            old = text[start:end]
            self._digest.update(f"{old}\0{new}\0".encode())
            head = Prefix.similarity(old, new)
            tail = Postfix.similarity(old[head:], new[head:])
            replacements.append(
                Replacement(start + head, end - tail, _slice_parts(parts, head, len(new) - tail))
            )
            shift += len(new) - len(old)
        update = build_update(document, replacements)
        accepted = document.accept_update(update, WorkBudget(math.inf), is_trusted=True)
        document.apply_update(accepted, _DRAFT_POSITION, is_revertible=False, links=())
        self._deleted += update.deleted
        for ranges, offset, length in links:
            self._link_restored(ranges, document.layout.iterate_ranges(offset, offset + length))

    def _read_parts(self, ranges: list[KeyRange]) -> list[tuple[int, str]]:
        clients = self.document.sequence.clients
        return [
            (client, self.document.read_text(group))
            for client, group in groupby(
                ranges, key=lambda keys: self._get_client(clients[keys[0] >> CLOCK_BITS])
            )
        ]

    def _link_restored(self, old_ranges: list[KeyRange], new_ranges: Iterable[KeyRange]) -> None:
        document, sequence = self.document, self.document.sequence
        for start, length, successor in pair_ranges(sequence.runs, old_ranges, new_ranges):
            document.successors.add_link(start, length, successor)
            self.links.append((sequence.get_id_range(start, length), sequence.get_id_range(successor, 1)[:2]))


def _group_touching(restorations: list[Restoration]) -> Iterator[tuple[int, int, list[list[KeyRange]]]]:
    """Yield the start and end of each run of touching restorations, and the `ranges` of each of them."""
    (start, end, ranges), *others = sorted(restorations, key=lambda restoration: restoration[:2])
    pieces = [ranges]
    for other in others:
        if other.start > end:
            yield start, end, pieces
            start, pieces = other.start, []
        end = max(end, other.end)
        pieces.append(other.ranges)
    yield start, end, pieces


def _slice_parts(parts: list[tuple[int, str]], start: int, end: int) -> list[tuple[int, str]]:
    sliced = []
    for client, text in parts:
        sliced.append((client, text[max(start, 0) : max(end, 0)]))
        start, end = start - len(text), end - len(text)
    return sliced
