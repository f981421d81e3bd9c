"""RAPPOR. Its tally has a row for each cohort, with a count for each bit."""

from collections.abc import Iterator, Sequence

import numpy as np

from deniable.bulk.candidate_map import hash_candidates
from deniable.bulk.counts import Counts
from deniable.collector.errors import Refusal
from deniable.collector.kinds.base import Format, Holdings, Kind, Tally
from deniable.files.rappor.counts import format_counts
from deniable.files.rappor.maps import format_map
from deniable.files.rappor.params import format_params
from deniable.files.rappor.reports_csv import HEADER
from deniable.mechanisms.collection.definition import RapporQuestion
from deniable.report.formats import count_of

Answer = tuple[int, str]  # the cohort and the bits, bit k − 1 first


class RapporKind(Kind[RapporQuestion]):
    formats = ("counts", "params", "map")

    @property
    def cohorts(self) -> int:
        return self.question.params.m

    @property
    def cells(self) -> int:
        return self.question.params.k

    def sum_answers(self, answers: Sequence[Answer]) -> tuple[list[int], Tally]:
        by_cohort: dict[int, list[str]] = {}
        for cohort, bits in answers:
            by_cohort.setdefault(cohort, []).append(bits)
        sizes = np.array([len(group) for group in by_cohort.values()], np.int64)
        digits = np.frombuffer("".join(map("".join, by_cohort.values())).encode(), np.uint8) & 1
        ones = np.add.reduceat(digits.reshape(-1, self.cells), sizes.cumsum() - sizes, dtype=np.int64)
        return list(by_cohort), np.column_stack([sizes, ones[:, ::-1]])

    @property
    def takes_candidates(self) -> bool:
        return not (self.question.params.is_basic or self.question.params.is_yes_no)

    def export(self, form: Format, holdings: Holdings) -> Iterator[str]:
        params = self.question.params
        if form == "counts":
            yield format_counts(Counts(holdings.tally))
        elif form == "params":
            yield format_params(params)
        elif form == "map":
            if self.takes_candidates and not holdings.candidates:
                raise Refusal(f"{self.question.name} has no candidates yet")
            yield format_map(hash_candidates(params.values or holdings.candidates or (), params))
        else:
            yield HEADER.decode()
            for batch in holdings.answers:
                yield "".join(f",{cohort},,,{bits}\n" for cohort, bits in batch)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.question.name, f"{self.question.name}_cohort"

    def spread(self, answer: Answer) -> tuple[object, ...]:
        cohort, bits = answer
        return bits, cohort

    def describe(self) -> str:
        sent = count_of(self.cells, "noisy bit")
        if self.cohorts > 1:
            sent += f" and one of {self.cohorts} cohorts"
        if self.question.once:
            return sent
        return f"{sent}, for at most {count_of(self.question.max_values, 'value')}"

    @property
    def limits(self) -> tuple[str, ...]:
        if self.question.once:
            return ()
        return ("Someone who links a device's reports can see whether and when a value changed.",)
