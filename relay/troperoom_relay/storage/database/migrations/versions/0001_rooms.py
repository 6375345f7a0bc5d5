"""Documents, their logs and records, relay-wide entries, and leases."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "documents",
        Column("id", Text, primary_key=True),
        Column("location", Text, nullable=False, unique=True),
        Column("epoch", Text, nullable=False),
        Column("fence", BigInteger, nullable=False),
        Column("node", Text, index=True),
        Column("snapshot", LargeBinary),
        Column("snapshot_position", BigInteger, nullable=False),
    )
    op.create_table("nodes", Column("id", Text, primary_key=True), Column("expires", Double, nullable=False))
    op.create_table(
        "updates",
        Column("document", Text, ForeignKey("documents.id"), primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("sender", Text, nullable=False),
        Column("request_key", Text),
        Column("at", Double, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "records",
        Column("document", Text, ForeignKey("documents.id"), primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_index("records_by_key", "records", ["kind", "key"])
    op.create_table(
        "entries",
        Column("kind", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("owner", Text),
        Column("value", Text, nullable=False),
    )
    op.create_index("entries_by_owner", "entries", ["kind", "owner"])
