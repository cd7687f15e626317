"""Traffic, credits, experiments and the names of intents."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _create(name: str, key: dict[str, Any], rest: dict[str, Any], *optional: sa.Column[Any]) -> None:
    op.create_table(
        name,
        *(sa.Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(sa.Column(column, kind, nullable=False) for column, kind in rest.items()),
        *optional,
        sqlite_with_rowid=False,
    )


def upgrade() -> None:
    source = {"day": sa.Integer, "model": sa.Text, "placement": sa.Text}
    _create("traffic", source | {"intent": sa.Integer}, {"answers": sa.BigInteger, "shown": sa.BigInteger})
    _create(
        "credits",
        {"user_id": _ID, "answer": sa.BigInteger, "item_id": sa.Text, "type": sa.Text},
        {
            "is_click": sa.Boolean,
            **source,
            "experiment": sa.Integer,
            "intent": sa.Integer,
            "received": sa.Double,
        },
    )
    op.create_index("ix_credits_day", "credits", ["day"])
    _create(
        "experiments",
        {"id": sa.Integer},
        {"control": sa.Text, "treatment": sa.Text, "share": sa.Double, "salt": sa.Text, "started": sa.Double},
        sa.Column("ended", sa.Double),
    )
    _create(
        "exposures",
        {"experiment": sa.Integer, "user_id": _ID},
        {"arm": sa.Integer, "answers": sa.BigInteger, "received": sa.Double},
    )
    _create("intent_names", {"id": sa.BigInteger}, {"name": sa.Text, "intent": sa.Integer, "tags": sa.JSON})
