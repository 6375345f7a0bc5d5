"""Deletes what is stored about a document, and its remains in the SQLite file."""

import asyncio
import time

from sqlalchemy import Connection, delete, insert, or_, select, update

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.schema import (
    documents,
    entries,
    fresh_updates,
    records,
    snapshot_parts,
    updates,
)

ERASED_PREFIX = "erased:"
"""With the id, the location of an erased document. Its row stays, to tell clients that reconnect."""
_PENDING_KIND = "pending_vacuum"
# The values of these entries name documents: an agent's target, and a local agent's journal.
_REFERRING_KINDS = ("agent_target", "file_change")
# A vacuum holds up every commit, so vacuums take at most this fraction of the time.
_VACUUM_TIME_SHARE = 0.2


class DocumentErasedError(AppError):
    def __init__(self) -> None:
        super().__init__("not_found", "The host erased this story from the relay.")


def is_erased(connection: Connection, document: str) -> bool:
    location: str | None = connection.scalar(select(documents.c.location).where(documents.c.id == document))
    return location == ERASED_PREFIX + document


def erase_document(connection: Connection, document: str, prefix: str = ERASED_PREFIX) -> None:
    """Delete all of `document` but its id, and fence its room. Its location becomes `prefix` and the id."""
    this = documents.c.id == document
    # The row lock makes a commit on another node either precede the deletions or find the new fence.
    location: str = connection.execute(
        select(documents.c.location).where(this).with_for_update()
    ).scalar_one()
    values = {"location": prefix + document, "last_location": None, "snapshot_position": 0}
    connection.execute(update(documents).where(this).values(**values, fence=documents.c.fence + 1))
    for table in (updates, fresh_updates, records, snapshot_parts):
        connection.execute(delete(table).where(table.c.document == document))
    is_related = or_(
        entries.c.owner == document,
        entries.c.kind.in_(_REFERRING_KINDS) & entries.c.value.contains(f'"{document}"'),
        (entries.c.kind == "drive_file") & entries.c.key.endswith(f":{location}", autoescape=True),
    )
    connection.execute(delete(entries).where(is_related))
    if connection.dialect.name == "sqlite":
        row = {"kind": _PENDING_KIND, "key": document, "owner": document, "value": "{}"}
        connection.execute(insert(entries), row)


class VacuumScheduler:
    """SQLite leaves deleted rows readable in free pages and in its WAL until the file is rewritten."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = asyncio.Lock()
        self._next_vacuum_at = 0.0

    async def vacuum_if_pending(self) -> None:
        """Rewrite the file if a document has been erased since it was last rewritten."""
        async with self._lock:
            if not await self._database.run(_list_pending):
                return
            await asyncio.sleep(max(0, self._next_vacuum_at - time.monotonic()))
            pending, started = await self._database.run(_list_pending), time.monotonic()
            try:
                await self._database.vacuum()
            finally:
                self._next_vacuum_at = started + (time.monotonic() - started) / _VACUUM_TIME_SHARE
            await self._database.run(_clear_pending, pending)


def _list_pending(connection: Connection) -> list[str]:
    return list(connection.scalars(select(entries.c.key).where(entries.c.kind == _PENDING_KIND)))


def _clear_pending(connection: Connection, document_ids: list[str]) -> None:
    connection.execute(
        delete(entries).where(entries.c.kind == _PENDING_KIND, entries.c.key.in_(document_ids))
    )
