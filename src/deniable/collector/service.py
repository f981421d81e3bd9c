"""One replica of the collector: what its routes and pages can ask for."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache

from sqlalchemy import update

from deniable.collector.aside import Aside
from deniable.collector.errors import Conflict, NotFound, Refusal, Unavailable
from deniable.collector.limits import CACHE_SECONDS, DEFAULT_RATE, HOUSEKEEPING_SECONDS
from deniable.collector.metrics import Metrics
from deniable.collector.rate_limit import RateLimiter
from deniable.collector.storage import catalog, retention
from deniable.collector.storage.catalog import Collection
from deniable.collector.storage.database import Database, open_database
from deniable.collector.storage.refusals import RefusalCounter
from deniable.collector.storage.schema import collections
from deniable.collector.storage.writer import Writer
from deniable.collector.tokens import AdminToken
from deniable.collector.uploads import Receipt, Upload, check_upload
from deniable.collector.wording import require_known_wording
from deniable.mechanisms.collection.definition import Definition
from deniable.mechanisms.collection.periods import utc_now


class Collector:
    def __init__(
        self,
        database: Database,
        token: str | None = None,
        rate: int = DEFAULT_RATE,
        clock: Callable[[], datetime] = utc_now,
        read_token: str | None = None,
    ) -> None:
        self.database, self.clock = database, clock
        self.token, self.limiter = AdminToken(database, token, read_token), RateLimiter(rate)
        self.metrics, self.refusals = Metrics(), RefusalCounter(database)
        self._writer = Writer(database, clock, self.metrics)
        self._recent: dict[str, tuple[Collection, float]] = {}
        self.aside = Aside(self._save_refusals)

    def __reduce__(self) -> tuple[Callable[[str, datetime], "Collector"], tuple[str, datetime]]:
        """In a worker, a collector is one on the same database, with the clock as it reads now."""
        return _reopen, (self.database.location, self.clock())

    def _save_refusals(self) -> None:
        with suppress(Unavailable):
            self.refusals.save()

    def find(self, name: str) -> Collection:
        with self.database.reading() as connection:
            return catalog.find_collection(connection, name)

    async def find_recent(self, name: str) -> Collection:
        """As it was a moment ago. The commit checks again that it is still there and open."""
        collection, until = self._recent.get(name, (None, 0.0))
        if collection is not None and time.monotonic() < until:
            return collection
        if collection is not None:  # the others go on with it while this request looks again
            self._recent[name] = collection, time.monotonic() + CACHE_SECONDS
        try:
            collection = await asyncio.to_thread(self.find, name)
        except NotFound:
            self._recent.pop(name, None)
            raise
        self._recent[name] = collection, time.monotonic() + CACHE_SECONDS
        return collection

    def recall(self, name: str) -> Collection | None:
        """Without asking the database."""
        return self._recent[name][0] if name in self._recent else None

    def create(self, definition: Definition) -> bool:
        """Whether it is new. A definition never changes, so another under its name is refused."""
        require_known_wording(definition)
        blank = {"ids_expired_through": "", "rows_expired_through": "", "purges_due": 0}
        insert = self.database.insert(collections).values(
            name=definition.name, definition=definition.to_json(), **blank
        )
        with self.database.writing() as connection:
            created = (
                connection.scalar(insert.on_conflict_do_nothing().returning(collections.c.id)) is not None
            )
            if catalog.find_collection(connection, definition.name).definition != definition:
                raise Conflict(
                    f"{definition.name} exists with another definition, which cannot change. Use a new name."
                )
        self._recent.pop(definition.name, None)
        return created

    def close(self, name: str) -> None:
        with self.database.writing() as connection:
            key = catalog.find_collection(connection, name).id
            self.database.lock_collection(connection, key)
            still_open = (collections.c.id == key) & collections.c.closed_on.is_(None)
            connection.execute(update(collections).where(still_open).values(closed_on=self.clock().date()))
        self._recent.pop(name, None)

    def delete(self, name: str) -> None:
        with self.database.writing() as connection:
            key = catalog.find_collection(connection, name).id
            retention.mark_for_purge(self.database, connection, key, name=None, definition="")
        self._recent.pop(name, None)
        with suppress(Unavailable):  # it stays marked, and housekeeping finishes the work
            retention.purge(self.database)

    async def accept(self, collection: Collection, upload: Upload) -> Receipt:
        """Returns once what the receipt says is on disk."""
        reports, receipt = check_upload(collection.definition, upload)
        if reports:
            await self._writer.write(collection.id, reports, receipt, upload.size)
        for rejected in receipt.rejected:
            self.count_refusal(collection, str(rejected["reason"]))
        return receipt

    def count_refusal(self, collection: Collection | None, cause: Refusal | str) -> None:
        reason = cause if isinstance(cause, str) else cause.reason
        self.metrics.refusals.labels(reason).inc()
        if collection is not None:
            self.refusals.add(collection.id, reason)

    def keep_house(self) -> None:
        self.refusals.save()
        retention.expire(self.database, self.clock())
        retention.purge(self.database)

    async def keep_house_for_ever(self) -> None:
        while True:
            with suppress(Unavailable):
                await asyncio.to_thread(self.keep_house)
            self.limiter.forget_idle()
            await asyncio.sleep(HOUSEKEEPING_SECONDS)

    def stop(self) -> None:
        self._writer.stop()
        self.aside.stop()
        self._save_refusals()
        self.database.engine.dispose()


_connect_once = cache(open_database)


def _reopen(location: str, now: datetime) -> Collector:
    return Collector(_connect_once(location), clock=lambda: now)
