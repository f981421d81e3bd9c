"""Linear regression by moments: least squares in which unbiased scores stand in for hidden values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.data.sampling import Sampling
from deniable.survey.regression.basis import Basis, FitError
from deniable.survey.regression.fit import Fit
from deniable.survey.regression.inference import Uncertainty


def fit_linear(
    basis: Basis,
    states: Sequence[tuple[Floats, Floats]],
    outcome: Floats,
    sampling: Sampling,
    hypotheses: Mapping[str, Floats],
) -> Fit:
    """Each state pairs a model matrix with each row's unbiased score for being in that state.

    With no randomized predictor there is one state, whose score is 1. The noise of scrambling grows with the
    true value, so standard errors never assume equal variances.
    """
    weights = sampling.weights
    moments = np.sum([(x.T * (weights * score)) @ x for x, score in states], axis=0)
    if np.linalg.eigvalsh(moments)[0] <= 1e-12 * len(weights):
        raise FitError(
            "the model is not identified: once the noise is removed, a predictor has no variation of its own "
            "left. Use fewer terms or more rows, and check the design."
        )
    inverse = np.linalg.inv(moments)
    point = inverse @ np.sum([x.T @ (weights * score * outcome) for x, score in states], axis=0)
    residuals = [outcome - x @ point for x, _ in states]
    if len(states) == 1:
        residuals = [_allow_for_leverage(residuals[0], states[0][0], inverse, weights)]
    influence = sum(x * (weights * s * e)[:, None] for (x, s), e in zip(states, residuals, strict=True))
    uncertainty = Uncertainty(sampling, inverse, influence @ inverse)
    zeros = {
        term: np.pad(rows, ((0, 0), (0, len(point) - rows.shape[1]))) for term, rows in hypotheses.items()
    }
    tests = [{"term": term, **uncertainty.test_wald(rows, point)} for term, rows in zeros.items()]
    return Fit(basis, point, uncertainty, tests)


def _allow_for_leverage(residuals: Floats, x: Floats, inverse: Floats, weights: Floats) -> Floats:
    """HC3. A row with a coefficient to itself has no residual, so it is given the typical one."""
    left = 1 - weights * ((x @ inverse) * x).sum(axis=1)
    alone = left < 1e-8
    return np.where(alone, np.sqrt(np.mean(residuals[~alone] ** 2)), residuals / np.where(alone, 1, left))


def fit_two_groups(
    basis: Basis, reports: Floats, truthful: Floats, sampling: Sampling, hypotheses: Mapping[str, Floats]
) -> Fit:
    """Each report is the true value with its row's `truthful` chance, else a number of unknown mean."""
    columns = np.column_stack([basis.columns * truthful[:, None], 1 - truthful])
    fit = fit_linear(basis, [(columns, np.ones(len(reports)))], reports, sampling, hypotheses)
    return replace(fit, parameters=[fit.describe_parameter("unrelated_mean", -1)])
