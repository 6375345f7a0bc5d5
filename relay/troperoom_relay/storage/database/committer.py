"""The group commit: the queued writes of all documents go into one transaction."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import Protocol

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database import documents
from troperoom_relay.storage.database.database import Database

logger = logging.getLogger(__name__)

_DELAY_PER_SOCKET_SECONDS = 0.0006
_MAX_DELAY_SECONDS = 0.028


def get_batch_delay(socket_count: int) -> float:
    """Return the seconds to wait between two batches. The first change after idle time never waits."""
    return min(_MAX_DELAY_SECONDS, socket_count * _DELAY_PER_SOCKET_SECONDS)


class Writer(Protocol):
    def take_write(self) -> documents.DocumentWrite: ...
    def complete_write(self) -> None: ...
    def fail_write(self, error: AppError, *, fenced: bool) -> None: ...


@dataclass
class CommitTotals:
    commits: int = 0
    seconds: float = 0
    updates: int = 0
    failures: int = 0


class Committer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.socket_count = 0
        self.totals = CommitTotals()
        self._queued: dict[Writer, None] = {}
        self._task: asyncio.Task[None] | None = None

    def request_commit(self, writer: Writer) -> None:
        self._queued[writer] = None
        if self._task is None:
            self._task = asyncio.create_task(self._drain_queue())

    async def _drain_queue(self) -> None:
        try:
            while self._queued:
                writers, self._queued = self._queued, {}
                await self._commit_writes({writer: writer.take_write() for writer in writers})
                await asyncio.sleep(get_batch_delay(self.socket_count))
        finally:
            self._task = None

    async def _commit_writes(self, writes: dict[Writer, documents.DocumentWrite]) -> None:
        started = time.perf_counter()
        try:
            fenced = await self.database.run(documents.commit_writes, list(writes.values()))
        except Exception as cause:
            self.totals.failures += 1
            if not isinstance(cause, AppError):
                logger.exception("A commit failed")
            error = cause if isinstance(cause, AppError) else AppError("internal")
            for writer in writes:
                # Unless it is certain that nothing was stored, only reloading the room is safe.
                writer.fail_write(error, fenced=error.code != "storage_failed")
            return
        self.totals.commits += 1
        self.totals.seconds += time.perf_counter() - started
        for writer, write in writes.items():
            if write.records or len(write.rows) == 1:  # A large update is the only row of its batch.
                sizes = [len(row.data) for row in write.rows] + [len(v or "") for v in write.records.values()]
                self.database.record_write(sum(sizes))
            try:
                if write.document in fenced:
                    writer.fail_write(AppError("unavailable"), fenced=True)
                else:
                    self.totals.updates += len(write.rows)
                    writer.complete_write()
            except BaseException:  # A panic in pycrdt is no Exception.
                # The room's memory may now differ from its log. Reloading it is safe; the others go on.
                logger.exception("Room %s failed after a commit", write.document)
                writer.fail_write(AppError("unavailable"), fenced=True)
