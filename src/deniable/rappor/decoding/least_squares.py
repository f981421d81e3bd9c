"""The cells weighted, and with each cohort's mean taken out, which removes an even background."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from deniable.rappor.decoding.problem import Problem
from deniable.stats.arrays import Floats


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
        by_cohort = sparse.csr_array(((self._means * self.roots).ravel(), *places))
        self._in_means: Floats = (self._columns @ by_cohort).toarray()  # candidates by cohorts
        whole = self._columns @ weights.ravel()
        # A candidate with nothing left once the means are out gets a norm that means "no information".
        self.norms: Floats = np.maximum(whole - np.einsum("ij,ij->i", self._in_means, self._in_means), 1e-2)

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
        weighted.data *= self.roots.ravel()[weighted.indices] ** 2
        return np.asarray(
            (self._columns @ weighted.T).toarray().T - self._in_means[chosen] @ self._in_means.T
        )

    @cached_property
    def gram(self) -> Floats:
        gram = self.overlap(slice(None))
        np.fill_diagonal(gram, self.norms)
        return gram
