"""What attackers can achieve against RAPPOR, as formulas. The tests confirm each with a simulated one."""

import math

import numpy as np
from scipy import special, stats

from deniable.mechanisms.rappor.params import Params
from deniable.rappor.risk.result import Targeting
from deniable.stats.searching import find_smallest

_MOST_TERMS = 10**6


def bound_belief(prior: float, epsilon: float) -> float:
    """The most that anyone can come to believe something, from `prior`, with evidence worth `epsilon`."""
    return float(special.expit(special.logit(prior) + epsilon))


def compute_targeting(params: Params, share: float) -> Targeting:
    """Hash collisions are ignored, which favours the attacker."""
    all_kept, all_flipped = (float(chance**params.h) for chance in (1 - params.f / 2, params.f / 2))
    posterior = share * all_kept / (share * all_kept + (1 - share) * all_flipped)
    return Targeting(share, posterior, all_kept, all_flipped)


def compute_guessing_rate(params: Params, reports: int | None) -> float:
    """How often the best attacker picks the right one of two equally likely values that share no bit.

    It sees that many linked reports, or with None the permanent bits themselves. Each differing bit's
    number of ones gives a likelihood ratio, and the attacker follows their product. The ratios are added
    on a grid of 0.001 nats.
    """
    flip = float(params.f / 2)
    if reports is None or reports > _MOST_TERMS:
        if_set, if_unset = np.array([flip, 1 - flip]), np.array([1 - flip, flip])
    else:
        one, zero = (stats.binom.pmf(np.arange(reports + 1), reports, float(x)) for x in (params.q, params.p))
        if_set, if_unset = (1 - flip) * one + flip * zero, flip * one + (1 - flip) * zero
    with np.errstate(divide="ignore", invalid="ignore"):
        evidence = np.nan_to_num(np.log(if_set) - np.log(if_unset)).clip(-30, 30)
    steps = np.rint(evidence * 1000).astype(int)
    offset = int(np.abs(steps).max())
    sums = [np.bincount(offset + steps, chances, 2 * offset + 1) for chances in (if_set, if_unset)]
    if params.k == 1:
        return float(np.maximum(*sums).sum() / 2)
    size = 4 * params.h * offset + 1
    spectrum = (np.fft.rfft(sums[0], size) * np.fft.rfft(sums[1][::-1], size)) ** params.h
    total = np.fft.irfft(spectrum, size)
    return min(1.0, float(total[size // 2 + 1 :].sum() + total[size // 2] / 2))


def compute_fake_shift(params: Params, share: float, clients: int, fakes: int) -> tuple[float, float]:
    """How far down and up fake clients, who send any bits they like, can move a value's unbiased share.

    That share is a weighted sum of debiased bits. A Bloom decoder measures a value's bits against the
    cohort's other bits, so a fake gains by setting the first and clearing the second. The fakes are spread
    over the cohorts, and other candidates' bits are taken to be far from the value's.
    """
    low, high = sorted(float((bit - params.p_star) / (params.q_star - params.p_star)) for bit in (0, 1))
    if not (params.is_basic or params.is_yes_no):
        low, high = low - high, high - low
    weight = fakes / (clients + fakes)
    return weight * (low - share), weight * (high - share)


def find_window(params: Params, fraction: float = 0.95) -> int | None:
    """The fewest linked reports that reveal that fraction of all that reports ever can."""
    if math.isinf(params.epsilon_infinity):
        return None
    return find_smallest(
        lambda n: params.epsilon_after(n) >= fraction * params.epsilon_infinity, 1, _MOST_TERMS
    )
