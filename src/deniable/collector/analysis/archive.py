"""What one collection holds, for the analyst."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import select

from deniable.bulk.candidate_map import require_room
from deniable.collector.errors import NotFound, Refusal
from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Tally
from deniable.collector.service import Collector
from deniable.collector.storage.catalog import Collection, list_collections, reload_collection
from deniable.collector.storage.refusals import read_refusals
from deniable.collector.storage.rows import read_rows
from deniable.collector.storage.schema import candidates
from deniable.collector.storage.tallies import count_reports, read_tally
from deniable.files.rappor.maps import MAX_CANDIDATES
from deniable.mechanisms.collection.definition import Definition, Question
from deniable.mechanisms.rappor.hashing import encode_value


@dataclass(frozen=True)
class Archive:
    collector: Collector
    collection: Collection

    @classmethod
    def open(cls, collector: Collector, name: str) -> "Archive":
        return cls(collector, collector.find(name))

    @property
    def definition(self) -> Definition:
        return self.collection.definition

    @cached_property
    def periods(self) -> dict[str, int]:
        """The number of reports in each period that has any, oldest first."""
        with self.collector.database.reading() as connection:
            return count_reports(connection, self.collection)

    def choose_period(self, label: str | None) -> str:
        """By default the latest that has begun: a client with a fast clock must not decide it."""
        if label:
            return self.definition.parse_period(label).label
        current = self.definition.period_at(self.collector.clock()).label
        return max((period for period in self.periods if period <= current), default=current)

    def choose_question(self, name: str | None) -> Question:
        questions = self.definition.questions
        if not name and len(questions) == 1:
            return next(iter(questions.values()))
        if not name or name not in questions:
            raise (NotFound if name else Refusal)(f"name one of the questions: {', '.join(questions)}")
        return questions[name]

    def read_tally(self, period: str, question: Question) -> Tally:
        with self.collector.database.reading() as connection:
            return read_tally(connection, self.collection.id, period, question)

    def has_rows(self, period: str) -> bool:
        return self.collection.keeps_rows(self.definition.parse_period(period), self.collector.clock())

    def read_rows(self, period: str) -> Iterator[list[list[Any]]]:
        if not self.has_rows(period):
            cause = (
                "are past their retention"
                if self.definition.keep_reports_days
                else "are not kept (keep_reports_days = 0)"
            )
            raise Refusal(f"this needs single reports, and those of {self.definition.name} {cause}")
        with self.collector.database.reading() as connection:
            yield from read_rows(connection, self.collection, period)

    def read_answers(self, period: str, question: Question) -> Iterator[list[Any]]:
        place = list(self.definition.questions).index(question.name)
        for batch in self.read_rows(period):
            yield [row[place] for row in batch]

    def read_refusals(self) -> dict[str, int]:
        self.collector.refusals.save()
        with self.collector.database.reading() as connection:
            return read_refusals(connection, self.collection.id)

    def read_candidates(self, question: Question) -> list[str] | None:
        query = select(candidates.c.listed).filter_by(collection=self.collection.id, question=question.name)
        with self.collector.database.reading() as connection:
            return json.loads(connection.scalar(query) or "null") or None

    def write_candidates(self, question: Question, listed: Sequence[object]) -> None:
        """An empty list removes them."""
        if not (kind := kind_of(question)).takes_candidates:
            raise Refusal(f"{question.name} lists its own answers, so it takes no candidates")
        require_room(len(listed), kind.question.params)
        if len(listed) > MAX_CANDIDATES or any(encode_value(value) is None for value in listed):
            raise Refusal(f"give at most {MAX_CANDIDATES:,} candidates, each of them text under 64 KiB")
        database, text = self.collector.database, json.dumps(list(listed))
        insert = database.insert(candidates).values(
            collection=self.collection.id, question=question.name, listed=text
        )
        with database.writing() as connection:
            database.lock_collection(connection, self.collection.id, shared=True)
            if reload_collection(connection, self.collection.id):
                connection.execute(
                    insert.on_conflict_do_update(index_elements=candidates.primary_key, set_={"listed": text})
                )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.definition.name,
            "period": self.definition.period,
            "closed": self.collection.closed,
            "fingerprint": self.definition.fingerprint,
            "reports": sum(self.periods.values()),
            "periods": self.periods,
            "refusals": self.read_refusals(),
        }


def list_archives(collector: Collector) -> list[Archive]:
    with collector.database.reading() as connection:
        return [Archive(collector, collection) for collection in list_collections(connection)]
