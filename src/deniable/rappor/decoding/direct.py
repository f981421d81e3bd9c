"""Basic RAPPOR and yes/no: each value has its own bit, so its count is binomial."""

import numpy as np

from deniable.rappor.decoding.estimates import Estimates
from deniable.rappor.decoding.problem import Problem
from deniable.stats.intervals import clopper_pearson


def estimate_directly(problem: Problem) -> Estimates:
    """Exact intervals and p-values, which for pooled periods are those of the effective sample size."""
    matrix, reports = problem.matrix, problem.counts.total
    ones = problem.counts.ones.sum(axis=0)[matrix.indices[matrix.indptr[:-1]]]
    unset, gap = float(problem.params.p_star), float(problem.params.q_star - problem.params.p_star)
    unbiased = (ones / reports - unset) / gap
    plausible = ((ones + 0.5) / (reports + 1)).clip(*sorted((unset, unset + gap)))
    effect = problem.design_effect(plausible)
    error = np.sqrt(plausible * (1 - plausible) * effect / reports) / abs(gap)
    ends = (np.array(clopper_pearson(ones / effect, reports / effect)) - unset) / gap
    low, high = np.sort(ends, axis=0).clip(0, 1)
    # A count far outside what the noise allows must not give an interval of no width.
    low, high = np.minimum(low, (1 - error).clip(0)), np.maximum(high, error.clip(max=1))
    p_value = problem.compute_tail(ones, reports, unset)
    return Estimates(unbiased.clip(0, 1), error, low, high, p_value, unbiased, error)
