"""Compares two binomial rates, at one look or at every look. All arguments broadcast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from deniable.stats.arrays import Floats

# With fewer expected yeses or noes than this in an arm, the normal test raises too many alarms.
FEW_EVENTS = 5


@dataclass(frozen=True)
class Tally:
    """Reported yeses and the users who reported."""

    yes: NDArray[np.int64]
    users: NDArray[np.int64]

    def __getitem__(self, index: slice | int | tuple[object, ...] | list[int]) -> "Tally":
        return Tally(self.yes[index], self.users[index])  # type: ignore[index]

    def accumulate(self) -> "Tally":
        """The running totals along the first axis."""
        return Tally(self.yes.cumsum(axis=0), self.users.cumsum(axis=0))

    @property
    def rate(self) -> Floats:
        return self.yes / self.users

    @property
    def variance(self) -> Floats:
        return self.rate * (1 - self.rate) / (self.users - 1)

    def guarded_variance(self, critical: ArrayLike) -> Floats:
        """The variance at Agresti and Coull's rate, so that no yeses at all does not read as certainty."""
        added = np.square(critical)
        rate = (self.yes + added / 2) / (self.users + added)
        return np.asarray(rate * (1 - rate) / (self.users - 1))


def effective_users(control: ArrayLike, treated: ArrayLike) -> Floats:
    """The size of two equal arms that would compare as precisely as these two."""
    return np.asarray(2 / (1 / np.asarray(control, float) + 1 / np.asarray(treated, float)))


def _pooled_z(control: Tally, treated: Tally) -> tuple[Floats, NDArray[np.bool_]]:
    """The pooled normal statistic, and where there are too few events to trust it."""
    rate = (control.yes + treated.yes) / (control.users + treated.users)
    sparse = np.minimum(rate, 1 - rate) * np.minimum(control.users, treated.users) < FEW_EVENTS
    variance = 2 * rate * (1 - rate) / effective_users(control.users, treated.users)
    return (treated.rate - control.rate) / np.sqrt(np.where(sparse, 1.0, variance)), sparse


@dataclass(frozen=True)
class OneLook:
    """Inference that holds if the data are looked at once."""

    alpha: float

    def critical_value(self, users: ArrayLike) -> Floats:
        """How many standard errors an interval extends to each side."""
        return np.full(np.shape(users), -special.ndtri(self.alpha / 2))

    def p_value(self, control: Tally, treated: Tally) -> Floats:
        """The pooled normal test, or twice the smaller tail of Fisher's where events are few."""
        z, sparse = _pooled_z(control, treated)
        p = np.array(2 * special.ndtr(-np.abs(z)))
        if sparse.any():
            table = treated.yes, control.users + treated.users, control.yes + treated.yes, treated.users
            yes, *urn = (np.broadcast_to(count, p.shape)[sparse] for count in table)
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

    def p_value(self, control: Tally, treated: Tally) -> Floats:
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
    tail = np.minimum(stats.binom.cdf(users, total, planned), stats.binom.sf(users - 1, total, planned))
    tests = 1 if planned.size == 2 else planned.size  # of two arms, each is the other's mirror
    return np.asarray(np.minimum(1.0, 2 * tail * tests))


def drift_p_value(arrivals: NDArray[np.int64]) -> float:
    """Tests that each day (a row) splits its new users between the arms (the columns) in the same way."""
    table = arrivals[arrivals.sum(axis=1) >= FEW_EVENTS * arrivals.sum() / arrivals.sum(axis=0).min()]
    if len(table) < 2:
        return 1.0
    return float(stats.chi2_contingency(table).pvalue) if table.sum(axis=0).all() else 0.0
