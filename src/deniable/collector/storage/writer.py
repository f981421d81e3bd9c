"""Group commit: uploads that arrive during one commit share the next, and each waits for its own."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, text

from deniable.collector.errors import NotFound, Unavailable
from deniable.collector.limits import GATHERING_SECONDS, MAX_WAITING_BYTES
from deniable.collector.metrics import Metrics
from deniable.collector.storage.catalog import Collection, reload_collection
from deniable.collector.storage.database import Database
from deniable.collector.storage.rows import add_rows
from deniable.collector.storage.tallies import add_to_tally
from deniable.collector.uploads import Receipt, Report


@dataclass(slots=True)
class _Waiting:
    collection: int
    reports: list[Report]
    receipt: Receipt
    committed: asyncio.Future[None]


class Writer:
    def __init__(self, database: Database, clock: Callable[[], datetime], metrics: Metrics) -> None:
        self._database, self._clock, self._metrics = database, clock, metrics
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: list[_Waiting] = []
        self._waiting_bytes = 0
        self._draining: asyncio.Task[None] | None = None
        # The primary key decides which copy of an id counts, also between replicas.
        self._insert_ids = text(
            "INSERT INTO report_ids (collection, id, period) "
            f"SELECT :collection, key, value FROM {database.each_pair}(:periods) WHERE true "
            "ON CONFLICT DO NOTHING RETURNING id"
        )

    async def write(self, collection: int, reports: list[Report], receipt: Receipt, size: int) -> None:
        """Fill in the receipt, and return once it is true on disk."""
        if self._waiting_bytes + size > MAX_WAITING_BYTES:
            raise Unavailable("too many uploads are waiting for the database; try again")
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(collection, reports, receipt, committed))
        self._waiting_bytes += size
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await committed

    def stop(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(GATHERING_SECONDS)
            group, self._waiting, self._waiting_bytes = self._waiting, [], 0
            failure, deleted = None, set()
            try:
                deleted = await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, group)
            except Exception as error:
                failure = error
            for upload in group:
                if upload.committed.cancelled():
                    continue
                if failure is not None:
                    upload.committed.set_exception(failure)
                elif upload.collection in deleted:
                    upload.committed.set_exception(NotFound("the collection has been deleted"))
                else:
                    upload.committed.set_result(None)

    def _commit(self, group: Sequence[_Waiting]) -> set[int]:
        """Store ids, counts and rows in one transaction. Returns the collections found deleted."""
        by_collection, deleted = defaultdict(list), set()
        for upload in group:
            by_collection[upload.collection].append(upload)
        with self._metrics.commit_seconds.time(), self._database.writing() as connection:
            shard = self._database.claim_shard(connection)
            for key in sorted(by_collection):
                self._database.lock_collection(connection, key, shared=True)
                if (collection := reload_collection(connection, key)) is None:
                    deleted.add(key)
                else:
                    self._store(connection, collection, shard, by_collection[key])
        self._metrics.count_receipts([upload.receipt for upload in group])
        return deleted

    def _store(
        self, connection: Connection, collection: Collection, shard: int, uploads: list[_Waiting]
    ) -> None:
        now, definition = self._clock(), collection.definition
        labels = {report.period for upload in uploads for report in upload.reports}
        periods = {label: definition.parse_period(label) for label in labels}
        refusals = {label: collection.refusal(period, now) for label, period in periods.items()}

        first_copies: dict[str, tuple[Report, Receipt]] = {}
        for upload in uploads:
            for report in upload.reports:
                if reason := refusals[report.period]:
                    upload.receipt.reject(report.id, reason)
                else:
                    upload.receipt.duplicates += 1  # until the database says that it is new
                    first_copies.setdefault(report.id.lower(), (report, upload.receipt))
        if not first_copies:
            return

        # In one order everywhere, so that two replicas with the same ids cannot deadlock.
        offered = json.dumps({key: first_copies[key][0].period for key in sorted(first_copies)})
        fresh = defaultdict(list)
        for key in connection.scalars(
            self._insert_ids, {"collection": collection.id, "periods": offered}
        ).all():
            report, receipt = first_copies[key]
            receipt.duplicates -= 1
            receipt.accepted += 1
            fresh[report.period].append(report)

        for label, reports in fresh.items():
            for place, question in enumerate(definition.questions.values()):
                answers = [report.answers[place] for report in reports]
                add_to_tally(connection, collection.id, label, shard, question, answers)
            if collection.keeps_rows(periods[label], now):
                add_rows(connection, collection.id, label, reports)
