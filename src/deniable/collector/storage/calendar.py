"""The day by which data expires. It follows the clock only once many readings in a row agree."""

from datetime import UTC, date, datetime, time

from sqlalchemy import Connection, select

from deniable.collector.limits import CONFIRMING_READINGS
from deniable.collector.storage.database import Database
from deniable.collector.storage.schema import calendar

_CONFIRMED = select(calendar.c.confirmed)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def read_confirmed_time(connection: Connection) -> datetime | None:
    """A moment that has surely passed, or None before the first reading."""
    day = connection.scalar(_CONFIRMED)
    return None if day is None else start_of(day)


def record_reading(database: Database, today: date) -> datetime | None:
    """Returns the newly confirmed time, when this reading completes a run of them."""
    with database.writing() as connection:
        database.lock_setup(connection)
        row = connection.execute(select(calendar)).first()
        if row is None:
            connection.execute(calendar.insert().values(confirmed=today, earliest=today, readings=1))
            return None
        earliest = min(row.earliest, today) if row.readings else today
        if row.readings + 1 < CONFIRMING_READINGS:
            connection.execute(calendar.update().values(earliest=earliest, readings=row.readings + 1))
            return None
        connection.execute(calendar.update().values(confirmed=earliest, readings=0))
        return start_of(earliest)
