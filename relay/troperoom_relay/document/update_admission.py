"""Decides whether a sender's update may enter a document, under the room's limits."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_relay.crdt.document import AcceptedUpdate, TextDocument
from troperoom_relay.crdt.sequence import WorkBudget
from troperoom_relay.crdt.update_check import check_content, join_keystrokes, remove_known_items
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import Update
from troperoom_relay.storage.database.documents import FILE_SENDER

# A new client id counts as this many characters towards `Limits.written_characters`.
_CLIENT_WEIGHT = 1024


class AdmittedUpdate(NamedTuple):
    data: bytes
    """The update to store: without the items and deletions that the document already had."""
    accepted: AcceptedUpdate
    written_count: int
    """What it adds to its sender's written characters."""


class UpdateAdmission:
    def __init__(self, limits: Limits, client_owners: Mapping[int, str]) -> None:
        self._limits, self._client_owners = limits, client_owners
        self._written_counts: Counter[str] = Counter()
        self._pending_bytes = 0
        """The growth of the text through updates that are queued but not applied."""

    def reset_counts(self, clocks: Mapping[int, int], authors: Mapping[int, str]) -> None:
        """Recompute the counts from the state vector `clocks`, with no update queued."""
        self._pending_bytes = 0
        self._written_counts.clear()
        for client, clock in clocks.items():
            self._written_counts[authors[client]] += clock + _CLIENT_WEIGHT

    def admit_update(
        self, document: TextDocument, update: Update, data: bytes | None, sender: str, budget: WorkBudget
    ) -> AdmittedUpdate:
        """Accept `update`, whose encoding is `data`, into `document`. It changes nothing else.

        Raises MalformedMessageError, AppError or WorkLimitError, and then leaves `document` as it was.
        """
        new = remove_known_items(update, document.sequence.clocks)
        check_content(new.items, sender, self._client_owners)
        written_count = sum(
            [item.length if item.clock else item.length + _CLIENT_WEIGHT for item in new.items]
        )
        max_written, max_bytes = self._limits.written_characters, self._limits.document_bytes
        if new.items and sender != FILE_SENDER and self._written_counts[sender] + written_count > max_written:
            raise AppError(
                "document_too_large",
                f"One participant can write {max_written:,} characters in a story, deleted ones "
                "included. Go on in a copy of it.",
            )
        accepted = document.accept_update(
            Update(join_keystrokes(new.items), new.deleted) if len(new.items) > 1 else new, budget
        )
        growth = accepted.inserted_bytes - accepted.deleted_bytes
        if growth > 0 and document.byte_count + self._pending_bytes + growth > max_bytes:
            document.reject_update(accepted)
            raise AppError(
                "document_too_large", f"The story would be over {max_bytes:,} bytes. Remove some text."
            )
        # A resync repeats every deletion ever made.
        repeats_deletions = bool(new.deleted) and (
            sum([ids.length for ids in new.deleted]) != sum([length for _, length in accepted.deleted])
        )
        if repeats_deletions:
            new = Update(new.items, [document.sequence.get_id_range(*keys) for keys in accepted.deleted])
        return AdmittedUpdate(data if data and new is update else write_update(new), accepted, written_count)

    def count_queued(self, admitted: AdmittedUpdate, sender: str) -> None:
        self._written_counts[sender] += admitted.written_count
        self._pending_bytes += admitted.accepted.inserted_bytes - admitted.accepted.deleted_bytes

    def count_applied(self, accepted: AcceptedUpdate) -> None:
        self._pending_bytes -= accepted.inserted_bytes - accepted.deleted_bytes
