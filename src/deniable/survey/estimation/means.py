"""The one estimator: a weighted mean of scores. Everything reported is a sum or a ratio of such means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from deniable.stats.arrays import Codes, Floats
from deniable.stats.intervals import clopper_pearson, normal_quantile
from deniable.survey.data.sampling import Sampling


@dataclass(frozen=True, eq=False)
class Figure:
    """An estimate with its 95% interval. `influence` is what each of `rows` adds to its error."""

    sampling: Sampling
    value: float
    low: float
    high: float
    rows: Codes
    influence: Floats
    census_variance: float = 0.0  # what randomizing would add even if everyone were asked

    @property
    def std_error(self) -> float:
        return math.sqrt(max(measure_covariance([self])[0, 0], 0))

    def describe(self, key: str = "estimate") -> dict[str, float]:
        return {key: self.value, "std_error": self.std_error, "ci_low": self.low, "ci_high": self.high}


def measure_covariance(figures: Sequence[Figure]) -> Floats:
    sampling = figures[0].sampling
    columns = np.repeat(np.arange(len(figures)), [len(figure.rows) for figure in figures])
    places = np.concatenate([figure.rows for figure in figures]), columns
    influence = np.concatenate([figure.influence for figure in figures])
    matrix = sparse.csc_array((influence, places), shape=(len(sampling.weights), len(figures)))
    return sampling.covariance(matrix) + np.diag([figure.census_variance for figure in figures])


def measure_correlation(figures: Sequence[Figure]) -> Floats:
    covariance = np.nan_to_num(measure_covariance(figures))
    errors = np.sqrt(covariance.diagonal().clip(1e-300))
    correlation: Floats = (covariance / errors / errors[:, None]).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def estimate_mean(
    sampling: Sampling, rows: Codes, scores: Floats, noise: Floats, possible: Floats | None = None
) -> Figure:
    """`noise` estimates what randomizing adds to each score's variance. `possible` lists bounded scores."""
    people, weights = sampling.people[rows], sampling.weights[rows]
    n, size = float(people.sum()), float(people @ weights)
    mean = float((people * weights) @ scores) / size
    influence = weights * (scores - mean) / size
    if n == 1:
        influence = influence + math.nan
    elif sampling.clusters is None and sampling.strata is None:  # a subgroup divides by its own n − 1
        influence *= math.sqrt(n / (n - 1) * (sampling.units - 1) / sampling.units)
    census = max(float((people * weights) @ noise), 0) / size**2 if sampling.is_finite else 0.0
    error = Figure(sampling, mean, mean, mean, rows, influence, census).std_error

    if sampling.clusters is None:
        freedom = min(sampling.design_freedom, max(n - 1, 1))
    else:
        freedom = float(sampling.freedom(weights[:, None], rows)[0])
    if possible is None:
        low, high = _bound_number(mean, error, freedom, influence)
    else:
        even = size**2 / float(people @ weights**2)
        low, high = _bound_share(sampling, mean, error, freedom, possible, n, even)
    return Figure(sampling, mean, low, high, rows, influence, census)


def _bound_number(mean: float, error: float, freedom: float, influence: Floats) -> tuple[float, float]:
    """Student's interval, with its long-tailed side moved out by the first term of Edgeworth's series."""
    if not error > 0:
        return (mean, mean) if error == 0 else (-math.inf, math.inf)
    reach, parts = float(special.stdtrit(freedom, 0.975)), influence / np.abs(influence).max(initial=1e-300)
    skew = float((parts**3).sum() / max((parts**2).sum(), 1) ** 1.5)
    # A sample understates its population's skew, most of all when its mean is off, hence twice the term.
    shift = skew * (2 * reach**2 + 1) / 3
    return mean - error * (reach - min(shift, 0)), mean + error * (reach + max(shift, 0))


