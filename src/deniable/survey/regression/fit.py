"""What every fitted model holds, and the steps that the models share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats
from deniable.survey.data.sampling import Sampling
from deniable.survey.regression.basis import Basis
from deniable.survey.regression.formulas import ModelMatrix
from deniable.survey.regression.inference import Row, Uncertainty
from deniable.survey.regression.maximum import Optimum, Problem, maximize, rates_on_edge
from deniable.survey.regression.rows import ALL_PREDICTORS, VERSUS


@dataclass(frozen=True)
class Fit:
    """`point` holds the parameters in the fit's own coordinates; those of `basis` come first."""

    basis: Basis
    point: Floats
    uncertainty: Uncertainty
    tests: list[Row]
    log_likelihood: float | None = None
    parameters: list[Row] = field(default_factory=list)  # whatever is fitted besides coefficients
    on_edge: bool = False  # whether an unknown rate was fitted at 0 or 1

    def spread(self, gradients: Floats, first: int = 0) -> Floats:
        """Gradients in some parameters, from `first` on, as gradients in all of them."""
        return np.pad(gradients, ((0, 0), (first, len(self.point) - first - gradients.shape[1])))

    def describe_terms(self, basis: Basis, first: int = 0) -> list[Row]:
        gradients = self.spread(basis.to_terms, first)
        rows = self.uncertainty.describe(gradients @ self.point, gradients)
        return [{"term": name, **row} for name, row in zip(basis.names, rows, strict=True)]

    def describe_parameter(self, name: str, place: int) -> Row:
        (row,) = self.uncertainty.describe(self.point[[place]], np.eye(len(self.point))[[place]])
        return {"name": name, **{key: value for key, value in row.items() if key != "p_value"}}

    def describe_rate(self, name: str, place: int) -> Row:
        row = self.describe_parameter(name, place)
        bounded = {key: min(max(round(row[key], 9), 0.0), 1.0) for key in ("estimate", "ci_low", "ci_high")}
        return row | bounded


def list_hypotheses(matrix: ModelMatrix, basis: Basis, smaller: Floats | None = None) -> dict[str, Floats]:
    """For each test, the combinations of the basis's coefficients that it takes to be zero."""
    places = matrix.places
    slopes = [place for term, at in places.items() if term != "Intercept" for place in at]
    if "Intercept" in places and len(places) > 2:
        places[ALL_PREDICTORS] = slopes
    hypotheses = {term: basis.to_terms[at] for term, at in places.items()}
    if smaller is not None:
        inner = Basis.of(smaller, [VERSUS] * smaller.shape[1]).columns
        overlap = basis.columns.T @ inner / len(inner)
        if len(overlap) <= inner.shape[1] or not np.allclose((overlap**2).sum(axis=0), 1, rtol=1e-9):
            raise InputError("--versus must be a smaller model than the formula, and contained in it")
        hypotheses[VERSUS] = linalg.null_space(overlap.T).T
    return hypotheses


def fit_likelihood(
    problem: Problem, basis: Basis, sampling: Sampling, hypotheses: Mapping[str, Floats]
) -> Fit:
    size = len(problem.start)
    zeros = [np.pad(rows, ((0, 0), (0, size - rows.shape[1]))) for rows in hypotheses.values()]
    optimum, costs = maximize(problem, zeros)
    on_edge = bool(rates_on_edge(problem, optimum))
    uncertainty = _assess(problem, optimum, sampling, on_edge)
    tests = [
        {"term": term, **uncertainty.test_ratio(rows, cost)}
        for term, rows, cost in zip(hypotheses, zeros, costs, strict=True)
    ]
    return Fit(basis, optimum.point, uncertainty, tests, optimum.value, on_edge=on_edge)


def _assess(problem: Problem, optimum: Optimum, sampling: Sampling, on_edge: bool) -> Uncertainty:
    if not on_edge and not sampling.is_complex:
        return Uncertainty(sampling, linalg.inv(optimum.information))
    scores = problem.likelihood(optimum.point).scores()
    weighted = scores * sampling.weights[:, None]
    # On a bound the curvature need not be a maximum's. Holding the rate fixed would hide its uncertainty.
    inverse = linalg.inv(weighted.T @ scores if on_edge else optimum.information)
    return Uncertainty(sampling, inverse, weighted @ inverse if sampling.is_complex else None)
