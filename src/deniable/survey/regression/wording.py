"""How a regression reads: its tables, chart, finding and methods."""

import math
from collections.abc import Callable
from dataclasses import asdict

from deniable.report import formats
from deniable.report.charts import Chart, IntervalChart
from deniable.report.result import Presentation
from deniable.report.table import Column, Table
from deniable.survey.regression.result import RegressionResult
from deniable.survey.regression.rows import (
    ALL_PREDICTORS,
    BETWEEN_ARMS,
    INTERCEPT,
    VERSUS,
    ModelEstimate,
    Prediction,
)

_MOST_NAMED = 4
_TERM, _P = Column("term", "term"), Column("p", "p_value", formats.p_value)


def present(result: RegressionResult) -> Presentation:
    rows = formats.count_of(result.n, "row")
    title = f"{result.model.capitalize()} regression of {result.outcome} ({result.design}), {rows}"
    return Presentation(title, _state(result), _lay_out(result), [_chart(result)], _describe_methods(result))


def _name_interval(result: RegressionResult) -> str:
    return f"{100 * result.level:g}% interval"


def _list_columns(result: RegressionResult, show: Callable[[float], str]) -> list[Column]:
    interval = Column(_name_interval(result), ("ci_low", "ci_high"), show)
    return [Column("estimate", "estimate", show), Column("std. error", "std_error", show), interval]


def _lay_out(result: RegressionResult) -> list[Table]:
    number, interval = formats.number, _name_interval(result)
    numbers, shares = _list_columns(result, number), _list_columns(result, formats.percent)
    odds = [
        Column("odds ratio", "odds_ratio", number),
        Column(interval, ("odds_ratio_ci_low", "odds_ratio_ci_high"), number),
    ]
    ratios = [row for row in result.terms if row.odds_ratio is not None and row.term != INTERCEPT]
    variance = [
        Column("by", "group"),
        Column("groups", "groups", formats.whole),
        Column("variance", "variance", number),
    ]
    test = [Column("leaving out", "term"), Column("χ²", "statistic", number), Column("df", "df", str), _P]
    tests = "Wald tests" if result.log_likelihood is None else "Likelihood-ratio tests"
    everyone = [Prediction(at="everyone", **asdict(result.prevalence))] if result.prevalence else []
    effect = [Column("variable", "variable"), Column("change", "change"), *shares]
    return [
        Table([_TERM, *numbers, _P], result.terms),
        Table([_TERM, *odds], ratios, "Odds ratios"),
        Table([*variance, numbers[-1], _P], result.random_effects, "Random intercepts"),
        Table([Column("", "name"), *numbers], result.parameters, "Also fitted"),
        Table([_TERM, *numbers, _P], result.trait_terms or (), "Who has the randomized trait"),
        Table([_TERM, *numbers, _P], result.anchor_terms or (), "Who answers with care"),
        Table(test, [row for row in result.tests if row.term != INTERCEPT], tests),
        Table(effect, result.marginal_effects, "Average marginal effects, in points of prevalence"),
        Table([Column("at", "at"), *shares], [*everyone, *result.predictions], "Predicted prevalence"),
        Table.of_facts(_list_facts(result), "Fit of the model"),
    ]


def _list_facts(result: RegressionResult) -> dict[str, str]:
    figures = {"log-likelihood": result.log_likelihood, "AIC": result.aic, "BIC": result.bic}
    facts = {
        name: f"{value:,.2f}"
        for name, value in figures.items()
        if value is not None and not math.isnan(value)
    }
    if (test := result.goodness_of_fit) is not None:
        facts["goodness of fit"] = (
            f"χ² = {test.statistic:.2f}, df = {test.df}, {formats.state_p(test.p_value)}"
        )
    return facts


