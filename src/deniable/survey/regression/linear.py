"""Linear regression by moments: least squares in which unbiased scores stand in for hidden values."""

from collections.abc import Sequence

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.regression.basis import Basis, FitError
from deniable.survey.regression.columns import Columns, invert, scale_rows, side_by_side
from deniable.survey.regression.fit import Fit, Fitted
from deniable.survey.regression.inference import Sample, Uncertainty


def fit_linear(
    basis: Basis, states: Sequence[tuple[Columns, Floats]], outcome: Floats, sample: Sample, level: float
) -> Fit:
    """Each state pairs a model matrix with each row's unbiased score for being in that state.

    With no randomized predictor there is one state, whose score is 1. The noise of scrambling grows with the
    true value, so standard errors never assume equal variances.
    """
    weights = sample.sampling.weights
    moments = np.sum([x.gram(weights * score) for x, score in states], axis=0)
    if np.linalg.eigvalsh(moments)[0] <= 1e-12 * len(weights):
        raise FitError(
            "the model is not identified: once the noise is removed, a predictor has no variation of its own "
            "left. Use fewer terms or more rows, and check the design."
        )
    inverse = invert(moments)
    point = inverse @ np.sum([x.total(weights * score * outcome) for x, score in states], axis=0)
    residuals = [outcome - x.times(point) for x, _ in states]
    if len(states) == 1:
        residuals = [_allow_for_leverage(residuals[0], weights * states[0][0].variances(inverse))]
    scores = sum(scale_rows(x.matrix, score * e) for (x, score), e in zip(states, residuals, strict=True))
    return Fit(
        basis, point, Uncertainty(sample, inverse, sample.find_unreplicated(basis.columns), scores), level
    )


def _allow_for_leverage(residuals: Floats, leverages: Floats) -> Floats:
    """HC3. A row with a coefficient to itself has no residual, so it is given the typical one."""
    alone = leverages > 1 - 1e-8
    typical = np.sqrt(np.mean(residuals[~alone] ** 2))
    return np.where(alone, typical, residuals / np.where(alone, 1, 1 - leverages))


def fit_two_groups(basis: Basis, reports: Floats, truthful: Floats, sample: Sample, level: float) -> Fitted:
    """Each report is the true value with its row's `truthful` chance, else a number of unknown mean."""
    full, thin, other = scale_rows(basis.columns.full, truthful), basis.columns.thin, 1 - truthful[:, None]
    if thin is None:
        columns = Columns(side_by_side([full, other]))
    else:
        columns = Columns(full, side_by_side([scale_rows(thin, truthful), other]))
    fit = fit_linear(basis, [(columns, np.ones(len(reports)))], reports, sample, level)
    return Fitted(fit, (fit.describe_parameter("unrelated_mean", -1),))
