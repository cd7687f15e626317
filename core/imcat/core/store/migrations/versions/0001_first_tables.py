"""Interactions, users, the catalogue and the store's state."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    state = op.create_table(
        "state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("catalogue_revision", sa.BigInteger, nullable=False),
        sa.Column("rating_scale", sa.Double),
        sa.Column("liked_from", sa.Double),
    )
    op.bulk_insert(state, [{"id": 1, "revision": 0, "catalogue_revision": 0}])
    op.create_table(
        "users",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "items",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("title", sa.Text),
        sa.Column("tags", sa.JSON, nullable=False),
        sa.Column("attributes", sa.JSON, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "interactions",
        sa.Column("user_id", _ID, primary_key=True),
        sa.Column("identity", sa.BigInteger, primary_key=True),
        sa.Column("item_id", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("time", sa.Double),
        sa.Column("id", sa.Text),
        sa.Column("request", sa.Text),
        sa.Column("received", sa.Double, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    has_id = sa.text("id IS NOT NULL")
    op.create_index(
        "ix_interactions_id",
        "interactions",
        ["id"],
        unique=True,
        sqlite_where=has_id,
        postgresql_where=has_id,
    )
