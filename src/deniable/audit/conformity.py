"""Whether reports have the probabilities that their parameters state.

A faulty bit leaks only for the values that set it, which two inputs may not. This sees it all the same.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from deniable.audit.samples import Sample
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.rappor.params import Params
from deniable.report.formats import count_of
from deniable.stats.intervals import clopper_pearson

_FALSE_ALARM = 1e-8
_MOST_CELLS = 2**23
_LINKED = 8  # standard errors: by chance under once in 10¹⁴ pairs
_FEWEST_EXPECTED = 200  # of a pair's rarest pattern, for the normal curve to hold that far out


def compare_rates(names: Sequence[str], hits: ArrayLike, runs: ArrayLike, stated: ArrayLike) -> str:
    """The first of these events that happens clearly more or less often than stated. Empty if none does."""
    for name, seen, tries, probability in zip(names, *np.broadcast_arrays(hits, runs, stated), strict=True):
        if tries:
            low, high = clopper_pearson(seen, tries, 1 - _FALSE_ALARM / len(names))
            if not low <= probability <= high:
                return f"{name} {seen / tries:.1%} of the time, and not {probability:.1%}"
    return ""


def find_unstated_reports(channel: Channel, samples: Sequence[Sample]) -> str:
    """However they are spelt, a design gives just so many different reports. Empty if nothing is wrong."""
    rows = np.packbits(np.vstack([sample.features for sample in samples]), axis=1)
    kinds = len(np.unique(rows.view(f"V{rows.shape[1]}")))
    stated = len(channel.reports)
    if kinds > stated or kinds == 1:
        return f"it gave {count_of(kinds, 'kind')} of report, where {channel.spec} has {stated}"
    return ""


def find_nonconformity(params: Params, samples: Sequence[Sample]) -> str:
    """Each sample is of one input, with a new client in each run. Empty if nothing is wrong."""
    return _check_bits(params, samples[0]) or _check_bits(params, samples[1])


def _check_bits(params: Params, sample: Sample) -> str:
    if sample.features.shape[1] != params.k or sample.cohorts.max() >= params.m:
        return f"not every report is {params.k} bits in one of {params.m} cohorts"
    least, most = sorted(map(float, (params.p_star, params.q_star)))
    ones = sample.features.sum(axis=0, dtype=np.int64)
    low, high = clopper_pearson(ones, len(sample), 1 - _FALSE_ALARM / params.k)
    for bit in np.flatnonzero((high < least) | (low > most))[:1]:
        return (
            f"bit {bit} is set in {ones[bit] / len(sample):.1%} of reports, outside {least:.1%} to {most:.1%}"
        )

    part = sample[: _MOST_CELLS // params.k]
    gaps = part.features.astype(np.float32)
    for cohort in np.unique(part.cohorts):
        gaps[part.cohorts == cohort] -= gaps[part.cohorts == cohort].mean(axis=0)
    products, squares = gaps.T @ gaps, (gaps**2).T @ gaps**2
    variances = products.diagonal() / len(part)
    is_testable = np.outer(variances, variances) * len(part) > _FEWEST_EXPECTED
    for bit, other in np.argwhere(np.triu(is_testable & (products**2 > _LINKED**2 * squares), 1))[:1]:
        return f"bits {bit} and {other} do not have independent noise"
    return ""
