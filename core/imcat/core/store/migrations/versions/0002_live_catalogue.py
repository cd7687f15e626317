"""Hidden and deleted items, erasures, and finding interactions by time."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("hidden", "deleted"):
        op.add_column("items", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("items", sa.Column("tags_revision", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE items SET tags_revision = revision << 24, revision = revision << 24")
    op.execute("UPDATE state SET catalogue_revision = catalogue_revision << 24")
    op.create_index("ix_items_tags_revision", "items", ["tags_revision"])
    op.add_column("state", sa.Column("erasures", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("state", sa.Column("item_files", sa.Text))
    op.create_table(
        "erasures",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_interactions_moment", "interactions", [sa.text("coalesce(time, received)")])
