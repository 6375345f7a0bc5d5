"""Queries on documents and their logs. Each runs inside `Database.run`."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database.schema import documents
from troperoom_relay.storage.database.statements import execute_for_rows

FILE_SENDER = "file"
"""The sender, in the log, of text that came from the file store."""

RecordKey = tuple[str, str]
"""A record's kind and key."""


class LogRow(NamedTuple):
    position: int
    sender: str
    request_key: str | None
    at: float
    data: bytes


@dataclass(frozen=True)
class StoredDocument:
    """A document's stored state, read under a new fencing number."""

    id: str
    location: str
    epoch: str
    fence: int
    node: str | None
    snapshot: bytes | None
    snapshot_position: int
    tail: list[LogRow]
    records: dict[RecordKey, str]
    last_location: str | None = None


class DocumentWrite(NamedTuple):
    document: str
    fence: int
    rows: list[LogRow]
    records: dict[RecordKey, str | None]


def find_or_create(connection: Connection, location: str) -> str:
    existing_id: str | None = connection.scalar(
        select(documents.c.id).where(documents.c.location == location)
    )
    if existing_id:
        return existing_id
    new_id = secrets.token_hex(8)
    row = {"id": new_id, "location": location, "epoch": secrets.token_hex(6)}
    connection.execute(insert(documents).values(**row, fence=0, snapshot_position=0))
    return new_id


def check_fence(connection: Connection, document: str, fence: int, *, lock: bool = True) -> None:
    """Raise unless the document's fencing number is `fence`. `lock` holds it until the transaction ends."""
    query = select(documents.c.fence).where(documents.c.id == document)
    if connection.scalar(query.with_for_update() if lock else query) != fence:
        raise AppError("unavailable")


_COLUMNS = ", ".join(("document", *LogRow._fields))
APPEND_ROWS = f"INSERT INTO updates ({_COLUMNS}) VALUES {{}}"
_APPEND_FRESH = f"INSERT INTO fresh_updates ({_COLUMNS}) VALUES {{}}"
# A position repeats only if a commit was stored though it reported failure. The later row was acknowledged.
_FLUSH_FRESH = (
    f"INSERT OR REPLACE INTO updates ({_COLUMNS}) "
    f"SELECT {_COLUMNS} FROM fresh_updates ORDER BY document, rowid"
)
_MAX_FRESH_ROWS = 4096
_MAX_FRESH_ROW_BYTES = 64 * 1024
_PUT_RECORDS = (
    "INSERT INTO records (document, kind, key, value) VALUES {} "
    "ON CONFLICT (document, kind, key) DO UPDATE SET value = excluded.value"
)
_DELETE_RECORDS = "DELETE FROM records WHERE (document, kind, key) IN (SELECT * FROM (VALUES {}) AS deleted)"
_FENCES = "SELECT id, fence FROM documents WHERE id IN ({})"


def flush_fresh_rows(connection: Connection) -> None:
    """Move the rows of `fresh_updates` to `updates`. Call it before reading `updates`."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(_FLUSH_FRESH)
        connection.exec_driver_sql("DELETE FROM fresh_updates")
        connection.info["fresh_rows"] = 0


def _append_rows(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    if connection.dialect.name != "sqlite":
        execute_for_rows(connection, APPEND_ROWS, rows)
        return
    if any(len(row[-1]) > _MAX_FRESH_ROW_BYTES for row in rows):
        # A large row is written once, so that moving it later does not hold up other commits.
        flush_fresh_rows(connection)
        execute_for_rows(connection, APPEND_ROWS.replace("INSERT", "INSERT OR REPLACE"), rows)
        return
    execute_for_rows(connection, _APPEND_FRESH, rows)
    connection.info["fresh_rows"] = connection.info.get("fresh_rows", 0) + len(rows)
    if connection.info["fresh_rows"] > _MAX_FRESH_ROWS:
        flush_fresh_rows(connection)


def commit_writes(connection: Connection, writes: Sequence[DocumentWrite]) -> set[str]:
    """Store `writes`, except those with a stale fencing number. Return the ids of those documents."""
    locking = " FOR UPDATE" if connection.dialect.name == "postgresql" else ""
    fences = dict(
        map(tuple, execute_for_rows(connection, _FENCES + locking, [(w.document,) for w in writes]))
    )
    current = [write for write in writes if fences.get(write.document) == write.fence]
    _append_rows(connection, [(write.document, *row) for write in current for row in write.rows])
    changed = [(w.document, kind, key, value) for w in current for (kind, key), value in w.records.items()]
    execute_for_rows(connection, _DELETE_RECORDS, [row[:3] for row in changed if row[3] is None])
    execute_for_rows(connection, _PUT_RECORDS, [row for row in changed if row[3] is not None])
    return {write.document for write in writes} - {write.document for write in current}
