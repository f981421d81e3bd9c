"""Basic RAPPOR and yes/no: each value has its own bit, so its count is binomial."""

import numpy as np

from deniable.rappor.decoding.estimates import Estimates
from deniable.rappor.decoding.problem import Problem, binomial_tail
from deniable.stats.intervals import clopper_pearson


def estimate_directly(problem: Problem) -> Estimates:
    """Exact intervals and p-values."""
    params, matrix, reports = problem.params, problem.matrix, problem.counts.total
    ones = problem.counts.ones.sum(axis=0)[matrix.indices[matrix.indptr[:-1]]]
    unset, gap = params.p_star, float(abs(params.q_star - params.p_star))
    if params.q_star < params.p_star:
        ones, unset = reports - ones, 1 - unset
    rate, chance = ones / reports, float(unset)
    unbiased = (rate - chance) / gap
    plausible = ((ones + 0.5) / (reports + 1)).clip(chance, chance + gap)
    error = np.sqrt(plausible * (1 - plausible) / reports) / gap
    low, high = (((side - chance) / gap).clip(0, 1) for side in clopper_pearson(ones, reports))
    # A count far outside what the noise allows must not give an interval of no width.
    low, high = np.minimum(low, (1 - error).clip(0)), np.maximum(high, error.clip(max=1))
    p_value = binomial_tail(ones, reports, chance)
    return Estimates(unbiased.clip(0, 1), error, low, high, p_value, unbiased, error)
