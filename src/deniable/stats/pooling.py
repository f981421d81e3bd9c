"""The variance of counts that pool several periods of the same clients.

A client's reports share its permanent noise, and each has fresh noise of its own. Pooling averages away the
second and leaves the first. This holds for a bit of RAPPOR as for a bucket, and needs no client ids.
"""

import numpy as np
from numpy.typing import ArrayLike

from deniable.stats.arrays import Floats


def measure_overlap(sizes: ArrayLike) -> float:
    """The most reports that an average report's client can have sent: 1 for one period, T for T equal ones.

    `sizes` has each period's number of reports, or a row for each period with those of each cohort. Two
    periods share at most as many clients as the smaller has, so this is Σₛ Σₜ min(nₛ, nₜ) / Σₜ nₜ.
    """
    descending = -np.sort(-np.asarray(sizes, float), axis=0)
    pairs = (2 * np.arange(len(descending)) + 1) @ descending
    return max(float(np.sum(pairs)) / max(float(descending.sum()), 1), 1.0)


def design_effect(rate: ArrayLike, p: float, q: float, overlap: float) -> Floats:
    """At most how many times the binomial variance a pooled rate has.

    The instantaneous step reports the cell with chance `q` where the permanent response has it, and `p`
    elsewhere. Of a report's variance r(1 − r), the part (r − p)(q − r) then stays with the client. That
    includes the chance in which clients were asked.
    """
    rate = np.asarray(rate, float)
    permanent = np.maximum((rate - p) * (q - rate), 0)
    return np.asarray(1 + (overlap - 1) * permanent / np.maximum(rate * (1 - rate), 1e-300))
