"""RAPPOR. Its tally has a row for each cohort, with a count for each bit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deniable import rappor
from deniable.bulk.candidate_map import CandidateMap, hash_candidates
from deniable.bulk.counts import Counts
from deniable.collector.errors import Refusal
from deniable.collector.formats import Format
from deniable.collector.kinds.base import Holdings, Kind, Tally, Window
from deniable.collector.kinds.result import QuestionResult, Share, describe_no_value
from deniable.files.rappor.counts import format_counts
from deniable.files.rappor.maps import format_map
from deniable.files.rappor.params import format_params
from deniable.files.rappor.reports_csv import HEADER
from deniable.mechanisms.collection.rappor import RapporQuestion
from deniable.rappor.discovery.api import map_found_values
from deniable.rappor.epsilons import Epsilons
from deniable.report.formats import count_of
from deniable.report.result import Caveat

Answer = tuple[int, str]  # the cohort and the bits, bit k − 1 first

_MOST_SEARCHED = 4  # tallies, since a search takes seconds
_NOTABLE_NO_VALUE = 0.05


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

    def map_candidates(self, listed: Sequence[str]) -> CandidateMap:
        if not self.takes_candidates:
            return super().map_candidates(listed)
        return hash_candidates(listed, self.question.params)

    def find_candidates(self, tallies: Sequence[Tally]) -> CandidateMap | None:
        if self.question.params.hash != "tree" or not tallies:
            return None
        places = np.unique(np.linspace(0, len(tallies) - 1, _MOST_SEARCHED).round().astype(int))
        return map_found_values(self.question.params, [tallies[place] for place in places])

    def analyse(self, window: Window) -> QuestionResult:
        params, tally = self.question.params, window.tallies[0]
        result = QuestionResult(text=self.text, n=window.n, privacy=Epsilons.of(params))
        if not window.n:
            return result
        if window.candidates is not None or not self.takes_candidates:
            result = _adopt(result, rappor.decode(params, tally, map=window.candidates))
        elif params.hash == "tree":
            result = _adopt(result, rappor.discover(params, tally))
        else:
            found = rappor.decode(params, tally, candidates=[""])
            result = replace(
                result,
                no_value_share=found.no_value_share,
                no_value_std_error=found.no_value_std_error,
                absence="Give a list of candidates to see their shares.",
            )
        return result if params.is_yes_no else self._explain_no_value(result)

    def _explain_no_value(self, result: QuestionResult) -> QuestionResult:
        share, error = result.no_value_share or 0, result.no_value_std_error or 0
        note = f'The share of reports that say "no value" is {describe_no_value(share, error)}.'
        if not self.question.can_run_out or share - 2 * error < _NOTABLE_NO_VALUE:
            return replace(result, notes=(note, *result.notes))
        caution = Caveat(
            "values-capped",
            f"{note} That may hide a trend: a client that has already reported "
            f"{count_of(self.question.max_values, 'value')} says so for any new one, so newly popular values "
            "read too low.",
        )
        return replace(result, warnings=(*result.warnings, caution))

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


def _adopt(result: QuestionResult, found: rappor.Decoded) -> QuestionResult:
    shared = {key: value for key, value in vars(found).items() if key in vars(result)}
    return replace(result, **shared | {"estimates": tuple(Share(**vars(row)) for row in found.estimates)})
