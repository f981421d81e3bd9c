"""The parameters with the least error under ceilings on the privacy loss."""

import math
from fractions import Fraction
from itertools import product

from deniable.mechanisms.exact import round_up
from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import MAX_BITS, Params
from deniable.rappor.decoding.problem import FEWEST_CELLS_A_CANDIDATE
from deniable.rappor.planning.forecast import Forecast

SMALLEST_COHORT = 1000  # clients: a cohort is sent in the clear, and a small one would single them out
MOST_BASIC_VALUES = 256  # past this, a hashed report is the shorter one
_USUAL_COHORTS = 32
_MOST_COHORTS = 128
_COHORTS_A_BYTE = 4
_GOOD_ENOUGH = 1.02  # times the least standard error, for which a shorter report is worth having
_MARGIN = 1 - 1e-9  # keeps rounding from passing a ceiling

Noise = tuple[Fraction, Fraction, Fraction]  # p, q, f


def choose_noise(
    hashes: int, epsilon_one: float, epsilon_infinity: float | None, is_yes_no: bool = False
) -> Noise:
    """A rare value's variance is least near q* = 1/2 (Wang, Blocki, Li and Jha 2017). None: one-time.

    Two values differ in h bits each way, but yes and no in one bit only, which can then have less noise. The
    choice suits any window, since the variance that periods share depends on f alone.
    """
    odds = math.exp(_MARGIN * epsilon_one / hashes)
    if epsilon_infinity is None:
        p = round_up(1 / (odds + 1), _count_digits(odds))
        return p, 1 - p if is_yes_no else Fraction(1, 2), Fraction(0)
    lifetime_odds = math.exp(_MARGIN * epsilon_infinity / (1 if is_yes_no else 2 * hashes))
    f = round_up(2 / (lifetime_odds + 1), _count_digits(lifetime_odds))
    flip = float(f) / 2

    def rates(p: float, q: float) -> tuple[float, float]:
        return p + flip * (q - p), q - flip * (q - p)

    def lowest_p(q: float) -> float:
        low, high = q / 10**4, q  # above zero, so that both steps add noise
        for _ in range(60):
            unset, set_ = rates(middle := (low + high) / 2, q)
            ratios = set_ / unset, (1 - unset) / (1 - set_)
            low, high = (middle, high) if (max if is_yes_no else math.prod)(ratios) > odds else (low, middle)
        return high

    def variance(q: float) -> float:
        unset, set_ = rates(lowest_p(q), q)
        return unset * (1 - unset) / (set_ - unset) ** 2

    q = Fraction(min(range(1, 100), key=lambda hundredths: variance(hundredths / 100)), 100)
    return round_up(lowest_p(float(q)), _count_digits(odds)), q, f


def _count_digits(odds: float) -> int:
    """Odds near 1 need more digits, or rounding would use up the difference."""
    return 3 + max(0, -math.floor(math.log10(2 * (odds - 1))))


def forecast_best(
    clients: float, candidates: int, window: int, ceilings: tuple[float, float | None], open_list: bool
) -> Forecast:
    if candidates == 1 and not open_list:
        return Forecast(Params(1, 1, 1, *choose_noise(1, *ceilings, is_yes_no=True)), 1, window)
    noises = {hashes: choose_noise(hashes, *ceilings) for hashes in (1, 2)}
    if candidates <= MOST_BASIC_VALUES and not open_list:
        return Forecast(Params(candidates, 1, 1, *noises[1], "index"), candidates, window)
    most = 2 ** int(math.log2(min(max(clients / SMALLEST_COHORT, 1), _MOST_COHORTS)))
    cohorts = sorted({min(most, _USUAL_COHORTS), most})
    widths = [2**power for power in range(5, MAX_BITS.bit_length())]
    options = [Params(k, h, m, *noises[h], "sha256") for k, m, h in product(widths, cohorts, noises)]
    options.sort(key=lambda params: (params.k * params.m, params.m))
    options = [params for params in options if _tells_apart(params, candidates)] or options[-1:]
    forecasts = [Forecast(params, candidates, window) for params in options]
    errors = [forecast.std_error(clients) for forecast in forecasts]
    return next(x for x, error in zip(forecasts, errors, strict=True) if error <= _GOOD_ENOUGH * min(errors))


def choose_tree_params(ceilings: tuple[float, float | None], max_bytes: int) -> Params:
    cohorts = 2 ** math.ceil(math.log2(_COHORTS_A_BYTE * (max_bytes + tree.EXTRA_BYTES)))
    return Params(tree.BITS, 1, cohorts, *choose_noise(1, *ceilings), "tree", max_bytes=max_bytes)


def _tells_apart(params: Params, candidates: int) -> bool:
    """With few cells to each candidate, they need room, and hardly any may share all their bits."""
    own = params.m * params.h
    is_roomy = 2 * candidates <= params.m * params.k and 100 * candidates <= params.k**own
    return own >= FEWEST_CELLS_A_CANDIDATE or is_roomy
