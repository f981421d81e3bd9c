"""The error that unlisted values add to a joint table.

The fit takes them to set every bit equally often. A common one does not: it shares bits with some listed
values and so shifts their cells, however many reports there are. Its hashes are as good as random, so the
shift has mean zero, and a variance that shows in the unevenness which the listed values leave unexplained.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.rappor.joints.fit import Singles
from deniable.rappor.joints.sides import BloomSide
from deniable.stats.arrays import Floats
from deniable.stats.intervals import normal_quantile

_ALARM = 1e-4  # how often sound reports are called uneven


@dataclass(frozen=True, eq=False)
class Background:
    """The added covariance of the table's shares is the Kronecker product of `own` and `across`."""

    own: Floats  # between this side's labels
    across: Floats  # between the other side's
    is_uneven: bool


def measure_background(side: BloomSide, scores: Singles) -> Background:
    """`scores` has each person's unbiased score for each label of the other side."""
    sizes = np.bincount(side.cohorts)
    present = np.flatnonzero(sizes)
    sums, noise = _sum_by_cohort(side, scores, len(sizes))

    # Weighted least squares of each cohort's sums on the listed values' bits, both less their even part.
    k, roots = side.params.k, np.sqrt(sizes[present])[:, None, None]
    patterns = np.array([side.build_patterns(cohort) for cohort in present.tolist()], np.float64)
    design = (roots * (patterns - patterns.mean(axis=1, keepdims=True))).reshape(len(present) * k, -1)
    observed = (sums[present] / roots).reshape(len(design), -1)
    solver, rank = linalg.pinv(design, rtol=1e-9, return_rank=True)
    dimensions = len(present) * (k - 1)
    if (spare := dimensions - rank) < 1:
        raise InputError(
            f"{side.name}: with k = {k} and {len(present):,} cohorts in use, {len(side.cells):,} values "
            f"cannot be told from unlisted ones. List fewer candidates, or lower {argument('top')}."
        )
    fitted = design @ (solver @ observed)
    scatter = (observed - fitted).T @ (observed - fitted) / spare
    expected = (noise - fitted.T @ fitted * (1 - rank / len(side))) / (len(side) * (k - 1))

    to_labels = np.vstack([solver, -solver.sum(axis=0)])
    few_spare = (special.stdtrit(spare, 0.975) / normal_quantile()) ** 2
    return Background(
        own=(to_labels * np.repeat(sizes[present], k)) @ to_labels.T,
        across=few_spare * _excess(scatter, expected) * len(present) / len(side),
        is_uneven=bool(scatter.sum() * spare > 1.2 * expected.sum() * special.chdtri(spare, _ALARM)),
    )


def _sum_by_cohort(side: BloomSide, scores: Singles, cohorts: int) -> tuple[Floats, Floats]:
    """Debiased, centred bits times scores: their sums by cohort and bit, and their summed squares."""
    k, gap = side.params.k, float(side.params.q_star - side.params.p_star)
    sums, squares = np.zeros((cohorts, k, scores.shape[1])), np.zeros((scores.shape[1],) * 2)
    for cohort, rows, bits in side.split_cohorts():
        theirs, ones = scores.take(rows, axis=0).astype(float), np.einsum("nk->n", bits)
        sums[cohort] += bits.T @ theirs
        squares += (theirs.T * (ones - ones**2 / k)) @ theirs
    return (sums - sums.mean(axis=1, keepdims=True)) / gap, squares / gap**2


def _excess(scatter: Floats, expected: Floats) -> Floats:
    """`scatter` less `expected`, in the directions where it is the larger."""
    scale = scatter + expected
    scale += np.eye(len(scale)) * (1e-9 * np.trace(scale) + 1e-12)
    excesses, axes = linalg.eigh(scatter - expected, scale)
    back = scale @ axes
    excess: Floats = (back * np.maximum(excesses, 0)) @ back.T
    return excess
