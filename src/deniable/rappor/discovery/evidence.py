"""What the counts say about a message, and how much it takes to believe one.

Only a cell's rank within its cohort is used, and each cohort's likelihood ratios are scaled to average 1.
A wrong message lands on cells at random, so its likelihood ratio has mean 1 whatever the noise and the
other values look like. Weighted by a prior over messages, the probability that any wrong one reaches e^t is
then at most e^−t (Markov's inequality), however many the search tries.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from deniable.mechanisms.rappor import tree
from deniable.stats.arrays import Floats

TAG_COST = math.log(tree.BITS)
# In nats, after the prior. A tag is charged for although the text fixes it, which adds TAG_COST to both.
WHOLE_THRESHOLD = 7.0
# A wrong ending can ride on a real beginning, so every ending must also pay for itself.
ENDING_THRESHOLD = 5.0

_TEXT_ENTROPY = 3.2  # nats a byte
_FARTHEST = 3.0  # standard deviations that one cell counts for, about as much as the top one of 256 ranks


@dataclass(frozen=True, eq=False)
class Find:
    body: bytes
    costs: Floats  # −log prior of each byte of its message, by a prior that had not yet seen it


def measure_length(size: int) -> int:
    """The length of the message whose body has that size."""
    return 1 + size + tree.CHECK_BYTES


class Evidence:
    """Log likelihood ratios for "a barely findable value sets this cell", from a table of residuals."""

    def __init__(self, residuals: Floats, reports: NDArray[np.int64]) -> None:
        self.m = len(residuals)
        self._residuals = residuals
        self._sorted = np.sort(residuals, axis=1)
        self._weights = np.sqrt(reports / reports.mean())
        self._scores = self._standardize(residuals)
        self._tables: dict[int, tuple[Floats, Floats]] = {}

    def _standardize(self, values: Floats) -> Floats:
        """Normal scores, for values with a row a cohort. Ties share the middle one."""
        ranks = np.array(
            [
                row.searchsorted(these, "left") + row.searchsorted(these, "right")
                for row, these in zip(self._sorted, values, strict=True)
            ]
        )
        scores: Floats = special.ndtri(ranks.clip(1, 2 * tree.BITS - 1) / (2 * tree.BITS))
        return scores

    def _fit_line(self, size: int) -> tuple[Floats, Floats]:
        """Each cohort's slope and offset, tuned to the weakest value of that size that can be found."""
        if size not in self._tables:
            cohorts_a_byte = self.m / measure_length(size)
            slopes = math.sqrt(2 * _TEXT_ENTROPY * 1.15 / cohorts_a_byte) * self._weights
            self._tables[size] = slopes, np.log(np.exp(slopes[:, None] * self._scores).mean(axis=1))
        return self._tables[size]

    def score_cells(self, size: int) -> Floats:
        slopes, offsets = self._fit_line(size)
        return slopes[:, None] * self._scores - offsets[:, None]

    def score_finds(self, finds: list[Find], bits: NDArray[np.integer[Any]], shares: Floats) -> list[Floats]:
        """Evidence less cost for each byte of each message, with its own fitted share put back."""
        scores = self._standardize(np.take_along_axis(self._residuals, bits.T, axis=1) + shares).T
        gains = []
        for find, own in zip(finds, scores, strict=True):
            slopes, offsets = self._fit_line(len(find.body))
            gains.append(self._sum_by_byte(slopes * own - offsets, find) - find.costs)
        return gains

    def measure_slack(self, find: Find, gains: Floats, cutoffs: Floats) -> float:
        """How many standard errors lower the value's share could have read, and it still be found.

        `cutoffs` is the score that the search needed after each byte.
        """
        pull = self._sum_by_byte(self._fit_line(len(find.body))[0] * self._weights, find)
        spare = np.append(_score_endings(gains), gains.cumsum()[: len(cutoffs)] - cutoffs)
        rates = np.append(pull[::-1].cumsum()[::-1][: len(find.body) + 2], pull.cumsum()[: len(cutoffs)])
        return max(0.0, float((spare[rates > 0] / rates[rates > 0]).min()) * math.sqrt(self.m))

    def _sum_by_byte(self, by_cohort: Floats, find: Find) -> Floats:
        length = len(find.costs)
        positions = tree.choose_position(np.arange(self.m), length, self.m)
        return np.asarray(np.bincount(positions, by_cohort, length), float)


class BucketEvidence(Evidence):
    """Each of the tree's bits has the evidence of its bucket. Ranks among so few would say too little."""

    def __init__(self, residuals: Floats, reports: NDArray[np.int64], buckets: NDArray[np.int32]) -> None:
        centred, roots = residuals - residuals.mean(axis=1, keepdims=True), np.sqrt(reports)[:, None]
        self._scales = roots / max(float((centred * roots).std()), 1e-100)
        super().__init__(centred, reports)
        self._scores = np.take_along_axis(self._scores, buckets, axis=1)

    def _standardize(self, values: Floats) -> Floats:
        return np.asarray((values * self._scales).clip(-_FARTHEST, _FARTHEST))

    def score_finds(self, finds: list[Find], bits: NDArray[np.integer[Any]], shares: Floats) -> list[Floats]:
        return super().score_finds(finds, bits, shares * (1 - 1 / self._residuals.shape[1]))


def is_convincing(gains: Floats) -> bool:
    return bool(_score_endings(gains).min() >= 0)


def _score_endings(gains: Floats) -> Floats:
    """By how much the whole message, and each ending down to the check bytes, passes its threshold."""
    endings: Floats = gains[::-1].cumsum()[::-1][: len(gains) - tree.CHECK_BYTES + 1] - ENDING_THRESHOLD
    endings[0] -= WHOLE_THRESHOLD - ENDING_THRESHOLD
    return endings
