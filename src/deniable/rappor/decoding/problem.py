"""Decoding as a regression: each cell's debiased rate ≈ the shares of the candidates that set it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.mechanisms.rappor.params import Params
from deniable.stats.arrays import Floats

FEWEST_CELLS_A_CANDIDATE = 8
_FEWEST_CELLS = 200


def binomial_tail(hits: NDArray[Any], trials: NDArray[Any] | int, chance: Floats | float) -> Floats:
    """The chance of at least this many hits."""
    return np.asarray(np.where(hits > 0, special.betainc(hits, trials - hits + 1, chance), 1.0))


@dataclass(frozen=True, eq=False)
class Problem:
    """A cell is one bit of one cohort. Empty cohorts are left out."""

    params: Params
    counts: Counts
    groups: tuple[tuple[str, ...], ...]  # candidates that set the same cells, which are one unknown
    matrix: Any  # sparse ones in compressed columns, cells by groups
    is_direct: bool  # each group has one bit to itself, which no other value can set
    cells: NDArray[np.bool_]  # which of the m × k are in cohorts that have reports
    expected: Floats | None = None  # each group's share, as far as a fit has shown it

    @cached_property
    def rates(self) -> Floats:
        """The unbiased share of each cohort whose own bit is set, cohorts by bits."""
        return self.counts.debias(self.params)

    def expecting(self, shares: Floats) -> "Problem":
        """The same, with the noise that these shares imply. Under light noise a set cell has far more."""
        return replace(self, expected=shares.clip(0, 1))

    @cached_property
    def chances(self) -> Floats:
        """Of a 1 in each cell: from the expected shares, with all other values spread evenly.

        A cell's own count has no say, or weights would favour the cells that happen to be low.
        """
        p, q = float(self.params.p_star), float(self.params.q_star)
        own = np.zeros(self.rates.shape) if self.expected is None else self.predict(self.expected)
        typical = (self.counts.ones.sum() + 0.5) / (self.counts.total * self.params.k + 1)
        rest = (typical - p) / (q - p) - own.mean(axis=1) @ self.counts.reports / self.counts.total
        return np.asarray(p + (q - p) * (own + max(rest, 0)).clip(0, 1))

    @cached_property
    def variances(self) -> Floats:
        """The variance of each rate."""
        gap = float(self.params.q_star - self.params.p_star)
        return np.asarray(self.chances * (1 - self.chances) / (self.counts.reports[:, None] * gap**2))

    def measure_tails(self) -> Floats:
        """For each cell, the chance of a rate as high as it has."""
        sizes, ones, chances = self.counts.reports[:, None], self.counts.ones, self.chances
        if self.params.q_star < self.params.p_star:
            ones, chances = sizes - ones, 1 - chances
        return binomial_tail(ones, sizes, chances)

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


def is_crowded(params: Params, cohorts: int, candidates: int) -> bool:
    """Whether there are too many candidates for so few cells, so that wrong ones can fit as well."""
    is_small = cohorts * params.k < _FEWEST_CELLS or cohorts * params.h < FEWEST_CELLS_A_CANDIDATE
    return is_small and candidates > cohorts * (params.k - 1)


def pose_problem(
    params: Params, counts: Counts, candidates: CandidateMap, is_given_map: bool = False
) -> Problem:
    matrix, filled = candidates.build_matrix(), counts.reports > 0
    kept = np.repeat(filled, params.k)
    if not kept.all():
        matrix = matrix[kept]
    columns: dict[bytes, list[int]] = {}
    for column, cells in enumerate(np.split(matrix.indices, matrix.indptr[1:-1])):
        columns.setdefault(cells.tobytes(), []).append(column)
    if len(columns) < len(candidates.names):
        matrix = matrix[:, [members[0] for members in columns.values()]]
    groups = tuple(tuple(candidates.names[column] for column in members) for members in columns.values())
    # google/rappor's params file cannot say "Basic": a map with one value for each bit does.
    is_basic = params.is_basic or params.k == 1 or (is_given_map and len(candidates.names) == params.k)
    is_direct = is_basic and _has_own_bits(matrix, params.k, every_bit=not params.is_basic)
    return Problem(params, Counts(counts.table[filled]), groups, matrix, is_direct, kept)


def _has_own_bits(matrix: Any, k: int, every_bit: bool) -> bool:
    cohorts, columns = matrix.shape[0] // k, matrix.shape[1]
    if matrix.nnz != cohorts * columns or (every_bit and columns != k):
        return False
    bits = matrix.indices.reshape(columns, cohorts) % k
    return bool((bits == bits[:, :1]).all())
