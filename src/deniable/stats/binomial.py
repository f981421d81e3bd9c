"""The exact two-sided test of a binomial rate, and its power."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from deniable.stats.arrays import Floats
from deniable.stats.searching import find_smallest


def at_least(successes: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    yes, n = np.asarray(successes, float), np.asarray(trials, float)
    return np.where(yes <= 0, 1.0, np.where(yes > n, 0.0, special.betainc(yes, n - yes + 1, rate)))


def at_most(successes: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    return at_least(np.subtract(trials, successes), trials, np.subtract(1, rate))


def binomial_p_value(successes: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    """Twice the smaller tail: the test that the Clopper–Pearson interval inverts. Arguments broadcast."""
    tail = np.minimum(at_least(successes, trials, rate), at_most(successes, trials, rate))
    return np.asarray(np.minimum(1.0, 2 * tail))


def exact_power(trials: int, null_rate: float, rate: float, alpha: float) -> float:
    """The chance that `binomial_p_value` against `null_rate` is at most `alpha`, if the truth is `rate`."""
    low = find_smallest(lambda yes: bool(at_most(yes, trials, null_rate) > alpha / 2), 0, trials) or 0
    high = find_smallest(lambda yes: bool(at_least(yes, trials, null_rate) <= alpha / 2), 0, trials)
    return float(at_most(low - 1, trials, rate) + (0 if high is None else at_least(high, trials, rate)))
