"""What a decoder finds for each value, and the rule that calls a value detected."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats, Mask
from deniable.stats.intervals import normal_quantile
from deniable.stats.multiple_testing import adjust_benjamini_hochberg, adjust_bonferroni

Method = Literal["default", "paper"]
Correction = Literal["FDR", "Bonferroni"]
METHODS: tuple[Method, ...] = get_args(Method)

_FEWEST_TO_ADAPT = 50  # with fewer candidates, the estimate of how many are real is mostly noise


@dataclass(frozen=True, eq=False)
class Estimates:
    """The figures of `ValueShare`, in its order, for each group of candidates with the same cells."""

    share: Floats
    std_error: Floats
    ci_low: Floats
    ci_high: Floats
    p_value: Floats  # one-sided, against "nobody holds it"
    unbiased_share: Floats
    unbiased_std_error: Floats
    is_shrunk: bool = False


@dataclass(frozen=True)
class DetectionRule:
    correction: Correction = "FDR"
    alpha: float = 0.05
    is_adaptive: bool = False  # FDR allows for the candidates that are evidently real

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"{argument('alpha')} must be between 0 and 1, such as 0.05, not {self.alpha}")

    def detect(self, p_values: Floats) -> Mask:
        adjust = adjust_bonferroni if self.correction == "Bonferroni" else adjust_benjamini_hochberg
        adjusted = adjust(p_values)
        if len(p_values) < _FEWEST_TO_ADAPT:
            # A short list is read row by row, so each detection must also pass its own two-sided test.
            return (adjusted <= self.alpha) & (p_values <= self.alpha / 2)
        if self.correction == "Bonferroni" or not self.is_adaptive or adjusted.min() > self.alpha:
            return adjusted <= self.alpha
        # Storey's estimate of the share of candidates that nobody holds.
        absent = min(1.0, 2 * (1 + int((p_values > 0.5).sum())) / len(p_values))
        return (adjusted * absent <= self.alpha) & (p_values <= self.alpha)

    def __str__(self) -> str:
        if self.correction == "Bonferroni":
            return f"a {100 * self.alpha:g}% probability of any false detection"
        return f"a false discovery rate of {100 * self.alpha:g}%"


def allow_for_selection(slack: ArrayLike) -> Floats:
    """How many standard errors a 95% interval reaches below a reading that was only seen for being high.

    `slack` is how many standard errors lower the reading could have been, and still be seen.
    """
    drops = np.linspace(normal_quantile(), 5, 100)
    least_slack = drops + special.ndtri(special.ndtr(-drops) / 0.0250001)
    return np.asarray(np.interp(np.asarray(slack, float), least_slack[::-1], drops[::-1]))
