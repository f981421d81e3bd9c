"""The test that two questions are independent.

If the true values are independent, so are any scores computed from each report alone, given the cohorts.
The test rests on that and not on the fitted table, so empty cells and unlisted values cannot fool it.
Without noise it is Pearson's test.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from deniable.rappor.joints.fit import Singles, split_rows
from deniable.rappor.joints.result import Independence

Cohorts = NDArray[np.uint16]


def assess_independence(scores: tuple[Singles, Singles], cohorts: tuple[Cohorts, Cohorts]) -> Independence:
    """The summed squared canonical correlations, against a chi-square with their variance under shuffling."""
    count = len(cohorts[0])
    (first, first_tails), (second, second_tails) = map(_standardize, scores, cohorts)
    df = first.shape[1] * second.shape[1]
    if not df:
        return Independence(0.0, 0, 1.0)
    products = sum(first[rows].T.astype(float) @ second[rows] for rows in split_rows(count))
    means_removed = np.count_nonzero(np.bincount(cohorts[0])) if np.array_equal(*cohorts) else 1
    statistic = float((count - means_removed) * np.square(products / count).sum())
    # Rare values under light noise give heavy tails, where the plain chi-square raises false alarms.
    stretch = 1 + max(0.0, first_tails * second_tails) / (2 * df * count)
    return Independence(statistic, df, float(special.chdtrc(df / stretch, statistic / stretch)))


def _standardize(scores: Singles, cohorts: Cohorts) -> tuple[Singles, float]:
    """Uncorrelated scores of variance 1 and mean 0 in each cohort, and Mardia's excess kurtosis of them."""
    count, free = len(scores), scores.shape[1] - 1  # a person's scores add up to 1
    sizes = np.bincount(cohorts)
    sums, squares = np.zeros((len(sizes), free)), np.zeros((free, free))
    for start in range(0, count, 2**15):
        chunk, own = scores[start : start + 2**15, :free].astype(float), cohorts[start : start + 2**15]
        members = (np.ones(len(own)), own, np.arange(len(own) + 1))
        sums += sparse.csc_array(members, shape=(len(sizes), len(own))) @ chunk
        squares += chunk.T @ chunk
    means = sums / np.maximum(sizes, 1)[:, None]
    variances, axes = np.linalg.eigh((squares - means.T @ sums) / count)
    kept = variances > 1e-10 * max(np.trace(squares) / count, 1)
    whitener = axes[:, kept] / np.sqrt(variances[kept])

    standard, fourth = np.empty((count, kept.sum()), np.float32), 0.0
    for rows in split_rows(count):
        standard[rows] = chunk = (scores[rows, :free] - means.take(cohorts[rows], axis=0)) @ whitener
        fourth += float(np.square(np.einsum("na,na->n", chunk, chunk)).sum())
    return standard, fourth / count - standard.shape[1] * (standard.shape[1] + 2)
