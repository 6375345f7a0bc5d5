"""Store snapshots in parts, and drop the old ones, which lack deleted text. The log rebuilds them."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("UPDATE documents SET snapshot = NULL, snapshot_position = 0")
    op.drop_column("documents", "snapshot")
    op.create_table(
        "snapshot_parts",
        Column("document", Text, ForeignKey("documents.id"), primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("byte_offset", BigInteger, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
