"""Logistic regression of a randomized yes/no answer."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.data.sampling import Sampling
from deniable.survey.regression.basis import Basis
from deniable.survey.regression.fit import Fit, fit_likelihood
from deniable.survey.regression.likelihoods import Evidence, Logit
from deniable.survey.regression.maximum import Problem


def fit_logistic(
    basis: Basis, evidence: Evidence, sampling: Sampling, hypotheses: Mapping[str, Floats]
) -> Fit:
    width = len(basis.names)
    rates = [] if evidence.slopes is None else [width]
    start = np.append(np.zeros(width), [0.5] * len(rates))
    problem = Problem(Logit(basis.columns, evidence), sampling.weights, start, [(basis, slice(width))], rates)
    fit = fit_likelihood(problem, basis, sampling, hypotheses)
    return replace(fit, parameters=[fit.describe_rate(evidence.unknown, place) for place in rates])


def average_posterior(fit: Fit, evidence: Evidence) -> float:
    """The mean chance of the trait once each answer is taken into account, by Bayes' rule."""
    logits = fit.basis.columns @ fit.point[: len(fit.basis.names)]
    if_no, if_yes = evidence.at(fit.point[-1]).T
    if_yes = if_yes * np.exp(logits.clip(-300, 300))
    return float(np.average(if_yes / (if_no + if_yes), weights=fit.uncertainty.sampling.weights))
