"""Claims a document and reads it in short transactions, so that other rooms' commits run in between."""

from typing import Any

from sqlalchemy import Connection, Row, Select, select, tuple_, update

from troperoom_relay.storage.database import leases
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.documents import LogRow, StoredDocument, check_fence, flush_fresh_rows
from troperoom_relay.storage.database.erasure import ERASED_PREFIX, DocumentErasedError
from troperoom_relay.storage.database.schema import documents, records, snapshot_parts, updates

type _Query = Select[*tuple[Any, ...]]
type _Row = Row[*tuple[Any, ...]]

_BATCH_BYTES = 1024 * 1024
# Reading a row costs about as much as reading this many more bytes of one.
_ROW_OVERHEAD_BYTES = 1024


async def claim_document(database: Database, document: str, node: str | None) -> StoredDocument:
    """Increment the fencing number of `document`, which stops its previous room's writes, and read it.

    A relay outside a cluster has no `node`, and takes the document from whichever relay had it.
    """
    row = await database.run(_increment_fence, document, node)

    async def read_rows(query: _Query, key_count: int, fetch_count: int) -> list[_Row]:
        """The first `key_count` columns of `query` order its rows, and the last column is the large one."""
        keys = list(query.selected_columns)[:key_count]
        query = query.filter_by(document=document).order_by(*keys).execution_options(yield_per=fetch_count)
        rows: list[_Row] = []
        while True:
            remaining = query.where(tuple_(*keys) > rows[-1][:key_count]) if rows else query
            if await database.run(_read_batch, document, row.fence, remaining, rows):
                return rows

    parts, position = snapshot_parts.c, row.snapshot_position
    parts_query = select(parts.byte_offset, parts.data).where(parts.position == position)
    tail_query = select(*(updates.c[field] for field in LogRow._fields)).where(updates.c.position > position)
    records_query = select(records.c.kind, records.c.key, records.c.value)
    return StoredDocument(
        **row._asdict(),
        snapshot=b"".join([part.data for part in await read_rows(parts_query, 1, 1)]) if position else None,
        tail=list(map(LogRow._make, await read_rows(tail_query, 1, 64))),
        records={(kind, key): value for kind, key, value in await read_rows(records_query, 2, 64)},
    )


def _increment_fence(connection: Connection, document: str, node: str | None) -> _Row:
    if node:
        leases.acquire_document(connection, document, node)
    this = documents.c.id == document
    connection.execute(update(documents).where(this).values(fence=documents.c.fence + 1))
    row = connection.execute(select(documents).where(this)).one()
    if row.location.startswith(ERASED_PREFIX):
        raise DocumentErasedError
    flush_fresh_rows(connection)
    return row


def _read_batch(connection: Connection, document: str, fence: int, query: _Query, rows: list[_Row]) -> bool:
    """Append about `_BATCH_BYTES` of the result of `query` to `rows`. Return whether that was all of it."""
    byte_count = 0
    with connection.execute(query) as result:
        for row in result:
            rows.append(row)
            byte_count += len(row[-1]) + _ROW_OVERHEAD_BYTES
            if byte_count >= _BATCH_BYTES:
                break
    # After a later claim, the rows could be a mixture of two states of the document.
    check_fence(connection, document, fence, lock=False)
    return byte_count < _BATCH_BYTES
