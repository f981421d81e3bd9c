"""The cells weighted, and with each cohort's mean taken out, which removes an even background."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from deniable.rappor.decoding.problem import Problem
from deniable.stats.arrays import Floats

_MEANS_AT_ONCE = 2**21


class Regression:
    """`target` ≈ `predict(shares)` + noise of one variance. A cell of weight 0 is left out."""

    def __init__(self, problem: Problem, weights: Floats) -> None:
        self.roots = np.sqrt(weights)
        self._means = self.roots / np.maximum(np.sqrt(weights.sum(axis=1, keepdims=True)), 1e-300)
        self._matrix, self._columns = problem.matrix, problem.matrix.T
        self.target = self.centre(self.roots * problem.rates)
        self.cells = int(np.count_nonzero(weights) - np.count_nonzero(weights.any(axis=1)))
        # The randomization alone leaves this much, so no fit may claim less.
        self.least_noise = float(np.vdot(weights, problem.variances) / np.count_nonzero(weights))

        cohorts, bits = weights.shape
        places = np.arange(cohorts, dtype=np.int32).repeat(bits), np.arange(weights.size + 1, dtype=np.int32)
        self._by_cohort = sparse.csr_array(((self._means * self.roots).ravel(), *places))
        in_means = np.concatenate([np.vecdot(part, part) for part in self._split_means()])
        # A candidate with nothing left once the means are out gets a norm that means "no information".
        self.norms: Floats = np.maximum(self._columns @ weights.ravel() - in_means, 1e-2)

    def _split_means(self) -> Iterator[Floats]:
        """Each candidate's part in each cohort's mean, for as many candidates at a time as fit in memory."""
        count, step = self._columns.shape[0], _MEANS_AT_ONCE // len(self.roots)
        for start in range(0, count, step):
            part = self._columns[start : start + step] if count > step else self._columns
            yield (part @ self._by_cohort).toarray()

    def centre(self, cells: Floats) -> Floats:
        return np.asarray(cells - self._means * np.vecdot(self._means, cells)[:, None])

    def predict(self, shares: Floats) -> Floats:
        return self.centre(self.roots * (self._matrix @ shares).reshape(self.roots.shape))

    def score(self, residual: Floats) -> Floats:
        """Each candidate's column times a centred residual."""
        return np.asarray(self._columns @ (self.roots * residual).ravel())

    def overlap(self, chosen: Any) -> Floats:
        """The products of some candidates' columns (the rows) with every candidate's."""
        weighted = self._columns[chosen].copy()
        own = (weighted @ self._by_cohort).toarray()
        weighted.data *= self.roots.ravel()[weighted.indices] ** 2
        in_means = np.hstack([own @ part.T for part in self._split_means()])
        return np.asarray((self._columns @ weighted.T).toarray().T - in_means)

    @cached_property
    def gram(self) -> Floats:
        gram = self.overlap(slice(None))
        np.fill_diagonal(gram, self.norms)
        return gram
