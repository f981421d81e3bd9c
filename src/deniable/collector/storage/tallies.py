"""Counts by period, in the shape that each question's kind gives them."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, func, select, text

from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Tally
from deniable.collector.storage.catalog import Collection
from deniable.collector.storage.schema import tallies
from deniable.mechanisms.collection.definition import Question

_STORED = np.dtype("<i8")

_OF_QUESTION = select(tallies.c.cohort, tallies.c.reports, tallies.c.counts).where(
    *(tallies.c[key] == bindparam(key) for key in ("collection", "period", "question"))
)
_OF_COHORTS = _OF_QUESTION.where(
    tallies.c.shard == bindparam("shard"), tallies.c.cohort.in_(bindparam("cohorts", expanding=True))
)
_REPLACE = text(
    "INSERT INTO tallies (collection, period, question, shard, cohort, reports, counts) "
    "VALUES (:collection, :period, :question, :shard, :cohort, :reports, :counts) "
    "ON CONFLICT (collection, period, question, shard, cohort) "
    "DO UPDATE SET reports = excluded.reports, counts = excluded.counts"
)
_COHORTS_A_QUERY = 10_000  # SQLite takes 32,766 parameters


def add_to_tally(
    connection: Connection, collection: int, period: str, shard: int, question: Question, answers: list[Any]
) -> None:
    """The caller has claimed the shard, so nothing else writes between this read and this write."""
    cohorts, added = kind_of(question).sum_answers(answers)
    rows = dict(zip(cohorts, added.astype(_STORED), strict=True))
    key = {"collection": collection, "period": period, "question": question.name, "shard": shard}
    for start in range(0, len(cohorts), _COHORTS_A_QUERY):
        wanted = {**key, "cohorts": cohorts[start : start + _COHORTS_A_QUERY]}
        for cohort, reports, counts in connection.execute(_OF_COHORTS, wanted).all():
            _add_stored(rows[cohort], reports, counts)
    changed = [
        {**key, "cohort": cohort, "reports": int(row[0]), "counts": row[1:].tobytes()}
        for cohort, row in rows.items()
    ]
    connection.execute(_REPLACE, changed)


def read_tally(connection: Connection, collection: int, period: str, question: Question) -> Tally:
    tally = kind_of(question).empty_tally()
    key = {"collection": collection, "period": period, "question": question.name}
    for cohort, reports, counts in connection.execute(_OF_QUESTION, key):
        _add_stored(tally[cohort], reports, counts)
    return tally


def _add_stored(row: Tally, reports: int, counts: bytes) -> None:
    row[0] += reports
    row[1:] += np.frombuffer(counts, _STORED)


def count_reports(connection: Connection, collection: Collection, after: str = "") -> dict[str, int]:
    """The number of reports in each period that has any, oldest first."""
    query = (
        select(tallies.c.period, func.sum(tallies.c.reports))
        .where(tallies.c.collection == collection.id, tallies.c.period > after)
        .where(tallies.c.question == min(collection.definition.questions))
        .group_by(tallies.c.period)
        .order_by(tallies.c.period)
    )
    return {period: int(reports) for period, reports in connection.execute(query)}
