"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    ordered = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "collections",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", ordered, unique=True),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("closed_on", sa.Date),
        sa.Column("ids_expired_through", ordered, nullable=False),
        sa.Column("rows_expired_through", ordered, nullable=False),
        sa.Column("purges_due", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "report_ids",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("id", ordered, primary_key=True),
        sa.Column("period", ordered, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "kept_rows",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("period", ordered, primary_key=True),
        sa.Column("random_key", ordered, primary_key=True),
        sa.Column("answers", ordered, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tallies",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("period", ordered, primary_key=True),
        sa.Column("question", ordered, primary_key=True),
        sa.Column("shard", sa.Integer, primary_key=True),
        sa.Column("cohort", sa.Integer, primary_key=True),
        sa.Column("reports", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "refusals",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("reason", sa.Text, primary_key=True),
        sa.Column("count", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "candidates",
        sa.Column("collection", sa.Integer, primary_key=True),
        sa.Column("question", sa.Text, primary_key=True),
        sa.Column("listed", sa.Text, nullable=False),
    )
    op.create_table(
        "admin_sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("last_day", sa.Date, nullable=False),
    )
    op.create_table("admin_tokens", sa.Column("sha256", sa.Text, primary_key=True))
