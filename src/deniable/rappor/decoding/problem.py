"""Decoding as a regression: each cell's debiased rate ≈ the shares of the candidates that set it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special

from deniable.bulk.buckets import locate_no_value
from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.rappor.decoding.sample import BucketCells, CellParams, Sample
from deniable.stats.arrays import Floats, Mask

FEWEST_CELLS_A_CANDIDATE = 8
_FEWEST_CELLS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Sample):
    """A sample less its empty cohorts, with the candidates. For buckets, the last column is "no value"."""

    groups: tuple[tuple[str, ...], ...]  # candidates that set the same cells, which are one unknown
    matrix: Any  # sparse ones in compressed columns, cells by groups
    is_direct: bool  # each group has one bit to itself, which no other value can set
    cells: Mask  # which of the m × k are in cohorts that have reports
    rates: Floats  # see `debias`
    expected: Floats | None = None  # each column's share, as far as a fit has shown it

    def expecting(self, shares: Floats) -> "Problem":
        """The same, with the noise that these shares imply. Under light noise a set cell has far more."""
        return replace(self, expected=shares.clip(0, 1))

    @property
    def excess(self) -> float:
        """A cohort's buckets add up to its reports, so their differences vary more than those of bits."""
        return self.params.k / (self.params.k - 1) if isinstance(self.params, BucketCells) else 1.0

    @cached_property
    def probabilities(self) -> Floats:
        """Of a 1 in each cell: from the expected shares, with all other values spread evenly.

        A cell's own count has no say, or weights would favour the cells that happen to be low. So before any
        share is expected, one column stands for all the bits.
        """
        p, q = float(self.params.p_star), float(self.params.q_star)
        own = np.zeros((len(self.rates), 1)) if self.expected is None else self.predict(self.expected)
        typical = (self.counts.ones.sum() + 0.5) / (self.counts.total * self.params.k + 1)
        rest = (typical - p) / (q - p) - own.mean(axis=1) @ self.counts.reports / self.counts.total
        own += max(rest, 0)
        own.clip(0, 1, out=own)
        own *= q - p
        own += p
        return own

    @cached_property
    def variances(self) -> Floats:
        """The variance of each rate."""
        gap, ones = float(self.params.q_star - self.params.p_star), self.probabilities
        variances = 1 - ones
        variances *= ones
        variances *= self.design_effect(ones) * self.excess / (self.counts.reports[:, None] * gap**2)
        return np.broadcast_to(variances, self.rates.shape)

    def bound_noise(self, z: float) -> Floats:
        """For each cohort, the noise that its cells pass as rarely as a normal passes z.

        A lone 1 can be many standard deviations out, so this has Cornish and Fisher's term for skew.
        """
        gap, sizes = float(self.params.q_star - self.params.p_star), self.counts.reports
        extremes = np.array([self.probabilities.min(axis=1), self.probabilities.max(axis=1)])
        skews = (1 - 2 * extremes) / (gap * sizes)
        skew = (z**2 - 1) / 6 * self.overlap * skews.max(axis=0).clip(0)
        return np.asarray(z * np.sqrt(self.variances.max(axis=1)) + skew)[:, None]

    def compute_tail(
        self, ones: NDArray[Any], reports: ArrayLike, rate: ArrayLike, upper: bool = True
    ) -> Floats:
        """The probability of a count that implies so high (or low) a share, at the effective sample size."""
        effect, misses = self.design_effect(rate), reports - ones
        if upper == (self.params.q_star < self.params.p_star):
            ones, misses, rate = misses, ones, np.subtract(1, rate)
        return np.asarray(np.where(ones > 0, special.betainc(ones / effect, misses / effect + 1, rate), 1.0))

    @property
    def is_crowded(self) -> bool:
        return is_crowded(self.params, len(self.rates), len(self.groups))

    @property
    def has_wide_columns(self) -> bool:
        """Whether each candidate has enough cells that a few unlisted values cannot imitate it."""
        return len(self.rates) * self.params.h >= FEWEST_CELLS_A_CANDIDATE

    def predict(self, shares: NDArray[Any]) -> Floats:
        predicted: Floats = (self.matrix @ shares).reshape(self.rates.shape)
        return predicted

    def compute_residual(self, shares: Floats) -> Floats:
        """What these shares leave of the rates."""
        predicted = self.predict(shares)
        return np.subtract(self.rates, predicted, out=predicted)


def is_crowded(params: CellParams, cohorts: int, candidates: int) -> bool:
    """Whether there are too many candidates for so few cells, so that wrong ones can fit as well."""
    is_small = cohorts * params.k < _FEWEST_CELLS or cohorts * params.h < FEWEST_CELLS_A_CANDIDATE
    return is_small and candidates > cohorts * (params.k - 1)


def pose_problem(sample: Sample, candidates: CandidateMap, is_given_map: bool = False) -> Problem:
    params, counts = sample.params, sample.counts
    matrix = candidates.build_matrix(bool)  # small, while it may still be copied
    filled = counts.reports > 0
    kept = np.repeat(filled, params.k)
    if not kept.all():
        matrix = matrix[kept]
    groups: dict[int, tuple[str, ...]] = {column: (name,) for column, name in enumerate(candidates.names)}
    for first, *others in _find_twins(matrix):
        groups[first] += tuple(groups.pop(other)[0] for other in others)
    if len(groups) < len(candidates.names):
        matrix = matrix[:, list(groups)]
    # google/rappor's params file cannot say "Basic": a map with one value for each bit does.
    is_basic = params.is_basic or params.k == 1 or (is_given_map and len(candidates.names) == params.k)
    is_direct = is_basic and _has_own_bits(matrix, params.k, every_bit=not params.is_basic)
    if isinstance(params, BucketCells):
        no_value = CandidateMap.of_bits(("",), locate_no_value(params.params)[None], params.k)
        matrix = sparse.hstack([matrix, no_value.build_matrix(bool)[kept]], "csc")
    matrix.data = matrix.data.astype(float)
    return Problem(
        params,
        counts if filled.all() else Counts(counts.table[filled]),
        sample.periods,
        sample.overlap,
        groups=tuple(groups.values()),
        matrix=matrix,
        is_direct=is_direct,
        cells=kept,
        rates=sample.debias()[filled],
    )


def _find_twins(matrix: Any) -> list[list[int]]:
    """Columns with the same cells. Only those with the same sum of random whole numbers need comparing."""
    sums = matrix.T @ np.random.default_rng(0).integers(2**32, size=matrix.shape[0]).astype(float)
    _, places, sizes = np.unique(sums, return_inverse=True, return_counts=True)
    twins: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(sizes[places] > 1).tolist():
        cells = matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]
        twins.setdefault(cells.tobytes(), []).append(column)
    return list(twins.values())


def _has_own_bits(matrix: Any, k: int, every_bit: bool) -> bool:
    cohorts, columns = matrix.shape[0] // k, matrix.shape[1]
    if matrix.nnz != cohorts * columns or (every_bit and columns != k):
        return False
    bits = matrix.indices.reshape(columns, cohorts) % k
    return bool((bits == bits[:, :1]).all())
