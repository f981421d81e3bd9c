"""How often each collection refused something, by reason."""

import threading
from collections import Counter

from sqlalchemy import Connection, select

from deniable.collector.errors import Unavailable
from deniable.collector.storage.catalog import exists
from deniable.collector.storage.database import Database
from deniable.collector.storage.schema import refusals


class RefusalCounter:
    """Counts in memory until `save`, so that a flood of bad requests costs the database nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: Counter[tuple[int, str]] = Counter()
        self._counting = threading.Lock()
        self._saving = threading.Lock()

    def add(self, collection: int, reason: str) -> None:
        with self._counting:
            self._unsaved[collection, reason] += 1

    def save(self) -> None:
        with self._saving:
            with self._counting:
                unsaved, self._unsaved = self._unsaved, Counter()
            try:
                if unsaved:
                    self._write(unsaved)
            except Unavailable:
                with self._counting:
                    self._unsaved.update(unsaved)
                raise

    def _write(self, unsaved: Counter[tuple[int, str]]) -> None:
        insert = self._database.insert(refusals)
        add = insert.on_conflict_do_update(
            index_elements=refusals.primary_key,
            set_={"count": refusals.c["count"] + insert.excluded["count"]},
        )
        with self._database.writing() as connection:
            for (collection, reason), count in sorted(unsaved.items()):
                self._database.lock_collection(connection, collection, shared=True)
                if exists(connection, collection):
                    connection.execute(add, {"collection": collection, "reason": reason, "count": count})


def read_refusals(connection: Connection, collection: int) -> dict[str, int]:
    query = select(refusals.c.reason, refusals.c["count"]).where(refusals.c.collection == collection)
    return dict(connection.execute(query.order_by(refusals.c.reason)).all())
