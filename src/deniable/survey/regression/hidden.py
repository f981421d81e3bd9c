"""Regression on randomized yes/no predictors. A hidden state is one combination of their true values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.data.sampling import Sampling
from deniable.survey.regression.basis import Basis
from deniable.survey.regression.fit import Fit, fit_likelihood
from deniable.survey.regression.formulas import ModelMatrix
from deniable.survey.regression.inference import Row, as_share
from deniable.survey.regression.likelihoods import (
    Evidence,
    Likelihood,
    Logit,
    Membership,
    Mixture,
    Normal,
    Report,
)
from deniable.survey.regression.linear import fit_linear
from deniable.survey.regression.maximum import Problem

MAX_PREDICTORS = 3


@dataclass(frozen=True)
class States:
    """The model matrix as it would be in each hidden state, stacked in one basis."""

    predictors: Sequence[str]
    truths: Sequence[tuple[int, ...]]
    stacked: Floats
    basis: Basis

    @classmethod
    def of(cls, matrix: ModelMatrix, predictors: Sequence[str]) -> "States":
        truths = list(itertools.product((0, 1), repeat=len(predictors)))
        stacked = stack_states(matrix, predictors)
        return cls(predictors, truths, stacked, Basis.of(stacked, matrix.names))

    @property
    def columns(self) -> list[Floats]:
        return np.split(self.basis.columns, len(self.truths))


def stack_states(matrix: ModelMatrix, predictors: Sequence[str]) -> Floats:
    used = matrix.predictors.aliases
    return np.vstack(
        [
            matrix.with_values({name: x for name, x in zip(predictors, truths, strict=True) if name in used})
            for truths in itertools.product((0.0, 1.0), repeat=len(predictors))
        ]
    )


def fit_by_moments(
    states: States,
    scores: Sequence[Floats],
    outcome: Floats,
    sampling: Sampling,
    hypotheses: Mapping[str, Floats],
) -> Fit:
    """Answers are randomized independently, so a product of their scores is unbiased for a state."""
    chances = [
        np.prod([score if truth else 1 - score for score, truth in zip(scores, truths, strict=True)], axis=0)
        for truths in states.truths
    ]
    return fit_linear(
        states.basis, list(zip(states.columns, chances, strict=True)), outcome, sampling, hypotheses
    )


def fit_by_likelihood(
    states: States,
    evidence: Sequence[Evidence],
    traits: Basis,
    outcome: Evidence | Floats,
    sampling: Sampling,
    hypotheses: Mapping[str, Floats],
) -> tuple[Fit, list[Row]]:
    """The joint fit, and the terms of the model for the traits. A yes/no outcome comes as evidence."""
    basis, width, rows = states.basis, len(states.basis.names), len(sampling.weights)
    outcomes: list[Likelihood]
    if isinstance(outcome, Evidence):
        outcomes = [Logit(x, outcome) for x in states.columns]
        first, unit = np.append(np.zeros(width), [0.5] * (outcome.slopes is not None)), 1.0
    else:
        # The fit sees the outcome in units of its residuals, where steps and tolerances have their
        # usual size.
        repeated = np.tile(outcome, len(states.truths))
        plain = basis.columns.T @ repeated / len(repeated)
        unit = float(np.sqrt(np.mean((repeated - basis.columns @ plain) ** 2))) or 1.0
        outcomes, first = [Normal(x, outcome / unit) for x in states.columns], np.append(plain / unit, 0)
    membership = np.zeros((len(states.truths) - 1) * len(traits.names))
    starts = [first, membership, *(np.full(int(each.slopes is not None), 0.5) for each in evidence)]
    slices = list(itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *map(len, starts)]))))
    parts = [
        [outcomes[state], Membership(traits.columns, state), *map(Report, evidence, truths)]
        for state, truths in enumerate(states.truths)
    ]
    unknown = {
        place.stop - 1: f"{each.unknown}{name}"
        for each, name, place in zip(
            [outcome, *evidence],
            ["", *(f" ({name})" for name in states.predictors)],
            [slices[0], *slices[2:]],
            strict=True,
        )
        if isinstance(each, Evidence) and each.slopes is not None
    }
    firsts = range(slices[1].start, slices[1].stop, len(traits.names))
    logits = [(basis, slice(width))] if isinstance(outcome, Evidence) else []
    labelled = [_label(traits, states, truths) for truths in states.truths[1:]]
    logits += [(each, slice(at, at + len(traits.names))) for each, at in zip(labelled, firsts, strict=True)]
    problem = Problem(Mixture(parts, slices), sampling.weights, np.concatenate(starts), logits, list(unknown))
    fit = fit_likelihood(problem, basis, sampling, hypotheses)
    parameters = [fit.describe_rate(name, place) for place, name in unknown.items()]
    if not isinstance(outcome, Evidence):
        parameters.insert(0, _describe_sigma(fit, width, unit))
        fit = replace(
            fit,
            basis=replace(basis, to_terms=basis.to_terms * unit),
            log_likelihood=(fit.log_likelihood or 0) - rows * math.log(unit),
        )
    parameters += _describe_prevalences(fit, states, traits, slices[1])
    trait_terms = [
        row for each, at in zip(labelled, firsts, strict=True) for row in fit.describe_terms(each, at)
    ]
    return replace(fit, parameters=parameters), trait_terms


def _label(traits: Basis, states: States, truths: Sequence[int]) -> Basis:
    state = " and ".join(itertools.compress(states.predictors, truths)) + " only" * (not all(truths))
    return replace(traits, names=[f"{state} ~ {name}" for name in traits.names])


def _describe_sigma(fit: Fit, place: int, unit: float) -> Row:
    row = fit.describe_parameter("sigma", place)
    row |= {key: unit * math.exp(row[key]) for key in ("estimate", "ci_low", "ci_high")}
    return row | {"std_error": row["std_error"] * row["estimate"]}


def _describe_prevalences(fit: Fit, states: States, traits: Basis, place: slice) -> list[Row]:
    weights, rows = fit.uncertainty.sampling.weights, []
    members = [Membership(traits.columns, state)(fit.point[place]) for state in range(len(states.truths))]
    for name, has_trait in zip(states.predictors, zip(*states.truths, strict=True), strict=True):
        carriers = list(itertools.compress(members, has_trait))
        shares = np.sum([np.exp(member.values) for member in carriers], axis=0)
        gradient = np.sum(
            [(weights * np.exp(member.values)) @ member.scores() for member in carriers], axis=0
        )
        mean = np.average(shares, weights=weights)
        gradients = fit.spread(gradient[None] / len(weights), place.start)
        (row,) = fit.uncertainty.describe(np.array([mean]), gradients, (shares - mean)[:, None])
        rows.append({"name": f"prevalence ({name})", **as_share(row)})
    return rows
