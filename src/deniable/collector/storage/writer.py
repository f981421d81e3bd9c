"""Group commit: uploads that arrive during one commit share the next, and each waits for its own."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from deniable.collector.errors import NotFound, Unavailable, answering_within
from deniable.collector.limits import GATHERING_SECONDS, GRACE_SECONDS, MAX_WAITING_BYTES
from deniable.collector.metrics import Metrics
from deniable.collector.storage.counting import Counter, Offer
from deniable.collector.storage.database import Database


class _Waiting(NamedTuple):
    offer: Offer | None  # None for a health check
    since: float
    committed: asyncio.Future[None]


class Writer:
    def __init__(self, database: Database, clock: Callable[[], datetime], metrics: Metrics) -> None:
        self._counter = Counter(database, clock)
        self._wait = database.wait
        self._metrics = metrics
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: list[_Waiting] = []
        self._waiting_bytes = 0
        self._committing = 0
        self._draining: asyncio.Task[None] | None = None
        self._failing_until = -math.inf
        metrics.commit_queue.set_function(lambda: len(self._waiting) + self._committing)

    async def write(self, offer: Offer | None, size: int) -> None:
        """Fill in the receipt, and return once it is true on disk."""
        if self._waiting_bytes + size > MAX_WAITING_BYTES:
            self._failing_until = time.monotonic() + self._wait
            raise Unavailable("too many uploads are waiting for the database; try again")
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(offer, time.monotonic(), committed))
        self._waiting_bytes += size
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await committed

    async def check_health(self) -> None:
        """Raise `Unavailable` if an upload has just failed, or if a trial write does."""
        if time.monotonic() < self._failing_until:
            raise Unavailable("uploads cannot be stored")
        await self.write(None, 0)

    def stop(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(GATHERING_SECONDS)
            group, self._waiting = self._waiting, []
            self._waiting_bytes = 0
            self._committing = len(group)
            # Apart, since a trial write that fails must not take uploads with it.
            for part in ([x for x in group if x.offer], [x for x in group if not x.offer]):
                if part:
                    await self._answer(part)
            self._committing = 0

    async def _answer(self, group: list[_Waiting]) -> None:
        """A commit that passes its deadline may yet succeed. The client's retry is then a duplicate."""
        offers = [waiting.offer for waiting in group if waiting.offer]
        try:
            async with answering_within(group[0].since + self._wait + GRACE_SECONDS - time.monotonic()):
                deleted = await asyncio.wrap_future(self._thread.submit(self._commit, offers))
        except Exception as failure:
            if offers:
                self._failing_until = time.monotonic() + self._wait
            for waiting in group:
                _settle(waiting, failure)
        else:
            if offers:
                self._failing_until = -math.inf
            for waiting in group:
                is_deleted = waiting.offer and waiting.offer.collection.id in deleted
                _settle(waiting, NotFound("the collection has been deleted") if is_deleted else None)

    def _commit(self, offers: list[Offer]) -> set[int]:
        if not offers:
            self._counter.probe()
            return set()
        with self._metrics.commit_seconds.time():
            deleted = self._counter.commit(offers)
        self._metrics.count_receipts([offer.receipt for offer in offers])
        return deleted


def _settle(waiting: _Waiting, failure: Exception | None) -> None:
    if waiting.committed.cancelled():
        return
    if failure is None:
        waiting.committed.set_result(None)
    else:
        waiting.committed.set_exception(failure)
