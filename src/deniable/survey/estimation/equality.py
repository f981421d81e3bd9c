"""Tests that several groups have the same true shares or mean."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats
from deniable.stats.intervals import normal_quantile
from deniable.survey.estimation.means import Figure, measure_correlation, measure_covariance

_FEW = 5  # expected reports in a cell, below which the chi-squared curve misleads
_SHUFFLES, _MOST_SHUFFLED_CELLS = 9999, 2000


def compare_tallies(table: Floats) -> dict[str, float]:
    """Pearson's test on groups (rows) by reports: under one design, equal truths give equal reports."""
    table = table[:, table.sum(axis=0) > 0].astype(np.int64)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    statistic = float(((table - expected) ** 2 / expected).sum())
    p_value = float(special.chdtrc(freedom, statistic)) if freedom else 1.0
    if freedom and expected.min() < _FEW and table.size <= _MOST_SHUFFLED_CELLS and table.sum() < 2**31:
        from scipy.stats import random_table  # slow to load

        shuffled = random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(_SHUFFLES)
        as_large = ((shuffled - expected) ** 2 / expected).sum(axis=(1, 2)) >= statistic * (1 - 1e-9)
        p_value = (1 + int(as_large.sum())) / (1 + _SHUFFLES)
    return {"statistic": statistic, "df": freedom, "p_value": p_value}


def compare_figures(groups: Sequence[Sequence[Figure]]) -> dict[str, float]:
    """Wald's test on each group's figures, by the more cautious of two measures of their errors."""
    figures = [figure for group in groups for figure in group]
    contrasts = np.kron(np.diff(np.eye(len(groups)), axis=0), np.eye(len(groups[0])))
    gaps, count = contrasts @ [figure.value for figure in figures], len(contrasts)
    left = figures[0].sampling.design_freedom - count + 1
    # A small group's interval allows for how little is known of its spread. Its standard error does not.
    errors = np.array([figure.high - figure.low for figure in figures]) / (2 * normal_quantile())
    covariances = [measure_covariance(figures), measure_correlation(figures) * errors * errors[:, None]]
    if left < 1 or not np.isfinite(covariances).all():
        return {"statistic": math.nan, "df": count, "p_value": math.nan}
    plain, guarded = (float(gaps @ np.linalg.pinv(contrasts @ x @ contrasts.T) @ gaps) for x in covariances)
    hotelling = special.fdtrc(count, left, plain * left / (count * (left + count - 1)))
    return {"statistic": plain, "df": count, "p_value": float(max(hotelling, special.chdtrc(count, guarded)))}
