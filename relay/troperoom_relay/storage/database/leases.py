"""Which cluster node owns each document. A node owns its documents for as long as it renews its lease.

These queries run only on PostgreSQL, and use only its clock.
"""

from sqlalchemy import Connection, delete, extract, func, insert, select, update

from troperoom_relay.storage.database.schema import documents, nodes

LEASE_SECONDS = 5
_NOW = extract("epoch", func.clock_timestamp())


class RoomOwnedByOtherNodeError(Exception):
    def __init__(self, node: str) -> None:
        self.node = node


def renew_lease(connection: Connection, node: str) -> dict[str, int]:
    """Extend the lease of `node`, and return the fencing number of each document that it still owns."""
    connection.execute(delete(nodes).where(nodes.c.id == node))
    connection.execute(insert(nodes).values(id=node, expires=_NOW + LEASE_SECONDS))
    query = select(documents.c.id, documents.c.fence).where(documents.c.node == node)
    return {row.id: row.fence for row in connection.execute(query)}


def acquire_document(connection: Connection, document: str, node: str) -> None:
    """Make `node` the owner of `document`, or raise RoomOwnedByOtherNodeError."""
    is_document = documents.c.id == document
    owner = connection.scalar(select(documents.c.node).where(is_document).with_for_update())
    if owner != node and connection.scalar(select(nodes.c.expires > _NOW).where(nodes.c.id == owner)):
        raise RoomOwnedByOtherNodeError(str(owner))
    connection.execute(update(documents).where(is_document).values(node=node))


def release_document(connection: Connection, document: str, node: str) -> None:
    connection.execute(
        update(documents).where(documents.c.id == document, documents.c.node == node).values(node=None)
    )


def remove_node(connection: Connection, node: str) -> None:
    """Delete the lease of `node`, and any lease that expired over an hour ago."""
    connection.execute(delete(nodes).where((nodes.c.id == node) | (nodes.c.expires < _NOW - 3600)))
