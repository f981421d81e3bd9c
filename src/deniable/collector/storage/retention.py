"""Deleting what has expired.

Data is first marked, in one short transaction, and then purged in steps that leave room for uploads.
The mark stays until the purge is complete, so any replica finishes what a crash interrupted.
"""

import time
from datetime import datetime
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, select, true, update

from deniable.collector.storage.catalog import list_collections, reload_collection
from deniable.collector.storage.database import Database
from deniable.collector.storage.schema import (
    candidates,
    collections,
    kept_rows,
    refusals,
    report_ids,
    tallies,
)
from deniable.collector.storage.tallies import count_reports

ROWS_A_STEP = 50_000
_PAUSE_SECONDS = 0.1  # the longest that SQLite sleeps between tries for a lock


def mark_for_purge(database: Database, connection: Connection, collection: int, **changes: object) -> None:
    database.lock_collection(connection, collection)
    marked = update(collections).where(collections.c.id == collection)
    connection.execute(marked.values(purges_due=collections.c.purges_due + 1, **changes))


def expire(database: Database, now: datetime) -> None:
    """Mark the periods that accept no more reports, and those whose rows are past their retention."""
    with database.reading() as connection:
        due = [each.id for each in list_collections(connection) if _find_expired(connection, each.id, now)]
    for collection in due:
        with database.writing() as connection:
            database.lock_collection(connection, collection)
            if changes := _find_expired(connection, collection, now):
                mark_for_purge(database, connection, collection, **changes)


def _find_expired(connection: Connection, key: int, now: datetime) -> dict[str, str]:
    # Only periods with reports are marked, so a clock that jumps ahead cannot shut those still to come.
    if (collection := reload_collection(connection, key)) is None:
        return {}
    parse, changes = collection.definition.parse_period, {}
    for label in count_reports(connection, collection, collection.ids_expired_through):
        if collection.closed or parse(label).has_expired(now):
            changes["ids_expired_through"] = label
    if collection.definition.keep_reports_days:
        for label in count_reports(connection, collection, collection.rows_expired_through):
            if not collection.keeps_rows(parse(label), now):
                changes["rows_expired_through"] = label
    return changes


def purge(database: Database) -> None:
    """Delete whatever is marked."""
    with database.reading() as connection:
        marked = connection.execute(select(collections).where(collections.c.purges_due > 0)).all()
    for row in marked:
        _delete_data(database, row)
    if marked:
        database.erase_remnants()
    for row in marked:
        unchanged = (collections.c.id == row.id) & (collections.c.purges_due == row.purges_due)
        with database.writing() as connection:
            if row.name is None:
                connection.execute(delete(collections).where(unchanged))
            else:
                connection.execute(update(collections).where(unchanged).values(purges_due=0))


def _delete_data(database: Database, row: Any) -> None:
    def through(period: Column[str], last: str) -> ColumnElement[bool]:
        return true() if row.name is None else period <= last

    expired_ids = (report_ids.c.collection == row.id) & through(report_ids.c.period, row.ids_expired_through)
    _delete_in_steps(database, report_ids.c.id, report_ids.c.collection == row.id, expired_ids)

    its_rows = kept_rows.c.collection == row.id
    expired = select(kept_rows.c.period).where(
        its_rows, through(kept_rows.c.period, row.rows_expired_through)
    )
    with database.reading() as connection:
        periods = connection.scalars(expired.distinct()).all()
    for period in periods:
        of_period = its_rows & (kept_rows.c.period == period)
        _delete_in_steps(database, kept_rows.c.random_key, of_period, of_period)

    if row.name is None:
        with database.writing() as connection:
            for table in (tallies, refusals, candidates):
                connection.execute(delete(table).where(table.c.collection == row.id))


def _delete_in_steps(
    database: Database, key: Column[str], walked: ColumnElement[bool], doomed: ColumnElement[bool]
) -> None:
    """Walk the primary key, so that no step reads more than `ROWS_A_STEP` rows."""
    start = ""
    while True:
        with database.writing() as connection:
            stop = connection.scalar(
                select(key).where(walked, key >= start).order_by(key).offset(ROWS_A_STEP).limit(1)
            )
            connection.execute(delete(key.table).where(doomed, key >= start, key < stop if stop else true()))
        if stop is None:
            return
        start = stop
        time.sleep(_PAUSE_SECONDS)
