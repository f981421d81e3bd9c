"""Single reports, for the collections that keep them. They are stored without their ids or their revision.

A row lists answers in the order in which the questions first appeared, up to the last that it answers.
"""

import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, select

from deniable.collector.storage.catalog import Collection
from deniable.collector.storage.schema import has_table, rows_of
from deniable.collector.uploads import Report

_ROWS_A_BATCH = 2000
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def add_rows(connection: Connection, collection: Collection, period: str, reports: Sequence[Report]) -> None:
    names = list(collection.questions)
    # Sorted, so that the order inside a commit leaves no trace in the files either.
    texts = sorted(_write_row(report, names) for report in reports)
    rows = [{"random_key": secrets.token_hex(16), "answers": answers} for answers in texts]
    connection.execute(rows_of(collection.id, period).insert(), rows)


def _write_row(report: Report, names: Sequence[str]) -> str:
    cells = [report.answers.get(name) for name in names]
    while cells and cells[-1] is None:
        cells.pop()
    return _to_json(cells)


def read_rows(
    connection: Connection, collection: Collection, period: str, names: Sequence[str] | None = None
) -> Iterator[list[list[Any]]]:
    """Batches of rows, sorted by their answers. By default a row has the latest revision's questions."""
    table = rows_of(collection.id, period)
    if not has_table(connection, table):
        return
    stored = list(collection.questions)
    places = [stored.index(name) for name in names or collection.definition.questions]
    query = select(table.c.answers).order_by(table.c.answers).execution_options(yield_per=_ROWS_A_BATCH)
    with connection.scalars(query) as texts:
        for batch in texts.partitions():
            rows = json.loads(f"[{','.join(batch)}]")
            yield [[row[place] if place < len(row) else None for place in places] for row in rows]
