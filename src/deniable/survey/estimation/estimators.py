"""The figures of one part of a sample, for each family of design."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats
from deniable.survey.data.responses import Responses, is_numeric, list_truths
from deniable.survey.data.sampling import Sampling
from deniable.survey.designs.families import Design, Scrambled, TwoAnswers, TwoGroup
from deniable.survey.designs.scores import score_channel, score_two_answers, unscramble
from deniable.survey.estimation.means import Figure, combine, divide, estimate_mean

MEAN = "mean"  # the name of a numeric question's one figure
_ZERO_ONE = np.array([0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Estimator:
    design: Design
    responses: Responses
    sampling: Sampling

    @cached_property
    def values(self) -> tuple[str, ...]:
        """What there is a figure for."""
        if is_numeric(self.design):
            return (MEAN,)
        truths = list_truths(self.design)
        return ("yes",) if truths == NO_YES else truths

    @cached_property
    def score_table(self) -> Floats | None:
        """Values by groups by reports, for the designs in which a report's score can be looked up."""
        design = self.design
        if isinstance(design, Channel):
            return score_channel(design)[-len(self.values) :, None]
        if isinstance(design, TwoAnswers):
            return score_two_answers(design)[None, None]
        if isinstance(design, TwoGroup) and not design.nuisance:
            return np.array(
                [[score_channel(Channel.yes_no(design.spec, g.a, g.b))[1] for g in design.groups]]
            )
        return None

    def answered(self, members: Codes, is_direct: bool = False) -> Codes:
        responses = self.responses
        return members.compress(
            ~np.isnan(responses.reports[members]) & (responses.is_direct[members] == is_direct)
        )

    def estimate(self, rows: Codes) -> dict[str, Figure]:
        """From rows of randomized answers: each of `values`, then a two-group design's other figures."""
        design, reports = self.design, self.responses.reports[rows]
        if isinstance(design, Scrambled):
            return {MEAN: estimate_mean(self.sampling, rows, *unscramble(reports, design))}
        if self.score_table is None:
            assert isinstance(design, TwoGroup)
            return self._solve_two_groups(design, rows)
        figures, places = {}, (self.responses.groups[rows], reports.astype(np.int64))
        for value, table in zip(self.values, self.score_table, strict=True):
            scores = table[places]
            figures[value] = estimate_mean(self.sampling, rows, scores, scores * (scores - 1), table.ravel())
        return figures

    def estimate_directly(self, rows: Codes) -> dict[str, Figure]:
        answers, quiet = self.responses.reports[rows], np.zeros(len(rows))
        if is_numeric(self.design):
            return {MEAN: estimate_mean(self.sampling, rows, answers, quiet)}
        truths = list_truths(self.design)
        return {
            value: estimate_mean(
                self.sampling, rows, 1.0 * (answers == truths.index(value)), quiet, _ZERO_ONE
            )
            for value in self.values
        }

    def _solve_two_groups(self, design: TwoGroup, rows: Codes) -> dict[str, Figure]:
        if self.sampling.is_finite:
            raise InputError(f"{design.spec} splits the sample at random, so --population does not apply")
        means = []
        for group in (0, 1):
            members = rows[self.responses.groups[rows] == group]
            if not len(members):
                raise InputError(
                    f"{design.spec} needs answers from both groups, but group {group + 1} has none"
                )
            reports, possible = self.responses.reports[members], None if design.numeric else _ZERO_ONE
            means.append(estimate_mean(self.sampling, members, reports, np.zeros(len(members)), possible))
        (slope1, load1), (slope2, load2) = design.loadings
        determinant = slope1 * load2 - slope2 * load1

        def solve(of_share: int, of_other: int, constant: int = 0) -> Figure:
            first = (of_share * load2 - of_other * slope2) / determinant
            second = (of_other * slope1 - of_share * load1) / determinant
            offset: Fraction = first * design.groups[0].a + second * design.groups[1].a
            return combine(means, [first, second], constant - offset)

        figures = {self.values[0]: (share := solve(1, 0))}
        for quantity in design.quantities:
            figure = solve(*quantity.weights, quantity.constant)
            figures[quantity.key] = divide(figure, share) if quantity.per_carrier else figure
        return figures
