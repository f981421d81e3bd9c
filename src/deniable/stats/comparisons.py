"""Compares two binomial rates within strata, at one look or at every look. All arguments broadcast."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from deniable.stats.arrays import Floats, Mask
from deniable.stats.binomial import at_least, at_most

MAX_ARMS = 100
# With fewer expected yeses or noes than this in an arm, the normal test raises too many alarms.
FEW_EVENTS = 5


@dataclass(frozen=True)
class Tally:
    """Reported yeses and the users who reported."""

    yes: NDArray[np.int64]
    users: NDArray[np.int64]


@dataclass(frozen=True)
class Rate:
    """A reported rate. `users` is the size of a simple sample that would be as precise."""

    value: Floats
    users: Floats
    noisy_rate: Floats  # the rate that sets the variance: the strata's, weighted by what each adds to it

    def __getitem__(self, index: Any) -> "Rate":
        return Rate(self.value[index], self.users[index], self.noisy_rate[index])

    def variance(self, critical: ArrayLike = 0.0) -> Floats:
        """With a critical value, at Agresti and Coull's rate, so that no yeses does not read as certainty."""
        added = np.square(critical)
        rate = (self.noisy_rate * self.users + added / 2) / (self.users + added)
        return np.asarray(rate * (1 - rate) / (self.users - 1))


def match_strata(tally: Tally) -> tuple[Rate, Rate]:
    """The control's rate and each other arm's, standardized to the same strata.

    The last axis holds the arms, with the control first, and the one before it the strata, such as days.
    Each row of the results covers the strata so far, and is NaN while the two arms have shared none. The
    weights are Mantel and Haenszel's, n₀n₁/(n₀ + n₁). They depend on sizes alone, so the weighted difference
    adds independent increments from one stratum to the next, as a confidence sequence requires.
    """
    yes, users = tally.yes.astype(float), tally.users.astype(float)
    control, treated = users[..., :1], users[..., 1:]
    both = np.maximum(control + treated, 1)
    weight = np.cumsum(control * treated / both, axis=-2)

    def standardize(own_yes: Floats, own_users: Floats, user_weight: Floats) -> Rate:
        squares = np.cumsum(user_weight**2 * own_users, axis=-2)
        with np.errstate(invalid="ignore"):
            value = np.cumsum(user_weight * own_yes, axis=-2) / weight
            return Rate(value, weight**2 / squares, np.cumsum(user_weight**2 * own_yes, axis=-2) / squares)

    return standardize(yes[..., :1], control, treated / both), standardize(
        yes[..., 1:], treated, control / both
    )


def effective_users(control: ArrayLike, treated: ArrayLike) -> Floats:
    """The size of two equal arms that would compare as precisely as these two."""
    return np.asarray(2 / (1 / np.asarray(control, float) + 1 / np.asarray(treated, float)))


def _pooled_z(control: Rate, treated: Rate) -> tuple[Floats, Mask]:
    """The pooled normal statistic, and where there are too few events to trust it."""
    rate = (control.value * control.users + treated.value * treated.users) / (control.users + treated.users)
    sparse = np.minimum(rate, 1 - rate) * np.minimum(control.users, treated.users) < FEW_EVENTS
    variance = 2 * rate * (1 - rate) / effective_users(control.users, treated.users)
    return (treated.value - control.value) / np.sqrt(np.where(sparse, 1.0, variance)), sparse


@dataclass(frozen=True)
class OneLook:
    """Inference that holds if the data are looked at once."""

    alpha: float

    def critical_value(self, users: ArrayLike) -> Floats:
        """How many standard errors an interval extends to each side."""
        return np.full(np.shape(users), -special.ndtri(self.alpha / 2))

    def p_value(self, control: Rate, treated: Rate) -> Floats:
        """The pooled normal test, or twice the smaller tail of Fisher's where events are few."""
        z, sparse = _pooled_z(control, treated)
        p = np.array(2 * special.ndtr(-np.abs(z)))
        if sparse.any():
            from scipy import stats  # slow to load

            table = (count for x in (control, treated) for count in (x.value * x.users, x.users))
            base, base_users, yes, users = (np.rint(x[sparse]).astype(np.int64) for x in table)
            urn = base_users + users, base + yes, users
            tail = np.minimum(stats.hypergeom.cdf(yes, *urn), stats.hypergeom.sf(yes - 1, *urn))
            p[sparse] = np.minimum(1.0, 2 * tail)
        return p


@dataclass(frozen=True)
class EveryLook:
    """Robbins's normal-mixture confidence sequence, which holds however often the data are looked at.

    With r proportional to the users so far, exp(z²r/(2 + 2r))/√(1 + r) is a martingale with mean 1, so by
    Ville's inequality it ever passes 1/alpha with chance at most alpha. `horizon` is the number of users an
    arm at which the intervals cost least. It must not depend on the results.
    """

    alpha: float
    horizon: float

    def _information(self, users: ArrayLike) -> Floats:
        best = (
            -special.lambertw(-(self.alpha**2) / np.e, -1).real - 1
        )  # the r that minimises `critical_value`
        return np.asarray(best * np.asarray(users, float) / self.horizon)

    def critical_value(self, users: ArrayLike) -> Floats:
        r = self._information(users)
        return np.asarray(np.sqrt((1 + 1 / r) * (np.log1p(r) - 2 * np.log(self.alpha))))

    def p_value(self, control: Rate, treated: Rate) -> Floats:
        z, sparse = _pooled_z(control, treated)
        r = self._information(effective_users(control.users, treated.users))
        log_p = np.log1p(r) / 2 - z**2 * r / (2 + 2 * r)
        return np.where(sparse, 1.0, np.exp(np.minimum(log_p, 0.0)))


def fieller(
    top: Floats, top_variance: Floats, bottom: Floats, bottom_variance: Floats, critical: Floats
) -> tuple[Floats, Floats]:
    """Fieller's interval for the ratio of two independent estimates of quantities that are not negative.

    Where the bottom cannot be told from zero there is no upper limit. There is then a lower limit only
    if the top is clearly above zero.
    """
    square = bottom**2 - critical**2 * bottom_variance
    constant = top**2 - critical**2 * top_variance
    bounded = (square > 0) & (bottom > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt((top * bottom) ** 2 - square * constant)
        low, high = (top * bottom - root) / square, (top * bottom + root) / square
    has_floor = bounded | ((square < 0) & (constant > 0) & (top > 0))
    return np.where(has_floor, low, -np.inf), np.where(bounded, high, np.inf)


def split_p_values(users: NDArray[np.int64], planned: Floats) -> Floats:
    """For each arm (the last axis), how surprising its size is under the planned shares. Bonferroni's."""
    total = users.sum(axis=-1, keepdims=True)
    tail = np.minimum(at_most(users, total, planned), at_least(users, total, planned))
    tests = 1 if planned.size == 2 else planned.size  # of two arms, each is the other's mirror
    return np.asarray(np.minimum(1.0, 2 * tail * tests))


def drift_p_value(arrivals: NDArray[np.int64]) -> float:
    """Tests that each day (a row) splits its new users between the arms (the columns) in the same way."""
    table = arrivals[arrivals.sum(axis=1) >= FEW_EVENTS * arrivals.sum() / arrivals.sum(axis=0).min()]
    if len(table) < 2:
        return 1.0
    if not table.sum(axis=0).all():
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(special.chdtrc(df, ((table - expected) ** 2 / expected).sum()))
