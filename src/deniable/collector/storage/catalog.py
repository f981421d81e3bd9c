"""The stored collections, and what each accepts and keeps at a given moment."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, bindparam, select

from deniable.collector.errors import NotFound
from deniable.collector.storage.schema import collections
from deniable.mechanisms.collection.definition import Definition
from deniable.mechanisms.collection.fields import read_name
from deniable.mechanisms.collection.periods import Period
from deniable.mechanisms.errors import InputError

_BY_ID = select(collections).where(collections.c.id == bindparam("id"), collections.c.name.is_not(None))


@dataclass(frozen=True)
class Collection:
    id: int
    definition: Definition
    closed_on: date | None
    ids_expired_through: str
    rows_expired_through: str

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def closed(self) -> bool:
        return self.closed_on is not None

    def refusal(self, period: Period, now: datetime) -> str | None:
        """Why a report for this period is not taken, if it is not."""
        if self.closed:
            return "closed"
        if period.has_expired(now) or period.label <= self.ids_expired_through:
            return "expired_period"
        return "future_period" if period.is_early(now) else None

    def keeps_rows(self, period: Period, now: datetime) -> bool:
        """Retention runs from the period's end. A one-off collection's ends with the day that it closes."""
        if not self.definition.keep_reports_days or period.label <= self.rows_expired_through:
            return False
        end = period.end
        if end is None and self.closed_on is not None:
            end = datetime.combine(self.closed_on + timedelta(days=1), time(), UTC)
        return end is None or now < end + timedelta(days=self.definition.keep_reports_days)


def find_collection(connection: Connection, name: str) -> Collection:
    try:
        read_name(name, "the name")
    except InputError:
        raise NotFound("there is no collection with that name") from None
    row = connection.execute(select(collections).where(collections.c.name == name)).first()
    if row is None:
        raise NotFound(f"there is no collection called {name}")
    return _from_row(row)


def reload_collection(connection: Connection, collection: int) -> Collection | None:
    """None if it has been deleted."""
    row = connection.execute(_BY_ID, {"id": collection}).first()
    return None if row is None else _from_row(row)


def list_collections(connection: Connection) -> list[Collection]:
    living = select(collections).where(collections.c.name.is_not(None)).order_by(collections.c.name)
    return [_from_row(row) for row in connection.execute(living)]


def _from_row(row: Any) -> Collection:
    definition = _parse_definition(row.definition)
    return Collection(row.id, definition, row.closed_on, row.ids_expired_through, row.rows_expired_through)


@lru_cache(256)
def _parse_definition(text: str) -> Definition:
    return Definition.from_mapping(json.loads(text))
