"""Gives each candidate a reading, its share plus noise, from which the others' shares are taken out.

A short list is solved by expectation propagation (Minka 2001), whose linear step is exact weighted least
squares. A long one uses approximate message passing (Donoho, Maleki and Montanari 2009), where a round
costs two sparse products. Both take the noise from the residual, so unlisted values widen it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from deniable.rappor.decoding.least_squares import Regression, sum_squares
from deniable.rappor.decoding.prior import Prior
from deniable.stats.arrays import Floats, Mask

MOST_SOLVED_EXACTLY = 500
_MOST_ROUNDS = 200
_SETTLED = 0.01  # standard errors moved in a round


@dataclass(frozen=True, eq=False)
class Readings:
    values: Floats
    variances: Floats
    shares: Floats  # the posterior means that they lead to
    residual: Floats  # in the regression's units, as if each cell had been left out of the fit
    df: float  # of the estimate of the noise


def take_readings(regression: Regression, prior: Prior, start: Floats) -> Readings:
    solve = _propagate_exactly if len(start) <= MOST_SOLVED_EXACTLY else _pass_messages
    return solve(regression, prior, start)


def read_each_alone(regression: Regression, is_sure: Mask) -> Readings:
    """All but the sure values count as noise. Among few cells, a joint fit can settle on a wrong answer."""
    shares, overlap = np.zeros(len(is_sure)), regression.overlap(np.flatnonzero(is_sure))
    inverse = np.linalg.pinv(overlap[:, is_sure], hermitian=True)
    shares[is_sure] = inverse @ regression.score(regression.target)[is_sure]
    residual = regression.compute_residual(shares)
    df = max(regression.cells - len(inverse), 1)
    norms = np.maximum(regression.norms - (overlap * (inverse @ overlap)).sum(axis=0), 1e-2)
    norms[is_sure] = 1 / inverse.diagonal()
    noise = max(sum_squares(residual) / df, regression.least_noise)
    values = shares + regression.score(residual) / norms
    return Readings(values, noise / norms, values.clip(0), residual, df)


def _pass_messages(regression: Regression, prior: Prior, shares: Floats) -> Readings:
    residual = regression.compute_residual(shares)
    step, last_move = 0.7, np.zeros_like(shares)
    for _ in range(_MOST_ROUNDS):
        noise = max(sum_squares(residual) / regression.cells, regression.least_noise)
        values, variances = shares + regression.score(residual) / regression.norms, noise / regression.norms
        posterior = prior.learn(values, variances)
        fitted = min(float((posterior.variance / variances).sum()), 1.5 * regression.cells)
        move = (mean := posterior.mean) - shares
        # Onsager's term puts back the part of the noise that the fit has absorbed.
        renewed = regression.compute_residual(mean) + fitted / regression.cells * residual
        drift = np.abs(renewed - residual).max() / np.sqrt(noise)
        if max(np.abs(move / np.sqrt(variances)).max(), drift) < _SETTLED:
            break
        step = max(step * 0.7, 0.05) if move @ last_move < 0 else min(step * 1.1, 0.9)  # damps a swing
        change = renewed - residual
        if sum_squares(residual + step * change) > 1.1 * sum_squares(residual):
            # On a very long list, many candidates resemble a common value, and together they overshoot.
            step = max(-float(np.vdot(residual, change) / np.vdot(change, change)), 0.01)
        shares, residual, last_move = shares + step * move, residual + step * change, move
    return Readings(values, variances, mean, residual, regression.cells - fitted)


def _propagate_exactly(regression: Regression, prior: Prior, shares: Floats) -> Readings:
    """The prior is stood in for by one normal for each share, with `precisions` and `pulls` (× its mean)."""
    residual = regression.compute_residual(shares)
    scores = regression.score(residual) + regression.gram @ shares
    noise = max(sum_squares(residual) / regression.cells, regression.least_noise)
    precisions = 0.01 * regression.norms / noise
    pulls, previous = precisions * shares, np.full(len(shares), np.inf)
    for _ in range(_MOST_ROUNDS):
        factor = linalg.cholesky(regression.gram / noise + np.diag(precisions), lower=True)
        inverse = linalg.lapack.dtrtri(factor, lower=True)[0]
        spreads, means = (inverse**2).sum(axis=0), inverse.T @ (inverse @ (scores / noise + pulls))
        variances = 1 / np.maximum(1 / spreads - precisions, 1e-2)
        values = variances * (means / spreads - pulls)
        posterior = prior.learn(values, variances)
        shares = posterior.mean

        df = max(regression.cells - float((1 - precisions * spreads).sum()), 1.0)
        residual = regression.compute_residual(means)
        renewed = max(sum_squares(residual) / df, regression.least_noise)
        if np.abs((values - previous) / np.sqrt(variances)).max() < _SETTLED > abs(renewed / noise - 1):
            break
        # A posterior with two humps can be wider than its reading, which no normal prior allows.
        matched = (posterior.variance / variances).clip(1e-4, 0.999) * variances
        precisions = (precisions + 1 / matched - 1 / variances) / 2
        pulls = (pulls + shares / matched - values / variances) / 2
        precisions, pulls = (x * min(1.0, noise / renewed) for x in (precisions, pulls))
        noise, previous = renewed, values
    residual *= regression.cells / df
    return Readings(values, variances, shares, residual, df)
