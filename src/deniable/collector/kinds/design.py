"""A survey design. Its tally has one row, with a count for each label; skipped answers are the rest."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deniable.collector.errors import Refusal
from deniable.collector.formats import Format
from deniable.collector.kinds.base import Holdings, Kind, Tally, Window
from deniable.collector.kinds.result import Epsilon, QuestionResult, Share
from deniable.files.output import format_csv
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.collection.design import DesignQuestion
from deniable.survey import CheckedAnswers, Estimate, estimate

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

    def analyse(self, window: Window) -> QuestionResult:
        _, *labelled = window.tallies[0][0].tolist()
        counts: dict[tuple[str | None, ...], int] = {
            (label,): count for label, count in zip(self.channel.reports, labelled, strict=True)
        }
        counts[None,] = skipped = window.n - sum(labelled)
        result = QuestionResult(text=self.text, n=0, missing=skipped, privacy=Epsilon(self.channel.epsilon))
        if not any(labelled):
            return result
        answers = CheckedAnswers(self.text, counts)
        if (by := window.by) and by.kind.channel and any(None not in pair for pair in by.pairs):
            answers = CheckedAnswers(self.text, by.pairs, by={by.kind.text: by.kind.channel.reports})
        found = estimate(answers, design=self.channel)
        rows = tuple(map(_copy_row, found.estimates))
        return replace(
            result, n=found.n, estimates=rows, survey=found, warnings=found.warnings, notes=found.notes
        )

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


def _copy_row(row: Estimate) -> Share:
    share = row.share or 0.0
    return Share(
        value=row.value,
        group=row.group,
        share=share,
        std_error=row.std_error,
        ci_low=row.ci_low,
        ci_high=row.ci_high,
        p_value=math.nan,
        unbiased_share=share,
        unbiased_std_error=row.std_error,
        detected=row.ci_low > 0,
        same_as=None,
    )
