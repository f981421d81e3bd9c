"""The kinds of design that are not one channel. They can be analysed, but cannot randomize."""

import math
from dataclasses import dataclass
from fractions import Fraction

from deniable.mechanisms.channel import Channel
from deniable.mechanisms.errors import InputError

Pair = tuple[Fraction, Fraction]
_ZERO = Fraction(0)


@dataclass(frozen=True)
class Scrambled:
    """The report is z = My + B, where the random pair (M, B) is independent of the true number y."""

    spec: str
    scale: Fraction  # E M
    shift: Fraction  # E B
    scale_variance: Fraction = _ZERO
    covariance: Fraction = _ZERO
    shift_variance: Fraction = _ZERO
    epsilon = math.inf  # two moments of the noise put no bound on what one report shows

    def __post_init__(self) -> None:
        if not self.scale:
            raise InputError(
                f"{self.spec}: the mean report does not depend on the truth, so there is no estimate"
            )


@dataclass(frozen=True)
class TwoAnswers:
    """Each person answers twice: the sensitive question with chance p1, then p2, else an unrelated one."""

    spec: str
    p1: Fraction
    p2: Fraction
    epsilon = math.inf  # it depends on the unrelated question's rate, which is unknown

    def __post_init__(self) -> None:
        if self.p1 == self.p2:
            raise InputError(f"{self.spec}: p1 and p2 must differ")


@dataclass(frozen=True)
class GroupRates:
    """One group's chance of a yes from a true no (a) and a true yes (b), as lines in a nuisance rate ν."""

    a: Fraction
    b: Fraction
    a_slope: Fraction = _ZERO
    b_slope: Fraction = _ZERO

    def at(self, nuisance: float) -> tuple[float, float]:
        return self.a + self.a_slope * nuisance, self.b + self.b_slope * nuisance


@dataclass(frozen=True)
class Quantity:
    """`constant` + `weights` · (π, x), divided by π if `per_carrier`."""

    key: str
    label: str
    weights: tuple[int, int]
    constant: int = 0
    per_carrier: bool = False


@dataclass(frozen=True)
class TwoGroup:
    """Two random groups with different settings, whose mean reports give π and one more unknown, x.

    A group's mean report is a + (b − a)π + loading × x. Here x is ν where ν moves a and b alike, νπ where
    it moves only b, and ν(1 − π) where it moves only a. Without a ν, the spare equation is a test of fit.
    """

    spec: str
    groups: tuple[GroupRates, GroupRates]
    nuisance: str | None = None  # what ν is called
    quantities: tuple[Quantity, ...] = ()  # what is reported beside π
    numeric: bool = False

    def __post_init__(self) -> None:
        (slope1, load1), (slope2, load2) = self.loadings
        if (slope1 * load2 == slope2 * load1) if self.nuisance else not (slope1 and slope2):
            raise InputError(f"{self.spec}: these settings give no estimate; the two groups' must differ")

    @property
    def loadings(self) -> tuple[Pair, Pair]:
        """For each group, how its mean report moves with π and with x."""
        first, second = ((group.b - group.a, group.a_slope or group.b_slope) for group in self.groups)
        return first, second

    @property
    def epsilon(self) -> float:
        """Unbounded with an unknown rate, since the loss depends on that rate."""
        if self.nuisance:
            return math.inf
        return max(Channel.yes_no(self.spec, group.a, group.b).epsilon for group in self.groups)


Design = Channel | Scrambled | TwoAnswers | TwoGroup
