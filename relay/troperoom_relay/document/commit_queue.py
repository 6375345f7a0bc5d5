"""Collects one document's updates and records into batches for the group commit."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from pycrdt import merge_updates
from pydantic import BaseModel

from troperoom_protocol.errors import AppError
from troperoom_relay.crdt.document import AcceptedUpdate, IdLink, TextDocument
from troperoom_relay.document.record_store import RecordStore
from troperoom_relay.storage.database.committer import Committer
from troperoom_relay.storage.database.documents import DocumentWrite, LogRow, RecordKey, StoredDocument

type TiedRecords = Mapping[RecordKey, BaseModel | None]
"""Records that are stored in the same transaction as an update, or not at all. None deletes a record."""


class CommitListener(Protocol):
    def on_commit(self, update: bytes | None, source: object) -> None:
        """Called after each commit. `source` is the connection that sent all of `update`, or None."""

    def on_commit_failure(self, error: AppError, senders: set[str], *, fenced: bool) -> None:
        """Called when the queued updates of `senders` are discarded. If `fenced`, reload the document."""


class Batch:
    """The rows and records of one commit."""

    __slots__ = ("changes", "fork", "rows", "source", "tied_records", "untied_records", "waiters")

    def __init__(self) -> None:
        self.rows: list[LogRow] = []
        self.changes: list[tuple[AcceptedUpdate, Sequence[IdLink]]] = []
        self.fork: TextDocument | None = None
        """The document with the batch's only row already applied, if that row is large."""
        self.source: object = None
        """The connection that sent all the rows, or None if there were several."""
        self.tied_records: dict[RecordKey, str | None] = {}
        self.untied_records: dict[RecordKey, str | None] = {}
        self.waiters: list[asyncio.Future[None]] = []


_NO_BATCH = Batch()


class CommitQueue:
    def __init__(
        self,
        stored: StoredDocument,
        committer: Committer,
        listener: CommitListener,
        apply_batch: Callable[[Batch], None],
        discard_pending: Callable[[], None],
    ) -> None:
        """`apply_batch` is called when rows have been stored, and `discard_pending` when a commit fails."""
        self._id, self._fence, self._committer, self._listener = stored.id, stored.fence, committer, listener
        self._apply_batch, self._discard_pending = apply_batch, discard_pending
        self.records = RecordStore(stored.records, lambda: committer.request_commit(self))
        self.pending = Batch()
        """The batch of the next commit."""
        self.committing = _NO_BATCH
        """The batch of the running commit. It is empty between commits."""

    def add_row(self, row: LogRow, accepted: AcceptedUpdate, links: Sequence[IdLink], source: object) -> None:
        batch = self.pending
        batch.source = None if batch.rows and batch.source is not source else source
        batch.rows.append(row)
        batch.changes.append((accepted, links))
        self._committer.request_commit(self)

    def tie_records(self, records: TiedRecords) -> None:
        for key, value in records.items():
            self.pending.tied_records[key] = value.model_dump_json() if value else None

    def create_waiter(self) -> asyncio.Future[None] | None:
        """Return a future for the commit of everything that is queued now, or None if nothing is."""
        if self.pending.rows or self.pending.tied_records or self.records.unstored:
            batch = self.pending
            self._committer.request_commit(self)
        elif self.committing is not _NO_BATCH:
            batch = self.committing
        else:
            return None
        batch.waiters.append(waiter := asyncio.get_running_loop().create_future())
        return waiter

    async def wait_for_commit(self) -> None:
        """Wait until what is queued is committed, or raise. It may be called while the write lock is held."""
        if waiter := self.create_waiter():
            await waiter

    async def drain_updates(self) -> None:
        """Wait until no update is queued. A failed commit is reported to the listener, and not raised."""
        if any(batch.rows or batch.tied_records for batch in (self.pending, self.committing)):
            with suppress(AppError):
                await self.wait_for_commit()

    def take_write(self) -> DocumentWrite:
        batch = self.committing = self.pending
        self.pending = Batch()
        batch.untied_records, self.records.unstored = self.records.unstored, {}
        return DocumentWrite(self._id, self._fence, batch.rows, batch.untied_records | batch.tied_records)

    def complete_write(self) -> None:
        batch, update = self.committing, None
        if rows := batch.rows:
            self._apply_batch(batch)
            update = rows[0].data if len(rows) == 1 else merge_updates(*[row.data for row in rows])
        self.committing = _NO_BATCH
        if batch.tied_records:
            unstored = self.records.unstored
            self.records.update_cache({k: v for k, v in batch.tied_records.items() if k not in unstored})
        self._listener.on_commit(update, batch.source)
        for waiter in batch.waiters:
            if not waiter.done():
                waiter.set_result(None)

    def fail_write(self, error: AppError, *, fenced: bool) -> None:
        """Also discard the pending updates, which may depend on the failed ones. Senders resend both."""
        failed, pending = self.committing, self.pending
        self.committing, self.pending = _NO_BATCH, Batch()
        self.records.unstored = failed.untied_records | self.records.unstored
        self._discard_pending()
        senders = {row.sender for row in failed.rows + pending.rows}
        self._listener.on_commit_failure(error, senders, fenced=fenced)
        for waiter in failed.waiters + pending.waiters:
            if not waiter.done():
                waiter.set_exception(error)
