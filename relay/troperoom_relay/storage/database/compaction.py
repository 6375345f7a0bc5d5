"""Merges the log rows that a snapshot covers. Runs inside `Database.run`."""

from collections.abc import Collection

from pycrdt import merge_updates
from sqlalchemy import Connection, delete, select

from troperoom_relay.storage.database.documents import APPEND_ROWS, LogRow, check_fence, flush_fresh_rows
from troperoom_relay.storage.database.schema import updates
from troperoom_relay.storage.database.statements import execute_for_rows

# Rows are merged only within an interval of this length, so that history keeps its timestamps.
_MERGED_SECONDS = 60
# `merge_updates` holds the GIL, for a time that is quadratic in the number of updates.
_MAX_MERGED_ROWS = 128
_MAX_MERGED_ROW_BYTES = 1024


def merge_rows(
    connection: Connection, document: str, fence: int, after: int, last: int, boundaries: Collection[int]
) -> None:
    """Merge each sender's keystrokes in the positions above `after` and up to `last`.

    Nothing is merged across a row with a request key or a position in `boundaries`, so the log can still be
    replayed exactly up to any of them.
    """
    check_fence(connection, document, fence)
    groups: list[list[LogRow]] = []
    open_groups: dict[tuple[int, str], list[LogRow]] = {}
    flush_fresh_rows(connection)
    query = select(*(updates.c[field] for field in LogRow._fields)).order_by(updates.c.position)
    query = query.where(updates.c.document == document, updates.c.position.between(after + 1, last))
    for row in map(LogRow._make, connection.execute(query).all()):
        if row.request_key or len(row.data) > _MAX_MERGED_ROW_BYTES:
            open_groups.clear()
            continue
        key = int(row.at // _MERGED_SECONDS), row.sender
        if key not in open_groups or len(open_groups[key]) == _MAX_MERGED_ROWS:
            open_groups[key] = []
            groups.append(open_groups[key])
        open_groups[key].append(row)
        if row.position in boundaries:
            open_groups.clear()
    groups = [group for group in groups if len(group) > 1]
    positions = [row.position for group in groups for row in group]
    connection.execute(
        delete(updates).where(updates.c.document == document, updates.c.position.in_(positions))
    )
    merged = [group[-1]._replace(data=merge_updates(*(row.data for row in group))) for group in groups]
    execute_for_rows(connection, APPEND_ROWS, [(document, *row) for row in merged])
