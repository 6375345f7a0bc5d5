"""A document keeps its last path when another file takes that path."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("documents", Column("last_location", Text))
