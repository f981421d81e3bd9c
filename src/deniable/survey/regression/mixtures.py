"""The likelihood of a row whose randomized predictors are hidden: a sum over their possible true values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats
from deniable.survey.regression.columns import Columns
from deniable.survey.regression.evidence import Evidence
from deniable.survey.regression.likelihoods import TINY, Likelihood, Rows, chain


@dataclass(frozen=True, eq=False)
class Normal:
    """An outcome that is linear in `columns`, with normal errors. The log of their SD comes last.

    The parameters are in multiples of `unit`, where steps and tolerances have their usual size.
    """

    columns: Columns
    outcome: Floats
    unit: float

    def __call__(self, point: Floats) -> Rows:
        sd = np.exp(point[-1].clip(-100, 100))
        errors = (self.outcome / self.unit - self.columns.times(point)) / sd

        def second() -> list[list[Floats]]:
            mixed = -2 * errors / sd
            return [[np.full_like(errors, -(sd**-2)), mixed], [mixed, -2 * errors**2]]

        values = -np.log(self.unit * sd * np.sqrt(2 * np.pi)) - errors**2 / 2
        return chain(
            values, [self.columns, Columns.of_ones(len(errors))], [errors / sd, errors**2 - 1], second
        )


@dataclass(frozen=True, eq=False)
class Membership:
    """The chance of one hidden state, by a multinomial logit with state 0 as the base."""

    columns: Columns
    state: int

    def __call__(self, point: Floats) -> Rows:
        x = self.columns.full
        logs = special.log_softmax(np.vstack([np.zeros(len(x)), point.reshape(-1, x.shape[1]) @ x.T]), axis=0)
        shares = dict(enumerate(np.exp(logs[1:]), start=1))

        def second() -> list[list[Floats]]:
            return [[a * (b - (i == j)) for j, b in shares.items()] for i, a in shares.items()]

        first = [(i == self.state) - share for i, share in shares.items()]
        return chain(logs[self.state], [self.columns] * len(shares), first, second)


@dataclass(frozen=True, eq=False)
class Report:
    """The chance of each row's report from one truth. Its parameter is the unknown rate, if any."""

    evidence: Evidence
    truth: int

    def __call__(self, point: Floats) -> Rows:
        chance, slopes = np.maximum(self.evidence.at(point.sum())[self.truth], TINY), self.evidence.slopes
        scores = np.empty((len(chance), 0)) if slopes is None else (slopes[self.truth] / chance)[:, None]
        return Rows(np.log(chance), lambda w: w @ scores, lambda w: -(scores.T * w) @ scores, lambda: scores)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A sum over hidden states of a product of likelihoods, each with its own slice of the parameters."""

    states: Sequence[Sequence[Likelihood]]
    slices: Sequence[slice]

    def __call__(self, point: Floats) -> Rows:
        states = [
            [part(point[place]) for part, place in zip(parts, self.slices, strict=True)]
            for parts in self.states
        ]
        joint = np.array([sum(part.values for part in parts) for parts in states])
        values = np.logaddexp.reduce(joint, axis=0)
        posteriors = np.exp(joint - values)

        def gradient(weights: Floats) -> Floats:
            by_state = [
                np.concatenate([part.gradient(weights * posterior) for part in parts])
                for parts, posterior in zip(states, posteriors, strict=True)
            ]
            return np.asarray(np.sum(by_state, axis=0))

        def score_state(state: int) -> Floats:
            return np.hstack([part.scores() for part in states[state]])

        def scores() -> Floats:
            total = np.zeros((len(values), len(point)))
            for state, posterior in enumerate(posteriors):
                total += posterior[:, None] * score_state(state)
            return total

        def hessian(weights: Floats) -> Floats:
            # Louis (1982): the mean Hessian given the state, plus the variance of the score over states.
            total, mean = np.zeros((len(point), len(point))), scores()
            for state, posterior in enumerate(posteriors):
                gap = score_state(state) - mean
                total += (gap.T * (weights * posterior)) @ gap
                for part, place in zip(states[state], self.slices, strict=True):
                    total[place, place] += part.hessian(weights * posterior)
            return total

        return Rows(values, gradient, hessian, scores)
