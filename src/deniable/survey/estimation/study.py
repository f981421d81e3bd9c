"""One question's answers with their sample design, and the statistics of any part of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats
from deniable.survey.data.combinations import number_combinations
from deniable.survey.data.counts import Factor
from deniable.survey.data.responses import Responses, split_rows
from deniable.survey.data.sampling import Sampling
from deniable.survey.designs.base import Design
from deniable.survey.estimation.equality import compare_statistics, compare_tallies
from deniable.survey.estimation.statistic import Statistic, combine, divide, estimate_mean

CAREFUL, UNCORRECTED = "careful", "uncorrected"
_SURE = 0.999


@dataclass(frozen=True)
class Finding:
    """What some rows show: a statistic for each of the design's values, and others by name and label."""

    rows: Codes
    statistics: Sequence[Statistic]
    others: Sequence[tuple[str, str, Statistic]] = ()


@dataclass(frozen=True, eq=False)
class Study:
    responses: Responses
    sampling: Sampling
    factors: Sequence[Factor] = ()

    def tally(self) -> "Study":
        """The same, with a row for each kind of person. Millions of rows are then a few."""
        responses, sampling = self.responses, self.sampling
        if responses.design.is_numeric:
            return self
        columns: list[Any] = [sampling.strata, sampling.clusters, sampling.weights > 0]
        columns += [factor.codes for factor in self.factors]
        for each in filter(None, (responses, responses.anchor)):
            reports = np.fmax(each.reports, -1, out=np.empty(len(each.reports), np.int16), casting="unsafe")
            columns += [each.arm_codes, each.kinds, each.groups, reports]
        cells, examples = number_combinations(columns, len(responses.reports))
        factors = [replace(factor, codes=factor.codes[examples]) for factor in self.factors]
        return Study(responses.take(examples), sampling.tally(cells, examples), factors)

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        responses = self.responses
        is_solved = np.array([bool(design.solutions) for design in responses.designs])[responses.kinds]
        return replace(responses, reports=np.where(is_solved, np.nan, responses.reports)).score()

    @cached_property
    def df(self) -> int:
        return self.sampling.take(~self.responses.is_blank & (self.sampling.weights > 0)).df

    def count(self, rows: Codes) -> int:
        return int(self.sampling.people[rows].sum())

    def list_designs(self, rows: Codes, responses: Responses | None = None) -> list[Design]:
        responses = responses or self.responses
        return [responses.designs[kind] for kind in np.flatnonzero(np.bincount(responses.kinds[rows]))]

    def estimate(self, rows: Codes, members: Codes | None = None) -> Finding:
        """From rows of answers. Given the `members` that they stand for, a finite population counts."""
        designs = self.list_designs(rows)
        if any(design.solutions for design in designs):
            return self._solve_two_groups(designs, rows)
        is_anchored = self.responses.anchor is not None and any(design.takes_anchor for design in designs)
        sampled = 0.0
        if self.sampling.is_finite and members is not None and not is_anchored:
            sampled = float(self.sampling.weight_sums[rows].sum() / self.sampling.weight_sums[members].sum())
        statistics = [
            estimate_mean(
                self.sampling, rows, scores[rows], _list_scores(designs, value), noise[rows], sampled
            )
            for value, (scores, noise) in enumerate(zip(*self._scores, strict=True))
        ]
        return self._correct_for_care(designs, statistics[0]) if is_anchored else Finding(rows, statistics)

    def _solve_two_groups(self, designs: Sequence[Design], rows: Codes) -> Finding:
        design, *others = designs
        if others:
            raise InputError(f"{design.spec} and {others[0].spec} cannot be pooled. Give each its own arm.")
        halves = split_rows(rows, self.responses.groups[rows])
        if len(halves) < 2:
            raise InputError(
                f"{design.spec} needs answers from both groups, but group {2 - halves[0][0]} has none"
            )
        possible = None if design.is_numeric else np.array([0.0, 1.0])
        means = [
            estimate_mean(self.sampling, own, self.responses.reports[own], possible) for _, own in halves
        ]
        main, *rest = (combine(means, x.factors, x.constant) for x in design.solutions)
        found = [
            (x.name, x.label, divide(statistic, main) if x.per_carrier else statistic)
            for x, statistic in zip(design.solutions[1:], rest, strict=True)
        ]
        return Finding(rows, [main], found)

    def _correct_for_care(self, designs: Sequence[Design], share: Statistic) -> Finding:
        """Random answers pull the estimate towards 1/2, and the anchor's from 0 towards 1/2."""
        anchor = self.responses.anchor
        assert anchor is not None
        if not all(design.takes_anchor for design in designs):
            raise InputError(
                f"the anchor applies to only some designs, so name their column with {argument('arm')}"
            )
        if not len(rows := share.rows[~anchor.is_blank[share.rows]]):
            raise InputError("there are no answers to the anchor question")

        def estimate_care(own: Codes) -> Statistic:
            possible = _list_scores(self.list_designs(own, anchor), 0)
            return combine(
                [estimate_mean(self.sampling, own, anchor.take(own).score()[0][0], possible)], [-2], 1
            )

        halves = split_rows(rows, self.responses.groups[rows])
        for group, own in halves if len(halves) > 1 else ():
            if estimate_care(own).interval(_SURE)[1] < 0:
                raise InputError(
                    f"the anchor's answers in group {group + 1} contradict its rate. One rate is taken to be "
                    "reversed in group 2, as the design's is. Else give one for each group, as in "
                    f"{argument('anchor_rate', '1/5,1/5')}."
                )
        care = estimate_care(rows)
        corrected = combine([divide(combine([share], [1], -0.5), care)], [1], 0.5)
        others = [(CAREFUL, "answer with care", care), (UNCORRECTED, "yes, uncorrected", share)]
        return Finding(share.rows, [corrected], others)

    def compare(self, findings: Sequence[Finding]) -> tuple[float, int, float]:
        """Whether parts of the sample have the same truth: the test's statistic, df and p-value."""
        rows = np.concatenate([finding.rows for finding in findings])
        designs, sampling = self.list_designs(rows), self.sampling
        values = len(designs[0].values)
        if not (sampling.is_complex or sampling.is_finite or any(finding.others for finding in findings)):
            outcomes = None
            if values == 1 and is_binary(designs):  # mirrored designs too, whose reports mean the opposite
                outcomes = self._scores[0][0] > 0.5
            elif len(designs) == 1 and len(designs[0].reports) == values:
                outcomes = self.responses.reports
            if outcomes is not None:
                tallies = [
                    np.bincount(outcomes[x.rows].astype(int), sampling.people[x.rows], max(values, 2))
                    for x in findings
                ]
                return compare_tallies(np.array(tallies, float))
        return compare_statistics(
            [x.statistics[: max(values - 1, 1)] for x in findings], sampling.take(rows).df
        )

    def average_scores(self, rows: Codes) -> Floats | None:
        """What a no and a yes score on average, where those are the only reports."""
        if any(x.score_table is None or x.score_table.shape[::2] != (1, 2) for x in self.list_designs(rows)):
            return None
        scores = [
            replace(self.responses.take(rows), reports=np.full(len(rows), report)).score()[0][0]
            for report in (0, 1)
        ]
        return np.asarray(np.average(scores, axis=1, weights=self.sampling.weight_sums[rows]))


def _list_scores(designs: Sequence[Design], value: int) -> Floats | None:
    """Every score that can occur, unless the reports are numbers."""
    if designs[0].is_numeric:
        return None
    return np.concatenate(
        [x.score_table[value].ravel() for x in designs if x.score_table is not None] or [[]]
    )


def is_binary(designs: Sequence[Design]) -> bool:
    """Whether only two scores can occur, so that their count is binomial."""
    scores = _list_scores(designs, 0)
    return scores is not None and len(set(scores.round(9).tolist())) == 2
