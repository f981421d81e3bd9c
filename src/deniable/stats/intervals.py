"""Confidence intervals that more than one analysis uses."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.exact import Number, parse_within


def parse_level(level: Number) -> float:
    """A confidence level, such as 0.95."""
    return parse_within(level, argument("level"), 0, 1)


def normal_quantile(confidence: float = 0.95) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return float(special.ndtri((1 + confidence) / 2))


def clopper_pearson(
    successes: ArrayLike, trials: ArrayLike, confidence: float = 0.95
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The exact two-sided interval for a binomial rate. Counts need not be whole."""
    yes = np.asarray(successes, float)
    no = np.asarray(trials, float) - yes
    tail = (1 - confidence) / 2
    low = np.where(yes > 0, special.betaincinv(yes, no + 1, tail), 0.0)
    high = np.where(no > 0, special.betaincinv(yes + 1, no, 1 - tail), 1.0)
    return low, high
