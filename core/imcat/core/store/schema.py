"""Today's tables. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    func,
    literal_column,
    select,
    text,
)

# A catalogue revision is the store's revision followed by this many random bits. So it rises, and yet a
# copied or restored database does not repeat it.
RANDOM_BITS = 24

# Ids sort by their bytes, whatever PostgreSQL's locale.
Id = Text().with_variant(Text(collation="C"), "postgresql")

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
    Column("erasures", BigInteger, nullable=False, server_default="0"),
    # A digest of the files that the catalogue was last imported from.
    Column("item_files", Text),
    # The revisions of an import that has not been revealed, or 0 and 0.
    Column("pending_from", BigInteger, nullable=False, server_default="0"),
    Column("pending_to", BigInteger, nullable=False, server_default="0"),
    # Drawn afresh by each import, since it could not redraw all its users' stamps at once.
    Column("import_stamp", BigInteger, nullable=False, server_default="0"),
    # How many interactions were ever stored.
    Column("accepted", BigInteger, nullable=False, server_default="0"),
    # Random, and drawn afresh by a restore, after which nothing that was read before holds.
    Column("epoch", BigInteger, nullable=False, server_default="0"),
    # Part of what signs users' tokens.
    Column("secret", Text, nullable=False, server_default=""),
)

# `stamp` is drawn afresh whenever the user's history changes. Unlike a counter it does not
# repeat in a copied or restored database, so it is safe in the key of a shared cache.
users = Table(
    "users",
    metadata,
    Column("id", Id, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
    # `pending_from` of the import that brought them, until they post an interaction.
    Column("import_from", BigInteger),
    sqlite_with_rowid=False,
)

# A deleted item keeps its row, so that no interaction, import or model brings it back.
# `tags_revision` is that of its creation, deletion or latest change of tags.
items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True),
    Column("title", Text),
    Column("tags", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("hidden", Boolean, nullable=False, server_default=false()),
    Column("deleted", Boolean, nullable=False, server_default=false()),
    Column("tags_revision", BigInteger, nullable=False, server_default="0", index=True),
)

_has_id = text("id IS NOT NULL")

# Clustered by user, so that a history is one range read.
interactions = Table(
    "interactions",
    metadata,
    Column("user_id", Id, primary_key=True),
    Column("identity", BigInteger, primary_key=True),
    Column("item_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("value", Double),
    Column("time", Double),
    Column("id", Text),
    Column("request", Text),
    Column("received", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Index("ix_interactions_id", "id", unique=True, sqlite_where=_has_id, postgresql_where=_has_id),
    sqlite_with_rowid=False,
)

moment = func.coalesce(interactions.c.time, interactions.c.received)

# An import comes sorted by user, and an index of exact times would have it write a page for every row. So the
# index holds only what was under 31 days old on arrival, and to the nearest hour.
rough_moment = func.coalesce(literal_column("round(time / 3600) * 3600", Double), interactions.c.received)
was_recent = moment > interactions.c.received - literal_column("2678400")
interactions.append_constraint(
    Index("ix_interactions_recent", rough_moment, sqlite_where=was_recent, postgresql_where=was_recent)
)

_pending_from, _pending_to = (select(end).scalar_subquery() for end in state.c["pending_from", "pending_to"])
is_pending = interactions.c.revision.between(_pending_from, _pending_to)
is_pending_user = users.c.import_from.is_not_distinct_from(_pending_from)

# Digests of erased users' ids, and of some of their interactions.
erasures = Table(
    "erasures",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False),
    sqlite_with_rowid=False,
)

# The latest trainings. See `imcat.core.store.trainings.Run`.
trainings = Table(
    "trainings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("cause", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("finished", Double),
    Column("revision", BigInteger),
    Column("accepted", BigInteger),
    Column("progress", JSON),
    Column("verdict", JSON),
    Column("model", Text),
    Column("reason", Text),
)

# An answer is counted in its row of no intent, and each of its items in the row of its own.
traffic = Table(
    "traffic",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("model", Text, primary_key=True),
    Column("placement", Text, primary_key=True),
    Column("intent", Integer, primary_key=True, autoincrement=False),
    Column("answers", BigInteger, nullable=False),
    Column("shown", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Interactions that came with an answer's `request`. See `imcat.core.tickets.Credit`.
credits = Table(
    "credits",
    metadata,
    Column("user_id", Id, primary_key=True),
    Column("answer", BigInteger, primary_key=True),
    Column("item_id", Text, primary_key=True),
    Column("type", Text, primary_key=True),
    Column("is_click", Boolean, nullable=False),
    Column("day", Integer, nullable=False, index=True),
    Column("model", Text, nullable=False),
    Column("placement", Text, nullable=False),
    Column("experiment", Integer, nullable=False),
    Column("intent", Integer, nullable=False),
    Column("received", Double, nullable=False),
    sqlite_with_rowid=False,
)

# See `imcat.core.experiments.Experiment`.
experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("control", Text, nullable=False),
    Column("treatment", Text, nullable=False),
    Column("share", Double, nullable=False),
    Column("salt", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("ended", Double),
    sqlite_with_rowid=False,
)

# How many answers each user has had in an experiment.
exposures = Table(
    "exposures",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("user_id", Id, primary_key=True),
    Column("arm", Integer, nullable=False),
    Column("answers", BigInteger, nullable=False),
    Column("received", Double, nullable=False),
    sqlite_with_rowid=False,
)

# See `imcat.core.store.reader.IntentName`.
intent_names = Table(
    "intent_names",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("intent", Integer, nullable=False),
    Column("tags", JSON, nullable=False),
    sqlite_with_rowid=False,
)
