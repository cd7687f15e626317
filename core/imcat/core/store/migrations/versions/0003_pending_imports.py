"""Imports that are revealed at once, and an index by time that they can fill in the order of users."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("pending_from", "pending_to", "import_stamp"):
        op.add_column("state", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("users", sa.Column("import_from", sa.BigInteger))
    op.drop_index("ix_interactions_moment")
    was_recent = sa.text("coalesce(time, received) > received - 2678400")
    op.create_index(
        "ix_interactions_recent",
        "interactions",
        [sa.text("coalesce(round(time / 3600) * 3600, received)")],
        sqlite_where=was_recent,
        postgresql_where=was_recent,
    )
