"""A document's text and its update log. Readers see only what has been committed."""

import asyncio
import math
import time
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from troperoom_protocol.frames import MalformedMessageError
from troperoom_protocol.limits import Limits
from troperoom_relay.crdt.anchors import AnchorResolver
from troperoom_relay.crdt.document import AcceptedUpdate, IdLink, TextDocument
from troperoom_relay.crdt.sequence import WorkBudget, WorkLimitError
from troperoom_relay.crdt.update_check import MAX_CHANGES
from troperoom_relay.crdt.updates import Update, read_update
from troperoom_relay.document.authorship import Authorship
from troperoom_relay.document.commit_queue import Batch, CommitListener, CommitQueue, TiedRecords
from troperoom_relay.document.compactor import Compactor
from troperoom_relay.document.replay import apply_row, replay_log
from troperoom_relay.document.update_admission import AdmittedUpdate, UpdateAdmission
from troperoom_relay.document.write_lock import WriteLock
from troperoom_relay.offload import MAX_INLINE_SIZE, clear_in_slices, run_by_size
from troperoom_relay.storage.database.committer import Committer
from troperoom_relay.storage.database.documents import LogRow, StoredDocument

# An update within these bounds takes a few milliseconds. A larger one is applied to a fork, in a thread.
_MAX_INLINE_BYTES = 16 * 1024
_MAX_INLINE_CHANGES = 100
_MAX_INLINE_STEPS = 1000
# The limit on the work of integrating one update from a socket.
_MAX_STEPS = 5_000_000
_LINKS_KIND = "restored_links"


class _RestoredLinks(BaseModel):
    links: Sequence[IdLink]


class Deletion(NamedTuple):
    """An update that deletes text, as it is queued. `clocks` is the state vector just before it."""

    row: LogRow
    accepted: AcceptedUpdate
    document: TextDocument
    clocks: Mapping[int, int]


