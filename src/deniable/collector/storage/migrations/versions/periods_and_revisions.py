"""Tables by collection and period; revisions, invitations and drafts."""

from itertools import groupby
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ORDERED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
BLOCK_CELLS = 1024


def upgrade() -> None:
    connection = op.get_bind()
    _create_shared_tables()
    op.execute("INSERT INTO revisions SELECT id, 0, definition FROM collections WHERE name IS NOT NULL")
    living = "SELECT id, ids_expired_through, rows_expired_through FROM collections WHERE name IS NOT NULL"
    for collection, ids_expired, rows_expired in connection.exec_driver_sql(living).all():
        _move_tallies(connection, collection)
        _move_ids(connection, collection, ids_expired)
        _move_rows(connection, collection, rows_expired)
    for table in ("tallies", "report_ids", "kept_rows"):
        op.drop_table(table)
    _trim_collections(connection)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


def _value(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _create_shared_tables() -> None:
    op.create_table(
        "revisions",
        _key("collection", sa.Integer),
        _key("revision", sa.Integer),
        _value("definition", sa.Text),
    )
    op.create_table(
        "invitations", _key("collection", sa.Integer), _key("digest", ORDERED), sqlite_with_rowid=False
    )
    op.create_table("drafts", _key("id", sa.Text), _value("fields", sa.Text))
    op.create_table(
        "calendar", _value("confirmed", sa.Date), _value("earliest", sa.Date), _value("readings", sa.Integer)
    )
    op.create_table("health", sa.Column("filler", sa.LargeBinary))
    op.drop_table("admin_sessions")  # nothing says which token opened them
    op.create_table(
        "admin_sessions", _key("digest", sa.Text), _value("last_day", sa.Date), _value("issuer", sa.Text)
    )


def _move_tallies(connection: sa.Connection, collection: int) -> None:
    """Sum the shards, join cohorts into blocks, and count each period's reports and installs."""
    table = op.create_table(
        f"tallies_{collection}",
        _key("question", ORDERED),
        _key("period", ORDERED),
        *(_key(name, sa.Integer) for name in ("revision", "shard", "cohort")),
        _value("reports", sa.BigInteger),
        _value("counts", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    of_period = sa.text(
        "SELECT question, cohort, reports, counts FROM tallies "
        "WHERE collection = :collection AND period = :period ORDER BY question"
    )
    for period in _list_periods(connection, "tallies", collection):
        stored = connection.execute(of_period, {"collection": collection, "period": period}).all()
        tallies = {
            question: _sum_cohorts(list(rows)) for question, rows in groupby(stored, lambda row: row[0])
        }
        # Each report had every question, and came from another install.
        tallies[""] = tallies["(installs)"] = tallies[min(tallies)][:, :1].sum(axis=0, keepdims=True)
        blocks = []
        for question, tally in tallies.items():
            size = max(1, BLOCK_CELLS // tally.shape[1])
            for cohort in range(0, len(tally), size):
                block = tally[cohort : cohort + size].astype("<i8")
                if reports := int(block[:, 0].sum()):
                    blocks.append((question, period, 0, 0, cohort, reports, block.tobytes()))
        op.bulk_insert(table, [dict(zip(table.c.keys(), block, strict=True)) for block in blocks])


def _sum_cohorts(rows: list[Any]) -> Any:
    tally = np.zeros((1 + max(row.cohort for row in rows), 1 + len(rows[0].counts) // 8), np.int64)
    for row in rows:
        tally[row.cohort, 0] += row.reports
        tally[row.cohort, 1:] += np.frombuffer(row.counts, "<i8")
    return tally


def _move_ids(connection: sa.Connection, collection: int, expired: str) -> None:
    as_bytes = "decode(id, 'hex')"
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.dbapi_connection
        driver.create_function("from_hex", 1, bytes.fromhex)
        as_bytes = "from_hex(id)"
    for period in _list_periods(connection, "report_ids", collection, expired):
        table = _create_for_period("ids", collection, period, _key("id", sa.LargeBinary))
        _copy(connection, "report_ids", as_bytes, table, collection, period)


def _move_rows(connection: sa.Connection, collection: int, expired: str) -> None:
    for period in _list_periods(connection, "kept_rows", collection, expired):
        columns = _key("random_key", ORDERED), _value("answers", ORDERED)
        table = _create_for_period("rows", collection, period, *columns)
        _copy(connection, "kept_rows", "random_key, answers", table, collection, period)


def _list_periods(connection: sa.Connection, table: str, collection: int, after: str = "") -> list[str]:
    query = sa.text(f"SELECT DISTINCT period FROM {table} WHERE collection = :collection AND period > :after")
    return list(connection.scalars(query, {"collection": collection, "after": after}))


def _create_for_period(kind: str, collection: int, period: str, *columns: sa.Column[Any]) -> str:
    name = f"{kind}_{collection}_{period}".lower().replace("-", "_")
    op.create_table(name, *columns, sqlite_with_rowid=False)
    return name


def _copy(
    connection: sa.Connection, source: str, columns: str, target: str, collection: int, period: str
) -> None:
    query = f"SELECT {columns} FROM {source} WHERE collection = :collection AND period = :period"
    connection.execute(sa.text(f"INSERT INTO {target} {query}"), {"collection": collection, "period": period})


def _trim_collections(connection: sa.Connection) -> None:
    """SQLite makes the table anew, and must remember the highest id that it ever gave."""
    counters = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
    remembered = connection.execute(counters.select()).all() if connection.dialect.name == "sqlite" else []
    with op.batch_alter_table("collections", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.drop_column("definition")
        table.drop_column("purges_due")
    if remembered:
        connection.execute(counters.delete())
        connection.execute(counters.insert(), [row._asdict() for row in remembered])
