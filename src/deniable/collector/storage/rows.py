"""Single reports, for the collections that keep them. They are stored without their ids."""

import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, insert, select

from deniable.collector.storage.catalog import Collection
from deniable.collector.storage.schema import kept_rows
from deniable.collector.uploads import Report

_ROWS_A_BATCH = 2000
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def add_rows(connection: Connection, collection: int, period: str, reports: Sequence[Report]) -> None:
    # Sorted, so that the order inside a commit leaves no trace in the files either.
    texts = sorted(_to_json(report.answers) for report in reports)
    place = {"collection": collection, "period": period}
    rows = [{**place, "random_key": secrets.token_hex(16), "answers": answers} for answers in texts]
    connection.execute(insert(kept_rows), rows)


def read_rows(connection: Connection, collection: Collection, period: str) -> Iterator[list[list[Any]]]:
    """Batches of rows, sorted by their answers. A row has an answer for each question, in written order."""
    query = (
        select(kept_rows.c.answers)
        .where(kept_rows.c.collection == collection.id, kept_rows.c.period == period)
        .order_by(kept_rows.c.answers)
        .execution_options(yield_per=_ROWS_A_BATCH)
    )
    with connection.scalars(query) as texts:
        for batch in texts.partitions():
            yield json.loads(f"[{','.join(batch)}]")
