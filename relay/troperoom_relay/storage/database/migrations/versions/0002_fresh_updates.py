"""The log's newest rows, without an index."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "fresh_updates",
        Column("document", Text, nullable=False),
        Column("position", BigInteger, nullable=False),
        Column("sender", Text, nullable=False),
        Column("request_key", Text),
        Column("at", Double, nullable=False),
        Column("data", LargeBinary, nullable=False),
        if_not_exists=True,  # Some databases at 0001 have it.
    )
