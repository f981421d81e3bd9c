"""Margins, power and sample sizes by the normal approximation."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy import optimize, special

from deniable.stats.comparisons import EveryLook, effective_users
from deniable.stats.searching import find_smallest

MAX_PEOPLE = 10**13

Variance = Callable[[float, float], float]  # of the estimated share, given the true share and n


def ask_directly(share: float, n: float) -> float:
    return share * (1 - share) / n


def trust_curator(epsilon: float) -> Variance:
    """Someone collects the true answers and adds Laplace noise of scale 1/ε to the count."""
    return lambda share, n: ask_directly(share, n) + 2 / (epsilon * n) ** 2


@dataclass(frozen=True)
class Study:
    """What is known before any data: the expected share and how the data will be tested."""

    variance: Variance
    share: float
    alpha: float
    sides: int = 2
    arms: int = 2
    control_ratio: float = 1.0  # users in the control for each user in another arm
    sequential: bool = False

    def margin(self, n: float) -> float:
        return _critical_value(self.alpha / 2) * math.sqrt(self.variance(self.share, n))

    def power_against(self, null: float, n: int) -> float:
        """One group of n, tested against a stated share."""
        null_error, error = (math.sqrt(self.variance(share, n)) for share in (null, self.share))
        return _power(
            self.share - null, _critical_value(self.alpha / self.sides), null_error, error, self.sides == 2
        )

    def control_users(self, n: int) -> int:
        return max(2, math.ceil(round(n * self.control_ratio, 6)))

    def power_between(self, versus: float, n: int, null: float | None = None) -> float:
        """An arm of n at `versus`, against the control. Without a `null` share the test pools the two.

        Each comparison gets an equal part of alpha, which is the least that Holm's method gives it.
        """
        control = self.control_users(n)
        common = (control * self.share + n * versus) / (control + n) if null is None else null
        null_error = math.sqrt(self.variance(common, control) + self.variance(common, n))
        error = math.sqrt(self.variance(self.share, control) + self.variance(versus, n))
        alpha = self.alpha / (self.arms - 1)
        if self.sequential:
            critical = float(EveryLook(alpha, n).critical_value(effective_users(control, n)))
        else:
            critical = _critical_value(alpha / self.sides)
        # The textbook formula for the pooled test does not count an alarm with the wrong sign as a find.
        return _power(versus - self.share, critical, null_error, error, self.sides == 2 and null is not None)

    def smallest_rise(self, n: int, power: float) -> float:
        """The least rise in the share that arms of n detect. NaN if even a rise to 100% is too small."""
        if self.share == 1 or self.power_between(1.0, n) < power:
            return math.nan

        def shortfall(rise: float) -> float:
            return self.power_between(self.share + rise, n) - power

        return float(optimize.brentq(shortfall, 0, 1 - self.share, xtol=1e-15))


def _critical_value(tail: float) -> float:
    return float(-special.ndtri(tail))


def _power(gap: float, critical: float, null_error: float, error: float, both_tails: bool) -> float:
    if error == 0:
        return float(abs(gap) > critical * null_error)
    signs = (1, -1) if both_tails else (1,)
    return float(sum(special.ndtr((sign * abs(gap) - critical * null_error) / error) for sign in signs))


@dataclass(frozen=True)
class Goal:
    """What the study must achieve: a margin, or a test's power, unless its size `n` is fixed."""

    margin: float | None
    versus: float | None
    null: float | None
    power: float
    n: int | None

    @property
    def is_test(self) -> bool:
        return self.versus is not None or self.null is not None

    def measure_power(self, study: Study, n: int) -> float:
        if self.versus is not None:
            return study.power_between(self.versus, n, self.null)
        return math.nan if self.null is None else study.power_against(self.null, n)

    def find_size(self, study: Study) -> int | None:
        def is_enough(n: int) -> bool:
            return (
                self.measure_power(study, n) >= self.power
                if self.margin is None
                else study.margin(n) <= self.margin
            )

        return self.n or find_smallest(is_enough, 2, MAX_PEOPLE)
