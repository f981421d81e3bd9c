"""The tables, as the latest migration leaves them. None holds an address, a time or a sequence of reports."""

from sqlalchemy import BigInteger, Column, Date, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
# Compared byte by byte, which is fast and gives the same order in both databases.
BYTE_ORDERED = Text().with_variant(Text(collation="C"), "postgresql")

collections = Table(
    "collections",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", BYTE_ORDERED, unique=True),  # null once deleted, until its data is purged
    Column("definition", Text, nullable=False),
    Column("closed_on", Date),
    # The last period whose ids, or rows, are gone or going. No clock can reopen it.
    Column("ids_expired_through", BYTE_ORDERED, nullable=False),
    Column("rows_expired_through", BYTE_ORDERED, nullable=False),
    Column("purges_due", Integer, nullable=False),
    sqlite_autoincrement=True,  # a deleted collection's id is never given to another
)

# Without a rowid, SQLite keeps these in the order of their random keys, not of their arrival.
report_ids = Table(
    "report_ids",
    metadata,
    Column("collection", Integer, primary_key=True),
    Column("id", BYTE_ORDERED, primary_key=True),
    Column("period", BYTE_ORDERED, nullable=False),
    sqlite_with_rowid=False,
)

kept_rows = Table(
    "kept_rows",
    metadata,
    Column("collection", Integer, primary_key=True),
    Column("period", BYTE_ORDERED, primary_key=True),
    Column("random_key", BYTE_ORDERED, primary_key=True),  # unrelated to the report's id
    Column("answers", BYTE_ORDERED, nullable=False),
    sqlite_with_rowid=False,
)

# Writers that run at the same time add to different shards, and readers sum them.
tallies = Table(
    "tallies",
    metadata,
    Column("collection", Integer, primary_key=True),
    Column("period", BYTE_ORDERED, primary_key=True),
    Column("question", BYTE_ORDERED, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("cohort", Integer, primary_key=True),
    Column("reports", BigInteger, nullable=False),
    Column("counts", LargeBinary, nullable=False),  # little-endian 64-bit integers: one a bit, or one a label
    sqlite_with_rowid=False,
)

refusals = Table(
    "refusals",
    metadata,
    Column("collection", Integer, primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

candidates = Table(
    "candidates",
    metadata,
    Column("collection", Integer, primary_key=True),
    Column("question", Text, primary_key=True),
    Column("listed", Text, nullable=False),
)

admin_sessions = Table(
    "admin_sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("last_day", Date, nullable=False),
)

admin_tokens = Table("admin_tokens", metadata, Column("sha256", Text, primary_key=True))
