"""Bucket questions. The tally has a row for each cohort, with a count for each bucket."""

from collections.abc import Iterator, Sequence

from deniable.collector.errors import Refusal
from deniable.collector.kinds.base import Format, Holdings, Kind, Tally, count_cells
from deniable.files.output import format_csv
from deniable.mechanisms.collection.buckets import BucketQuestion

Answer = tuple[int, int]  # the cohort and the bucket


class BucketKind(Kind[BucketQuestion]):
    formats = ("counts",)
    reports_one_cell = True

    @property
    def cohorts(self) -> int:
        return self.question.params.m

    @property
    def cells(self) -> int:
        return self.question.params.g

    def sum_answers(self, answers: Sequence[Answer]) -> tuple[list[int], Tally]:
        cohorts, buckets = zip(*answers, strict=True)
        return count_cells(cohorts, buckets, self.cells)

    @property
    def takes_candidates(self) -> bool:
        return self.question.labels is None

    def export(self, form: Format, holdings: Holdings) -> Iterator[str]:
        if form != "counts":
            raise Refusal(f"{self.question.name} is a bucket question, with counts but no {form}")
        header = ["cohort", "reports", *(f"bucket_{bucket}" for bucket in range(self.cells))]
        yield format_csv([header, *([cohort, *row] for cohort, row in enumerate(holdings.tally.tolist()))])

    @property
    def columns(self) -> tuple[str, ...]:
        return self.question.name, f"{self.question.name}_cohort"

    def spread(self, answer: Answer | None) -> tuple[object, ...]:
        return answer[::-1] if answer else ("", "")

    def describe(self) -> str:
        sent = f"one of {self.cells} buckets, randomized"
        return f"{sent}, and one of {self.cohorts} cohorts" if self.cohorts > 1 else sent

    @property
    def limits(self) -> tuple[str, ...]:
        if self.question.once:
            return ()
        return (
            "Someone who links a device's reports can see whether and when its bucket changed, and so that "
            "two of its values fall in different buckets.",
        )
