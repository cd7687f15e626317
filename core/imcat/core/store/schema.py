"""Today's tables. A change here needs a migration; a test compares the two."""

from sqlalchemy import JSON, BigInteger, Column, Double, Index, Integer, MetaData, Table, Text, text

metadata = MetaData()

# One row. `revision` rises with every change, in commit order, and is a model's watermark.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("catalogue_revision", BigInteger, nullable=False),
    Column("rating_scale", Double),
    Column("liked_from", Double),
)

# `stamp` is drawn afresh whenever the user's history changes. Unlike a counter it does not
# repeat in a copied or restored database, so it is safe in the key of a shared cache.
users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

items = Table(
    "items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text),
    Column("tags", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)

# Clustered by user, so that a history is one range read.
interactions = Table(
    "interactions",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("identity", BigInteger, primary_key=True),
    Column("item_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("value", Double),
    Column("time", Double),
    Column("id", Text),
    Column("request", Text),
    Column("received", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Index("ix_interactions_id", "id", unique=True, sqlite_where=text("id IS NOT NULL")),
    sqlite_with_rowid=False,
)
