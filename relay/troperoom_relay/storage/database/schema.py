"""The tables. A change here needs a migration in migrations/versions."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, LargeBinary, MetaData, Table, Text

metadata = MetaData()

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    # Where its file is: an absolute path or a Drive id. It is "detached:ID" once another file has that path.
    Column("location", Text, nullable=False, unique=True),
    # The path that a detached document had. NULL if it is attached, or the host has discarded it.
    Column("last_location", Text),
    Column("epoch", Text, nullable=False),
    # Incremented by each relay that opens the room. Writes under an older number are rejected.
    Column("fence", BigInteger, nullable=False),
    # In a cluster, the node that owns the room, until that node's lease expires.
    Column("node", Text, index=True),
    # The log position of the current snapshot, or 0 if there is none.
    Column("snapshot_position", BigInteger, nullable=False),
)

# A snapshot is stored in parts. Parts at any position but `documents.snapshot_position` are unused.
snapshot_parts = Table(
    "snapshot_parts",
    metadata,
    Column("document", Text, ForeignKey("documents.id"), primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("byte_offset", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", Double, nullable=False),
)

# Each row is a Yjs update as its sender made it, so it holds the ids that the sender inserted and deleted.
updates = Table(
    "updates",
    metadata,
    Column("document", Text, ForeignKey("documents.id"), primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("sender", Text, nullable=False),
    Column("request_key", Text),
    Column("at", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# The newest rows of `updates`, under SQLite. With an index, a commit would write a page for each room.
fresh_updates = Table(
    "fresh_updates", metadata, *(Column(c.name, c.type, nullable=c.nullable) for c in updates.columns)
)

# A document's other state, as JSON: access settings, members, the last save, and extensions' records.
records = Table(
    "records",
    metadata,
    Column("document", Text, ForeignKey("documents.id"), primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index("records_by_key", "kind", "key"),
)

# Values that belong to no document, as JSON: preferences, agents, sign-ins.
entries = Table(
    "entries",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("owner", Text),
    Column("value", Text, nullable=False),
    Index("entries_by_owner", "kind", "owner"),
)
