"""From a fitted model to its result: the tests, the averages, and what a reader must be told."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from scipy import linalg

from deniable.files.tables.cells import list_values, quote
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.report.formats import state_p
from deniable.report.result import Caveat
from deniable.survey.designs.base import explain_same
from deniable.survey.estimation.rows import Privacy
from deniable.survey.regression.fit import Fit, Fitted, LikelihoodFit
from deniable.survey.regression.formulas import name_level
from deniable.survey.regression.margins import Margins
from deniable.survey.regression.model import Model
from deniable.survey.regression.result import RegressionResult
from deniable.survey.regression.rows import (
    ALL_PREDICTORS,
    BETWEEN_ARMS,
    INTERCEPT,
    VERSUS,
    Prediction,
    TermTest,
)

_FEWEST_CLUSTERS = 15
_POOR_FIT = 0.001  # the p-value below which there is a warning


def summarize(model: Model, fitted: Fitted, settings: Sequence[Mapping[str, object]]) -> RegressionResult:
    fit, outcome, n = fitted.fit, model.outcome, len(model.sample.cells)
    terms = fit.describe_terms(fit.basis, is_logit=not outcome.design.is_numeric)
    gradients, known = (
        fit.pad(fit.basis.to_terms),
        np.array([0 * term.std_error for term in terms]),
    )  # NaN spreads
    covariance = gradients @ fit.uncertainty.covariance @ gradients.T + known + known[:, None]
    result = RegressionResult(
        n=n,
        missing=model.rows.missing,
        excluded=model.excluded,
        dropped=model.rows.dropped,
        outcome=outcome.column,
        model="linear" if outcome.design.is_numeric else "logistic",
        design=outcome.spec,
        randomized={column: trait.spec for column, trait in model.traits.items()},
        privacy=Privacy(epsilon=outcome.epsilon),
        level=fit.level,
        reference_arm=model.arms.reference if model.arms else None,
        clusters=model.sample.sampling.used_units if model.is_clustered else None,
        robust=fit.uncertainty.scores is not None,
        goodness_of_fit=fitted.goodness_of_fit,
        terms=terms,
        covariance=tuple(map(tuple, covariance.tolist())),
        random_effects=fitted.random_effects,
        parameters=fitted.parameters,
        tests=_test_terms(model, fit),
        trait_terms=fitted.trait_terms,
        anchor_terms=fitted.anchor_terms,
        mean_posterior=fitted.mean_posterior,
        penalized=False,
        log_likelihood=None,
        aic=None,
        bic=None,
    )
    if isinstance(fit, LikelihoodFit):
        deviance = -2 * fit.log_likelihood
        count = float(np.trace(np.linalg.solve(fit.uncertainty.model_based, fit.uncertainty.covariance)))
        count = math.nan if fit.uncertainty.unreplicated.size else count
        aic, bic = deviance + 2 * count, deviance + math.log(n) * count
        result = replace(
            result, penalized=fit.problem.is_penalized, log_likelihood=fit.log_likelihood, aic=aic, bic=bic
        )
        if not outcome.design.is_numeric:
            result = _add_margins(result, model, fit, settings)
    designs = [design for item in (outcome, *model.traits.values()) for design in item.designs]
    notes = *model.notes, *explain_same(designs), *_list_notes(result, model)
    return replace(result, notes=notes, warnings=(*model.warnings, *_list_warnings(result, model, fit)))


def _test_terms(model: Model, fit: Fit) -> tuple[TermTest, ...]:
    places, basis = model.matrix.places, fit.basis
    if INTERCEPT in places and len(places) > 2:
        places[ALL_PREDICTORS] = [place for term, at in places.items() if term != INTERCEPT for place in at]
    if model.matrix.arm_places:
        places[BETWEEN_ARMS] = model.matrix.arm_places
    hypotheses = {term: basis.to_terms[at] for term, at in places.items()}
    if model.smaller is not None:
        coefficients, shares = basis.project(model.stack(model.smaller))
        hypotheses[VERSUS] = linalg.null_space((coefficients / np.linalg.norm(coefficients, axis=0)).T).T
        if not len(hypotheses[VERSUS]) or not np.allclose(shares, 1, rtol=1e-9):
            raise InputError(
                f"{argument('versus')} must be a smaller model than the formula, and contained in it"
            )
    tests = []
    for term, zeros in hypotheses.items():
        statistic, p_value = fit.test(fit.pad(zeros))
        at = tuple(places.get(term, ()))
        tests.append(
            TermTest(term=term, statistic=statistic, df=len(zeros), p_value=p_value, coefficients=at)
        )
    return tuple(tests)


def _add_margins(
    result: RegressionResult, model: Model, fit: LikelihoodFit, settings: Sequence[Mapping[str, object]]
) -> RegressionResult:
    margins = Margins(model.matrix.set({model.arms.column: model.arms.value} if model.arms else {}), fit)
    asked = [
        Prediction(
            at=", ".join(f"{k} = {name_level(x)}" for k, x in each.items()), **asdict(margins.predict(each))
        )
        for each in settings
    ]
    if model.traits:
        only = model.traits if len(model.traits) == 1 else ()
        contrasts = tuple(margins.contrast(name, "yes against no", 1.0, 0.0) for name in only)
        return replace(result, marginal_effects=contrasts, predictions=tuple(asked))
    effects, levels = margins.summarize(model.matrix)
    return replace(
        result, prevalence=margins.predict({}), marginal_effects=tuple(effects), predictions=(*asked, *levels)
    )


def _list_notes(result: RegressionResult, model: Model) -> list[str]:
    notes = []
    if result.model == "logistic":
        given = (
            "" if model.person is None else f", for a given {model.person}. Prevalences are averaged over all"
        )
        notes.append(f"Coefficients are in log-odds of the true answer{given}.")
    if result.penalized:
        notes.append(
            "The likelihood has no finite maximum or no finite interval, as when a group's answers are "
            "near what a prevalence of 0% or 100% would give. Jeffreys' penalty was added, which keeps the "
            "estimates finite."
        )
    if model.arms is not None and model.matrix.arm_places:
        means = "" if result.prevalence is None else ", the marginal effects and the prevalences"
        notes.append(
            f"The arms are not pooled. The formula's own terms{means} describe the arm "
            f"{quote(model.arms.reference)}, and the terms that name {quote(model.arms.column)} say how the "
            "others differ. To take all arms as measuring the same truth, give "
            f"{argument('pool_arms', True)}."
        )
    elif model.arms is not None and result.prevalence is not None:
        notes.append(f"Prevalences and marginal effects are those of the arm {quote(model.arms.reference)}.")
    return notes


def _list_warnings(result: RegressionResult, model: Model, fit: Fit) -> list[Caveat]:
    warnings = []
    shares = {"everyone": result.prevalence} | {row.at: row for row in result.predictions}
    untested = [term.term for term in result.terms if math.isnan(term.std_error)]
    untested = untested or [at for at, row in shares.items() if row and math.isnan(row.std_error)]
    if untested and fit.uncertainty.unreplicated.size:
        text = (
            f"No test or interval is possible for {list_values(untested)}: each rests on a single cluster, "
            "so its effect cannot be told from that cluster's own. A comparison needs several clusters on "
            "each side."
        )
        warnings.append(Caveat("predictor-is-cluster", text))
    if isinstance(fit, LikelihoodFit) and fit.problem.list_rates_on_edge(fit.point):
        text = "The design's unknown rate was fitted at 0 or 1. The model may not fit, and errors are rough."
        warnings.append(Caveat("rate-on-edge", text))
    if outside := [at for at, row in shares.items() if row and row.in_range < _POOR_FIT / len(shares)]:
        text = (
            f"The answers at {list_values(outside)} lie beyond what the design can give at any prevalence. "
            "Check the design, and that yes and no are not swapped. People may not have followed the "
            "instructions."
        )
        warnings.append(Caveat("contradicts-design", text))
    units = model.sample.sampling.used_units
    if model.sample.sampling.clusters is not None and units < _FEWEST_CLUSTERS:
        text = f"With only {units} clusters, the standard errors are rough."
        warnings.append(Caveat("few-clusters", text))
    if result.goodness_of_fit is not None and result.goodness_of_fit.p_value < _POOR_FIT:
        text = (
            f"The reports do not match the model ({state_p(result.goodness_of_fit.p_value)}). A term may be "
            "missing, or the design may not be the one that people followed."
        )
        warnings.append(Caveat("poor-fit", text))
    return warnings
