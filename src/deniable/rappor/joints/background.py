"""The error that unlisted values add to a joint table.

The fit takes them to set every bit equally often. A common one does not: it shares bits with some listed
values and so shifts their cells, however many reports there are. Its hashes are as good as random, so the
shift has mean zero, and a variance that shows in the unevenness which the listed values leave unexplained.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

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
    k, sizes, listed = side.params.k, np.bincount(side.cohorts), len(side.cells)
    gram, gram_of_errors = np.zeros((2, listed, listed))
    squares, noise = np.zeros((2, scores.shape[1], scores.shape[1]))
    products = np.zeros((listed, scores.shape[1]))
    # Weighted least squares of each cohort's sums on the listed values' bits, both less their even part.
    for cohort, sums, own_noise in _sum_by_cohort(side, scores):
        size, patterns = float(sizes[cohort]), side.build_patterns(cohort).astype(float)
        patterns -= patterns.mean(axis=0)
        overlap = patterns.T @ patterns
        gram += size * overlap
        gram_of_errors += size**2 * overlap
        products += patterns.T @ sums
        squares += sums.T @ sums / size
        noise += own_noise

    inverse, rank = linalg.pinvh(gram, rtol=1e-11, return_rank=True)
    cohorts = int(np.count_nonzero(sizes))
    dimensions = cohorts * (k - 1)
    if (spare := dimensions - rank) < 1:
        raise InputError(
            f"{side.name}: with k = {k} and {cohorts:,} cohorts in use, {listed:,} values "
            f"cannot be told from unlisted ones. List fewer candidates, or lower {argument('top')}."
        )
    fitted = products.T @ inverse @ products
    scatter = (squares - fitted) / spare
    expected = (noise - fitted * (1 - rank / len(side))) / (len(side) * (k - 1))

    to_labels = np.vstack([inverse, -inverse.sum(axis=0)])
    few_spare = (special.stdtrit(spare, 0.975) / normal_quantile()) ** 2
    return Background(
        own=to_labels @ gram_of_errors @ to_labels.T,
        across=few_spare * _excess(scatter, expected) * cohorts / len(side),
        is_uneven=bool(scatter.sum() * spare > 1.2 * expected.sum() * special.chdtri(spare, _ALARM)),
    )


def _sum_by_cohort(side: BloomSide, scores: Singles) -> Iterator[tuple[int, Floats, Floats]]:
    """Debiased, centred bits times scores: each cohort's sums by bit, and its summed squares."""
    k, gap = side.params.k, float(side.params.q_star - side.params.p_star)
    for cohort, parts in groupby(side.split_cohorts(), lambda part: part[0]):
        sums, squares = np.zeros((k, scores.shape[1])), np.zeros((scores.shape[1],) * 2)
        for _, rows, bits in parts:
            theirs, ones = scores.take(rows, axis=0).astype(float), np.einsum("nk->n", bits)
            sums += bits.T @ theirs
            squares += (theirs.T * (ones - ones**2 / k)) @ theirs
        yield cohort, (sums - sums.mean(axis=0)) / gap, squares / gap**2


def _excess(scatter: Floats, expected: Floats) -> Floats:
    """`scatter` less `expected`, in the directions where it is the larger."""
    scale = scatter + expected
    scale += np.eye(len(scale)) * (1e-9 * np.trace(scale) + 1e-12)
    excesses, axes = linalg.eigh(scatter - expected, scale)
    back = scale @ axes
    excess: Floats = (back * np.maximum(excesses, 0)) @ back.T
    return excess