class UpdateLog:
    def __init__(
        self, stored: StoredDocument, committer: Committer, limits: Limits, listener: CommitListener
    ) -> None:
        self._unloaded: tuple[bytes | None, list[LogRow]] = stored.snapshot, stored.tail
        self.queue = CommitQueue(stored, committer, listener, self._apply_batch, self._discard_pending)
        self.records, self.wait_for_commit = self.queue.records, self.queue.wait_for_commit
        self._lock = lock = WriteLock(self.queue)
        self.lock_exclusively, self.wait_until_stored = lock.lock_exclusively, lock.wait_until_stored
        self.crdt = TextDocument()
        """A large update replaces this object, so do not keep it across an await."""
        self.position = stored.tail[-1].position if stored.tail else stored.snapshot_position
        self.authorship = Authorship(self.records)
        self.last_commit_has_relay_edit = False
        self.on_deletion: list[Callable[[Deletion], TiedRecords]] = []
        self.compactor = Compactor(stored, committer)
        self._admission = UpdateAdmission(limits, self.authorship.client_owners)

    async def load_text(self) -> None:
        """Build the text from the stored rows. Call it once, before the text is read."""
        (snapshot, rows), self._unloaded = self._unloaded, (None, [])
        links = {
            int(key): value.links for key, value in self.records.get_all(_LINKS_KIND, _RestoredLinks).items()
        }
        size = 16 * (len(snapshot or b"") + sum([len(row.data) for row in rows]))
        self.crdt = await run_by_size(size, replay_log, snapshot, rows, links)
        self._admission.reset_counts(self.crdt.clocks, self.authorship.authors)

    @property
    def anchors(self) -> AnchorResolver:
        return AnchorResolver(self.crdt)

    @property
    def text(self) -> str:
        return self.crdt.text

    @property
    def has_unstored_updates(self) -> bool:
        return bool(self.queue.pending.rows or self.queue.committing.rows)

    @property
    def is_locked(self) -> bool:
        return self._lock.is_held or bool(self.queue.pending.fork or self.queue.committing.fork)

    @property
    def next_position(self) -> int:
        return self.position + len(self.queue.committing.rows) + len(self.queue.pending.rows) + 1

    def append_update(self, data: bytes, sender: str, source: object = None) -> None:
        """Validate an update and queue it for the next commit. Raises MalformedMessageError or AppError.

        Call it only while `is_locked` is false, or inside `lock_exclusively`. Raises WorkLimitError if the
        update has to go through `append_exclusively`.
        """
        if len(data) > _MAX_INLINE_BYTES:
            raise WorkLimitError
        self._append_inline(read_update(data), data, sender, source, None, ())

    async def append_exclusively(
        self,
        update: Update | bytes,
        sender: str,
        *,
        source: object = None,
        request_key: str | None = None,
        links: Sequence[IdLink] = (),
        tied: TiedRecords | None = None,
    ) -> None:
        """Queue an update of any size, with `tied`. Call it inside `lock_exclusively`."""
        await self.queue.drain_updates()
        data = update if isinstance(update, bytes) else None
        if isinstance(update, bytes):
            update = await run_by_size(16 * len(update), read_update, update, MAX_CHANGES)
        records = dict(tied or {})
        if links:
            records[_LINKS_KIND, str(self.next_position)] = _RestoredLinks(links=links)
        try:
            self._append_inline(update, data, sender, source, request_key, links)
        except WorkLimitError:
            await self._append_on_fork(update, data, sender, source, request_key, links)
        self.queue.tie_records(records)
        if self.queue.pending.fork:
            await self.wait_for_commit()

    @property
    def needs_maintenance(self) -> bool:
        return bool(self.records.unstored) or self.compactor.is_due

    async def run_maintenance(self) -> None:
        """Retry records that a failed commit left, and compact a long log."""
        if self.records.unstored:
            await self.wait_until_stored()
        if self.compactor.is_due:
            await self.compactor.compact_log(self.fork_document(), self.position)

    def discard_revert_data(self, position: int) -> None:
        """Free the passages that reverting the update at `position` would need."""
        self.crdt.edits.pop(position, None)

    def retain_positions(self, get_positions: Callable[[], Collection[int]]) -> None:
        """Make compaction leave the log replayable at each position that `get_positions` returns."""
        self.compactor.get_boundaries = get_positions

    def fork_document(self) -> TextDocument:
        """Return a copy of the committed document, for use in a thread."""
        fork = self.crdt.fork()
        fork.discard_pending()
        return fork

    def _apply_batch(self, batch: Batch) -> None:
        for row, (accepted, links) in zip(batch.rows, batch.changes, strict=True):
            if not batch.fork:
                apply_row(self.crdt, accepted, row, links)
            self._admission.count_applied(accepted)
            self.compactor.count_row(row)
        self.last_commit_has_relay_edit = batch.rows[0].request_key is not None
        self.crdt, self.position = batch.fork or self.crdt, batch.rows[-1].position

    def _discard_pending(self) -> None:
        self.crdt.discard_pending()
        self._admission.reset_counts(self.crdt.clocks, self.authorship.authors)

    def _append_inline(
        self,
        update: Update,
        data: bytes | None,
        sender: str,
        source: object,
        request_key: str | None,
        links: Sequence[IdLink],
    ) -> None:
        if len(update.items) + len(update.deleted) + len(links) > _MAX_INLINE_CHANGES:
            raise WorkLimitError
        if sum([item.length for item in update.items]) > MAX_INLINE_SIZE:
            raise WorkLimitError
        admitted = self._admission.admit_update(
            self.crdt, update, data, sender, WorkBudget(_MAX_INLINE_STEPS)
        )
        row = LogRow(self.next_position, sender, request_key, time.time(), admitted.data)
        self._queue_row(self.crdt, admitted, row, source, links)

    async def _append_on_fork(
        self,
        update: Update,
        data: bytes | None,
        sender: str,
        source: object,
        request_key: str | None,
        links: Sequence[IdLink],
    ) -> None:
        """Readers keep the unchanged document until the commit, when the fork replaces it."""
        fork, position = self.crdt.fork(), self.next_position

        def apply_to_fork() -> tuple[AdmittedUpdate, LogRow]:
            budget = WorkBudget(_MAX_STEPS if data else math.inf)
            try:
                admitted = self._admission.admit_update(fork, update, data, sender, budget)
            except WorkLimitError:
                raise MalformedMessageError(f"placing it takes more than {_MAX_STEPS:,} steps") from None
            row = LogRow(position, sender, request_key, time.time(), admitted.data)
            if not admitted.accepted.is_empty:
                apply_row(fork, admitted.accepted, row, links)
                _ = fork.text
            clear_in_slices(
                update.items, update.deleted, admitted.accepted.inserted, admitted.accepted.deleted
            )
            return admitted, row

        admitted, row = await asyncio.to_thread(apply_to_fork)
        if self._queue_row(fork, admitted, row, source, links):
            self.queue.pending.fork = fork

    def _queue_row(
        self,
        document: TextDocument,
        admitted: AdmittedUpdate,
        row: LogRow,
        source: object,
        links: Sequence[IdLink],
    ) -> bool:
        """Return whether the update changes anything, and so was queued."""
        accepted, sender = admitted.accepted, row.sender
        if accepted.is_empty:
            return False
        self._admission.count_queued(admitted, sender)
        self.authorship.record_update(sender, accepted.previous_clocks)
        self.queue.add_row(row, accepted, links, source)
        if accepted.deleted_bytes:
            clocks = ChainMap(accepted.previous_clocks, document.sequence.clocks)
            for listener in self.on_deletion:
                self.queue.tie_records(listener(Deletion(row, accepted, document, clocks)))
        return True