def _bound_share(
    sampling: Sampling, mean: float, error: float, freedom: float, possible: Floats, n: float, even: float
) -> tuple[float, float]:
    """Clopper and Pearson's interval, at Korn and Graubard's (1998) effective size where that is not n."""
    least, span = float(possible.min()), float(np.ptp(possible))
    rates = (possible - least) / span
    rate, is_binary = min(max((mean - least) / span, 0.0), 1.0), bool((rates * (1 - rates) < 1e-9).all())
    if is_binary and not sampling.is_complex and not sampling.is_finite:
        size, rate = n, round(rate * n) / n
    else:
        # Two made-up people, one at each end, keep a sample with little spread from looking precise.
        spread = (error / span) ** 2 + (0 if is_binary else (rate**2 + (1 - rate) ** 2) / 2 / even**2)
        size = rate * (1 - rate) / spread if spread > 1e-30 and 0 < rate < 1 else even
        if is_binary and not sampling.is_finite:
            size = min(size, n if min(rate, 1 - rate) * even > 10 else even)
        size *= (special.stdtrit(max(n - 1, 1), 0.975) / special.stdtrit(freedom, 0.975)) ** 2
    low, high = clopper_pearson(rate * size, size)
    return least + span * float(low), least + span * float(high)


def estimate_total(mean: Figure, members: Codes) -> Figure:
    """For everyone whom the rows in `members` stand for, whether or not they answered."""
    sampling = mean.sampling
    weights = sampling.weights[members]
    size = float(sampling.people[members] @ weights)
    count = Figure(sampling, size, size, size, members, weights)
    reach = float(special.stdtrit(sampling.design_freedom, 0.975)) * count.std_error
    count = Figure(sampling, size, size - reach, size + reach, members, weights)
    return combine([mean, count], [size, mean.value], -size * mean.value)


def combine(figures: Sequence[Figure], factors: Sequence[Any], constant: Any = 0) -> Figure:
    """`constant` + Σ factor × figure. Its interval is built from theirs (Zou and Donner 2008)."""
    scales = np.array(factors, float)
    value = float(constant) + float(scales @ [figure.value for figure in figures])
    down, up = _reach(figures, scales, measure_correlation(figures))
    return Figure(
        figures[0].sampling,
        value,
        value - down if down < math.inf else -down,
        value + up if up < math.inf else up,
        np.concatenate([figure.rows for figure in figures]),
        np.concatenate([scale * figure.influence for scale, figure in zip(scales, figures, strict=True)]),
        float(scales**2 @ [figure.census_variance for figure in figures]),
    )


def _reach(figures: Sequence[Figure], scales: Floats, correlation: Floats) -> tuple[float, float]:
    sides = np.array([(figure.value - figure.low, figure.high - figure.value) for figure in figures])
    if not np.isfinite(sides).all():
        return math.inf, math.inf
    down, up = (scales * np.where(scales > 0, first, second) for first, second in (sides.T, sides.T[::-1]))
    return math.sqrt(abs(down @ correlation @ down)), math.sqrt(abs(up @ correlation @ up))


def divide(top: Figure, bottom: Figure) -> Figure:
    """With Fieller's interval, which may be unbounded: where top − ratio × bottom could be zero."""
    from scipy.optimize import brentq  # slow to load

    if bottom.value == 0:
        return Figure(top.sampling, math.nan, -math.inf, math.inf, top.rows, top.influence + math.nan)
    ratio, pair = top.value / bottom.value, [top, bottom]
    linear = combine(pair, [1 / bottom.value, -ratio / bottom.value], ratio)
    limits, correlation = [-math.inf, math.inf], measure_correlation(pair)

    def excess(trial: float) -> float:
        gap = top.value - trial * bottom.value
        return abs(gap) - _reach(pair, np.array([1, -trial]), correlation)[gap < 0]

    if bottom.low * bottom.high > 0:
        for side, far in enumerate((ratio - 1e9, ratio + 1e9)):
            if excess(far) > 0:
                limits[side] = brentq(excess, ratio, far, maxiter=500) if excess(ratio) < 0 else ratio
    return Figure(
        top.sampling, ratio, limits[0], limits[1], linear.rows, linear.influence, linear.census_variance
    )


def compute_p_value(figure: Figure) -> float:
    """The two-sided p-value that agrees with the figure's interval."""
    reach = figure.value - figure.low if figure.value > 0 else figure.high - figure.value
    return float(2 * special.ndtr(-normal_quantile() * abs(figure.value) / reach)) if reach > 0 else math.nan
