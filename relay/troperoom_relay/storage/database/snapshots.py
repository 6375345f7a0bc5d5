"""Stores a snapshot in several short transactions, so that other rooms' commits run in between."""

from sqlalchemy import Connection, delete, insert, select, update

from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.documents import check_fence
from troperoom_relay.storage.database.schema import documents, snapshot_parts

PART_BYTES = 256 * 1024


async def store_snapshot(
    database: Database, document: str, fence: int, snapshot: bytes, position: int
) -> None:
    """Make `snapshot`, which covers the log up to `position`, the document's current snapshot.

    The previous snapshot stays current until every part is stored, so an interruption loses nothing.
    """
    this = documents.c.id == document
    current_position = select(documents.c.snapshot_position).where(this)
    parts = snapshot_parts.c

    def delete_unused_part(connection: Connection) -> bool:
        check_fence(connection, document, fence)
        keys = select(parts.position, parts.byte_offset).where(parts.document == document)
        key = connection.execute(keys.where(parts.position != current_position.scalar_subquery())).first()
        if key:
            connection.execute(delete(snapshot_parts).filter_by(document=document, **key._asdict()))
        return key is not None

    async def delete_unused_parts() -> None:
        while await database.run(delete_unused_part):
            pass

    def insert_part(connection: Connection, offset: int) -> None:
        check_fence(connection, document, fence)
        # An earlier call may have succeeded although it reported a failure.
        if connection.scalar(current_position) == position:
            return
        data = snapshot[offset : offset + PART_BYTES]
        row = {"document": document, "position": position, "byte_offset": offset, "data": data}
        connection.execute(insert(snapshot_parts), row)
        if offset + PART_BYTES >= len(snapshot):
            connection.execute(update(documents).where(this).values(snapshot_position=position))

    await delete_unused_parts()  # An interrupted call may have left some.
    for offset in range(0, len(snapshot), PART_BYTES):
        await database.run(insert_part, offset)
    database.record_write(len(snapshot))
    await delete_unused_parts()
