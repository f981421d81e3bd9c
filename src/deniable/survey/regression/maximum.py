"""Finds the highest point of a likelihood that need not be concave, and whether it is a finite one.

Nothing here is random, so the same data give the same answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from deniable.stats.arrays import Floats
from deniable.survey.regression.likelihoods import Likelihood
from deniable.survey.regression.newton import EDGE, Evaluation, Optimum, make_definite, make_positive, newton
from deniable.survey.regression.penalty import LogisticPart

_BETTER = 1e-6  # a gain that marks another maximum, and not rounding
_HOPELESS = 100  # a start this far below the best log-likelihood is not tried
_SHARP = 0.1  # standard errors below this, in log-odds per standard deviation, leave no room for a rival
_LEAST_LEVERAGE = 0.01  # outlying rows with less than this in all cannot hold a fit in the wrong place
_CERTAIN = 8  # log-odds past which a row is fitted as all but certain


@dataclass(frozen=True, eq=False)
class Problem:
    """A weighted log-likelihood to maximize, with or without the penalty."""

    likelihood: Likelihood
    weights: Floats
    start: Floats
    logits: Sequence[LogisticPart]  # the parameters that can run off to infinity
    rates: Sequence[int] = ()  # the parameters that lie between 0 and 1
    penalty: float = 0.0  # how many times Jeffreys' penalty is added

    @property
    def is_penalized(self) -> bool:
        return self.penalty > 0

    @property
    def is_one_logit(self) -> bool:
        """Whether the coefficients of one trait are all that is fitted."""
        return len(self.logits) == 1 and self.logits[0].columns.width == len(self.start)

    def __call__(self, point: Floats) -> Evaluation:
        rows = self.likelihood(point)
        value, gradient = float(self.weights @ rows.values), rows.gradient(self.weights)
        penalties = [(part.place, part.penalize(point)) for part in self.logits if self.is_penalized]
        for place, penalty in penalties:
            value += self.penalty * penalty.value
            gradient[place] += self.penalty * penalty.gradient

        def information() -> Floats:
            total = -rows.hessian(self.weights)
            for place, penalty in penalties:
                total[place, place] += self.penalty * penalty.information()
            return total

        return Evaluation(value, gradient, information)

    def climb(self, start: Floats, held: Floats | None = None) -> Optimum:
        """The maximum that lies uphill from `start`."""
        near = newton(self, start, self.rates, held, tolerance=1e-3 if self.is_penalized else 1e-9)
        if not self.is_penalized or not np.isfinite(near.information).all():
            return near
        # The penalty's curvature is approximate, so Newton's method would be slow to finish.
        return newton(self, near.point, self.rates, held, make_definite(near.information))

    def list_rates_on_edge(self, point: Floats) -> list[int]:
        return [i for i in self.rates if not EDGE < point[i] < 1 - EDGE]


def maximize(problem: Problem, start: Floats) -> Optimum:
    best = problem.climb(start)
    if np.isfinite(best.information).all() and not is_sharp(best):
        for other in _list_other_starts(problem, best):
            if problem(other).value > best.value - _HOPELESS:
                rival = problem.climb(other)
                if rival.value > best.value + (_BETTER if best.converged else -_BETTER):
                    best = rival
    return replace(best, information=problem(best.point).information())


def is_sharp(optimum: Optimum) -> bool:
    return optimum.converged and bool(np.linalg.eigvalsh(optimum.information)[0] > _SHARP**-2)


def _list_other_starts(problem: Problem, optimum: Optimum) -> Iterator[Floats]:
    """Where a higher maximum tends to be: steeper, along the flattest axes, or clear of outlying rows."""
    for factor in (4, 16):
        steeper = optimum.point.copy()
        for part in problem.logits:
            steeper[part.place] *= factor
        yield steeper
    for rate in (0.1, 0.9) if problem.rates else ():
        start = problem.start.copy()
        start[list(problem.rates)] = rate
        yield start
    columns = problem.logits[0].columns
    if columns.thin is None:  # or the flattest axes would be single levels of a factor, which have no rival
        curvatures, axes = make_positive(optimum.information)
        for curvature, axis in zip(curvatures[:2], axes.T, strict=False):
            for distance in (-4, 4):
                yield optimum.point + distance * axis / np.sqrt(max(curvature, 1e-2))
    squares = np.einsum("ij,ij->i", columns.full, columns.full)
    usual = squares < 10 * columns.full.shape[1]
    if len(usual) == len(problem.weights) and squares[~usual].sum() / len(usual) > _LEAST_LEVERAGE:
        yield replace(problem, weights=problem.weights * usual).climb(problem.start).point


def is_finite(problem: Problem, optimum: Optimum) -> bool:
    """Not if it has directions that move only rows fitted as certain, and that nothing holds back."""
    if not optimum.converged or not np.isfinite(optimum.information).all():
        return False
    curvatures, axes = make_positive(optimum.information)
    covariance = (axes / curvatures) @ axes.T
    for part in problem.logits:
        columns, logits = part.columns, part.columns.times(optimum.point[part.place])
        certain = np.abs(logits) > _CERTAIN
        if (certain & (columns.variances(covariance[part.place, part.place]) > (30 * logits) ** 2)).any():
            left = linalg.eigvalsh(
                columns.gram(np.where(certain, 0.0, 1.0)), columns.gram(np.ones(len(logits)))
            )
            if left[0] < 1e-13:
                return False
    return True
