"""True conversion rates and lifts, from the rates that were reported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from deniable.report.formats import percent
from deniable.report.result import Caveat
from deniable.stats.comparisons import EveryLook, OneLook, Rate, Tally, effective_users, fieller
from deniable.stats.intervals import clopper_pearson
from deniable.survey.designs.base import Design
from deniable.survey.experiments.pooling import ALARM
from deniable.survey.experiments.result import ArmRate, Effect


@dataclass(frozen=True)
class Comparison:
    p_value: float
    difference: Effect
    relative: Effect


@dataclass(frozen=True)
class FlipRates:
    """The chance of a reported conversion without a true one (a), and with one (b)."""

    a: float
    b: float

    @classmethod
    def of(cls, design: Design) -> Self:
        rates = cls(*map(float, design.channel.yes_rates))
        design.predict_variance()(0.5, 1)  # refuses a design whose reports say nothing
        return rates

    def debias(self, rate: Any) -> Any:
        return (rate - self.a) / (self.b - self.a)

    def describe(self, arm: str, yes: int, n: int, alpha: float) -> ArmRate:
        rate = yes / n
        share, error = self.debias(rate), math.sqrt(rate * (1 - rate) / (n - 1)) / abs(self.b - self.a)
        low, high = sorted(float(self.debias(x)) for x in clopper_pearson(yes, n, 1 - alpha))
        return ArmRate(
            arm=arm,
            n=n,
            reported=yes,
            share=share,
            std_error=error,
            ci_low=low,
            ci_high=high,
            variance_inflation=error**2 * (n - 1) / (share * (1 - share)) if 0 < share < 1 else math.nan,
        )

    def compare(self, control: Rate, treated: Rate, look: OneLook | EveryLook) -> list[Comparison]:
        scale = (self.b - self.a) ** 2
        critical = look.critical_value(effective_users(control.users, treated.users))
        base, shares = self.debias(control.value), self.debias(treated.value)
        base_variance, variance = (side.variance(critical) / scale for side in (control, treated))
        gap, margin = shares - base, critical * np.sqrt(base_variance + variance)
        low, high = fieller(shares, variance, base, base_variance, critical)
        divisor = np.where(base > 0, base, np.nan)
        error = np.sqrt((control.variance() + treated.variance()) / scale)
        ratio_error = (
            np.sqrt((treated.variance() + (shares / divisor) ** 2 * control.variance()) / scale) / divisor
        )
        differences = np.transpose([gap, error, gap - margin, gap + margin]).tolist()
        ratios = np.transpose([shares / divisor - 1, ratio_error, low - 1, high - 1]).tolist()
        rows = zip(look.p_value(control, treated).tolist(), differences, ratios, strict=True)
        return [
            Comparison(p_value, Effect(*difference), Effect(*ratio)) for p_value, difference, ratio in rows
        ]

    def check(self, names: Sequence[str], total: Tally) -> list[Caveat]:
        sides = self.debias(np.array(clopper_pearson(total.yes, total.users, 1 - ALARM / len(names))))
        return [
            Caveat(
                "contradicts-design",
                f"The data contradict the design: {names[place]} reports "
                f"{percent(total.yes[place] / total.users[place])}, which no true rate could give. Check "
                "the flip rate, and that the rows without a conversion were flipped too.",
            )
            for place in np.flatnonzero((sides.max(axis=0) < 0) | (sides.min(axis=0) > 1)).tolist()
        ]
