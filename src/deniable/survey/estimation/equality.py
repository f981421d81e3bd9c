"""Tests that several groups have the same true shares or mean. Each gives its statistic, df and p-value."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats
from deniable.stats.intervals import normal_quantile
from deniable.survey.estimation.statistic import Statistic, measure_correlation, measure_covariance

_FEW = 5  # expected reports in a cell, below which the chi-squared curve misleads
_SHUFFLES = 9999
_MOST_SHUFFLED_CELLS = 2000


def compare_tallies(table: Floats) -> tuple[float, int, float]:
    """Pearson's test on groups (rows) by reports: under one design, equal truths give equal reports."""
    table = table[:, table.sum(axis=0) > 0].astype(np.int64)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    statistic = float(((table - expected) ** 2 / expected).sum())
    p_value = float(special.chdtrc(df, statistic)) if df else 1.0
    if df and expected.min() < _FEW and table.size <= _MOST_SHUFFLED_CELLS and table.sum() < 2**31:
        from scipy.stats import random_table  # slow to load

        shuffled = random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(_SHUFFLES)
        as_large = ((shuffled - expected) ** 2 / expected).sum(axis=(1, 2)) >= statistic * (1 - 1e-9)
        p_value = (1 + int(as_large.sum())) / (1 + _SHUFFLES)
    return statistic, df, p_value


def compare_statistics(groups: Sequence[Sequence[Statistic]], design_df: int) -> tuple[float, int, float]:
    """Wald's test on each group's statistics, by the more cautious of two measures of their errors."""
    statistics = [statistic for group in groups for statistic in group]
    contrasts = np.kron(np.diff(np.eye(len(groups)), axis=0), np.eye(len(groups[0])))
    gaps, df = contrasts @ [x.value for x in statistics], len(contrasts)
    left = design_df - df + 1
    # A small group's interval allows for how little is known of its spread. Its standard error does not.
    errors = np.ptp([x.interval(0.95) for x in statistics], axis=1) / (2 * normal_quantile(0.95))
    if left < 1 or not np.isfinite([*errors, *(x.std_error for x in statistics)]).all():
        return math.nan, df, math.nan
    covariances = [measure_covariance(statistics), measure_correlation(statistics) * errors * errors[:, None]]
    plain, guarded = (
        float(gaps @ np.linalg.pinv(contrasts @ x @ contrasts.T, hermitian=True) @ gaps) for x in covariances
    )
    hotelling = special.fdtrc(df, left, plain * left / (df * design_df))
    return plain, df, float(max(hotelling, special.chdtrc(df, guarded)))
