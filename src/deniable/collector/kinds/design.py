"""A survey design. Its tally has one row, with a count for each label; skipped answers are the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from deniable.collector.errors import Refusal
from deniable.collector.kinds.base import Format, Holdings, Kind, Tally
from deniable.files.output import format_csv
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.collection.definition import DesignQuestion

_ROWS_A_PIECE = 10_000


class DesignKind(Kind[DesignQuestion]):
    cohorts = 1
    formats = ("rows", "counts")
    limits = ("Skipping a question is visible.",)

    @property
    def channel(self) -> Channel:
        return self.question.channel

    @property
    def cells(self) -> int:
        return len(self.channel.reports)

    def sum_answers(self, answers: Sequence[str | None]) -> tuple[list[int], Tally]:
        seen = Counter(answers)
        return [0], np.array([[len(answers), *(seen[label] for label in self.channel.reports)]], np.int64)

    def export(self, form: Format, holdings: Holdings) -> Iterator[str]:
        """One question's rows say no more than its counts, so they need no kept reports."""
        name = self.question.name
        counts = list(zip(self.channel.reports, holdings.tally[0, 1:].tolist(), strict=True))
        if form == "counts":
            yield format_csv([(name, "count"), *counts])
        elif form == "rows":
            yield format_csv([[name]])
            for label, count in counts:
                for done in range(0, count, _ROWS_A_PIECE):
                    yield format_csv([[label]]) * min(count - done, _ROWS_A_PIECE)
        else:
            raise Refusal(f"{name} is a survey question, with rows or counts but no {form}")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.question.name,)

    def spread(self, answer: str | None) -> tuple[object, ...]:
        return (answer or "",)

    def describe(self) -> str:
        return "the true answer" if self.question.is_direct else f"a randomized answer ({self.channel.spec})"
