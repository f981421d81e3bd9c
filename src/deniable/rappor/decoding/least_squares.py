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
        self._means = self.roots / np.maximum(np.linalg.norm(self.roots, axis=1, keepdims=True), 1e-300)
        self._matrix = problem.matrix
        self.target = self.centre(self.roots * problem.rates)
        self.cells = int(np.count_nonzero(weights) - np.count_nonzero(weights.any(axis=1)))
        # The randomization alone leaves this much, so no fit may claim less.
        self.least_noise = float((weights * problem.variances).sum() / np.count_nonzero(weights))

        cohorts, bits = weights.shape
        by_cohort = (self._means * self.roots).ravel(), np.arange(weights.size), bits * np.arange(cohorts + 1)
        self._in_means = sparse.csr_array(by_cohort) @ self._matrix
        whole = self._matrix.T @ weights.ravel()
        # A candidate with nothing left once the means are out gets a norm that means "no information".
        self.norms: Floats = np.maximum(whole - self._in_means.power(2).sum(axis=0), 1e-2)

    def centre(self, cells: Floats) -> Floats:
        return np.asarray(cells - self._means * (self._means * cells).sum(axis=1, keepdims=True))

    def predict(self, shares: Floats) -> Floats:
        return self.centre(self.roots * (self._matrix @ shares).reshape(self.roots.shape))

    def score(self, residual: Floats) -> Floats:
        """Each candidate's column times a centred residual."""
        return np.asarray(self._matrix.T @ (self.roots * residual).ravel())

    def overlap(self, chosen: Any) -> Floats:
        """The products of some candidates' columns (the rows) with every candidate's."""
        weighted = sparse.diags_array(self.roots.ravel() ** 2) @ self._matrix[:, chosen]
        means = self._in_means[:, chosen].T.toarray() @ self._in_means
        return np.asarray((weighted.T @ self._matrix).toarray() - means)

    @cached_property
    def gram(self) -> Floats:
        gram = self.overlap(slice(None))
        np.fill_diagonal(gram, self.norms)
        return gram
