"""A record of trainings, a count of interactions to retrain by, an epoch and a secret for tokens."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("accepted", "epoch"):
        op.add_column("state", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("state", sa.Column("secret", sa.Text, nullable=False, server_default=""))
    fill = "UPDATE state SET accepted = (SELECT count(*) FROM interactions), epoch = :epoch, secret = :secret"
    op.execute(sa.text(fill).bindparams(epoch=secrets.randbits(63), secret=secrets.token_hex(32)))
    op.create_table(
        "trainings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("finished", sa.Double),
        sa.Column("revision", sa.BigInteger),
        sa.Column("accepted", sa.BigInteger),
        sa.Column("progress", sa.JSON),
        sa.Column("verdict", sa.JSON),
        sa.Column("model", sa.Text),
        sa.Column("reason", sa.Text),
    )
