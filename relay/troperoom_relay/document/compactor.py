"""Decides when to store a snapshot, so that opening a room replays little, and merges the rows it covers."""

from collections.abc import Callable, Collection

from troperoom_relay.crdt.document import TextDocument
from troperoom_relay.crdt.snapshot import write_snapshot
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database.committer import Committer
from troperoom_relay.storage.database.compaction import merge_rows
from troperoom_relay.storage.database.documents import LogRow, StoredDocument
from troperoom_relay.storage.database.snapshots import store_snapshot

# Replaying a row costs about as much as replaying this many more bytes of one.
_ROW_OVERHEAD_BYTES = 100
_MIN_TAIL_BYTES = 240_000
_ROWS_PER_TRANSACTION = 500


class Compactor:
    def __init__(self, stored: StoredDocument, committer: Committer) -> None:
        self._id, self._fence, self._committer = stored.id, stored.fence, committer
        self._snapshot_position, self._snapshot_bytes = stored.snapshot_position, len(stored.snapshot or b"")
        self._tail_bytes = sum([len(row.data) + _ROW_OVERHEAD_BYTES for row in stored.tail])
        self.get_boundaries: Callable[[], Collection[int]] = frozenset
        """Returns the positions at which the log must stay replayable."""

    def count_row(self, row: LogRow) -> None:
        self._tail_bytes += len(row.data) + _ROW_OVERHEAD_BYTES

    @property
    def is_due(self) -> bool:
        """A large snapshot is rewritten less often, so that snapshots cost a bounded share of each edit."""
        return self._tail_bytes >= max(_MIN_TAIL_BYTES, self._snapshot_bytes // 8)

    async def compact_log(self, document: TextDocument, position: int) -> None:
        """`document` is a fork that holds exactly the log up to `position`."""
        database, tail_bytes, merged_position = (
            self._committer.database,
            self._tail_bytes,
            self._snapshot_position,
        )
        snapshot = await run_by_size(1024 * len(document.sequence.runs.pages), write_snapshot, document)
        await store_snapshot(database, self._id, self._fence, snapshot, position)
        self._snapshot_position, self._snapshot_bytes = position, len(snapshot)
        self._tail_bytes -= tail_bytes
        boundaries = self.get_boundaries()
        # Other rooms' commits run between these transactions.
        for after in range(merged_position, position, _ROWS_PER_TRANSACTION):
            last = min(position, after + _ROWS_PER_TRANSACTION)
            await database.run(merge_rows, self._id, self._fence, after, last, boundaries)