def _state(result: RegressionResult) -> str:
    """A level is named only if its factor's test is significant, as many levels raise false alarms."""
    alpha, tests = 1 - result.level, {row.term: row for row in result.tests}
    own = [
        row for name, row in tests.items() if name not in (INTERCEPT, ALL_PREDICTORS, BETWEEN_ARMS, VERSUS)
    ]
    findings = []
    for test in (row for row in own if row.p_value < alpha):
        clear = [term for place in test.coefficients if (term := result.terms[place]).p_value < alpha]
        findings += [(x.p_value, f"{'higher' if x.estimate > 0 else 'lower'} with {x.term}") for x in clear]
        if not clear:
            findings.append((test.p_value, f"different by {test.term}"))
    if findings:
        named = [f"{text} ({formats.state_p(p_value)})" for p_value, text in sorted(findings)[:_MOST_NAMED]]
        if len(findings) > len(named):
            named.append(f"and moves with {len(findings) - len(named)} more")
        subject = "probability that {} is truly yes" if result.model == "logistic" else "true value of {}"
        sentence = f"The {subject.format(result.outcome)} is {', '.join(named)}, other terms being equal."
    elif not own:
        sentence = "The model has an intercept alone."
    elif all(math.isnan(row.p_value) for row in own):
        sentence = "No predictor can be tested."
    else:
        which = " that can be tested" if any(math.isnan(row.p_value) for row in own) else ""
        sentence = f"No single predictor{which} is shown to matter at the {100 * alpha:.6g}% level."
        if ALL_PREDICTORS in tests and not math.isnan(tests[ALL_PREDICTORS].p_value):
            sentence += f" Together: {formats.state_p(tests[ALL_PREDICTORS].p_value)}."
    if BETWEEN_ARMS in tests and tests[BETWEEN_ARMS].p_value < alpha:
        sentence += f" That is in the arm {result.reference_arm}; the arms differ"
        sentence += f" ({formats.state_p(tests[BETWEEN_ARMS].p_value)})."
    return sentence


def _chart(result: RegressionResult) -> Chart:
    rows: dict[str, ModelEstimate] = {f"{x.variable}: {x.change}": x for x in result.marginal_effects}
    title, axis = "Average marginal effects", "Change in prevalence"
    if not rows:
        rows, title, axis = {row.term: row for row in result.terms}, "Coefficients", "Estimate"
    shown = [(label, row.estimate, row.ci_low, row.ci_high) for label, row in rows.items()]
    labels, points, lows, highs = zip(*shown, strict=True)
    axis += f", with its {_name_interval(result)}"
    return IntervalChart(title, labels, points, lows, highs, axis=axis, percent=bool(result.marginal_effects))


def _describe_methods(result: RegressionResult) -> str:
    fit, errors = (
        "least squares on scores that are unbiased for the true values",
        "from the observed information",
    )
    if result.log_likelihood is not None:
        fit = "maximum likelihood, with the designs' known probabilities in the likelihood"
    if result.penalized:
        fit, errors = f"{fit} and Jeffreys' penalty added to it", "from the Fisher information"
    if result.robust:
        errors = "design-based (sandwich) estimates"
    clusters = "" if result.clusters is None else f", over {result.clusters:,} clusters"
    sentences = [
        f"The outcome was collected by the design {result.design}.",
        *(f"The predictor {name} was randomized by {spec}." for name, spec in result.randomized.items()),
        f"A {result.model} model of the true answers was fitted to {result.n:,} complete rows by {fit}.",
        *(
            f"Normal random intercepts by {x.group} were integrated out by quadrature."
            for x in result.random_effects
        ),
        f"Standard errors are {errors}{clusters}.",
    ]
    if result.anchor_terms:
        sentences.append("An anchor question corrects for random answering (Atsusaka and Stevenson 2023).")
    if result.reference_arm is not None:
        sentences.append(f"The arms were not pooled, and the reference arm is {result.reference_arm}.")
    if result.log_likelihood is not None:
        corrected = ", with Rao and Scott's correction" if result.robust else ""
        sentences.append(f"Confidence intervals and p-values are from the profile likelihood{corrected}.")
    return " ".join(sentences)
