"""The variance of counts that pool several periods of the same clients.

A client's reports share its permanent noise, and each has fresh noise of its own. Pooling averages away the
second and leaves the first. This holds for a bit of RAPPOR as for a bucket, and needs no client ids.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from deniable.stats.arrays import Floats

_FEWEST_COHORTS = 16  # with fewer, their sizes say too little about how often clients return


def measure_overlap(sizes: ArrayLike) -> float:
    """How many reports an average report's client has sent, or more: 1 for one period, at most T for T.

    `sizes` has each period's number of reports, or a row for each period with those of each cohort. Two
    periods share at most as many clients as the smaller has, which gives the bound Σₛ Σₜ min(nₛ, nₜ) / Σₜ nₜ.
    With enough cohorts, their sizes show how far below it the fleet is.
    """
    table = np.asarray(sizes, float)
    pairs = (2 * np.arange(len(table)) + 1) @ -np.sort(-table, axis=0)
    bound = max(float(np.sum(pairs)) / max(float(table.sum()), 1), 1.0)
    if bound == 1 or table.ndim == 1 or table.shape[1] < _FEWEST_COHORTS:
        return bound
    return max(min(bound, _estimate_overlap(table)), 1.0)


def _estimate_overlap(sizes: Floats) -> float:
    """A client keeps its cohort, so the pooled sizes vary that many times as much as single periods' do."""
    cohorts = sizes.shape[1]
    deviations = sizes - sizes.mean(axis=1, keepdims=True)
    apart, pooled = float((deviations**2).sum()), float((deviations.sum(axis=0) ** 2).sum())
    # Cohorts that are more even than chance would make them hide clients, who may all return.
    hidden = max(float(sizes.sum()) * (1 - 1 / cohorts) - apart, 0)
    estimate = (pooled + hidden * len(sizes)) / (apart + hidden)
    return estimate * (1 + math.sqrt(2 / (cohorts - 1)))  # plus its standard error


def design_effect(rate: ArrayLike, p: float, q: float, overlap: float) -> Floats:
    """At most how many times the binomial variance a pooled rate has.

    The instantaneous step reports the cell with chance `q` where the permanent response has it, and `p`
    elsewhere. Of a report's variance r(1 − r), the part (r − p)(q − r) then stays with the client. That
    includes the chance in which clients were asked.
    """
    rate = np.asarray(rate, float)
    permanent = np.maximum((rate - p) * (q - rate), 0)
    return np.asarray(1 + (overlap - 1) * permanent / np.maximum(rate * (1 - rate), 1e-300))
