"""How a regression reads: its tables, chart, finding and methods."""

from collections.abc import Callable
from dataclasses import asdict

from deniable.report import formats
from deniable.report.charts import Chart, IntervalChart
from deniable.report.result import Presentation
from deniable.report.table import Column, Table
from deniable.survey.regression.result import RegressionResult
from deniable.survey.regression.rows import ALL_PREDICTORS, INTERCEPT, ModelEstimate, Prediction

_MOST_NAMED, _MOST_CHARTED = 4, 40
_TERM, _P = Column("term", "term"), Column("p", "p_value", formats.p_value)


def present(result: RegressionResult) -> Presentation:
    rows = formats.count_of(result.n, "row")
    title = f"{result.model.capitalize()} regression of {result.outcome} ({result.design}), {rows}"
    return Presentation(title, _state(result), _lay_out(result), [_chart(result)], _describe_methods(result))


def _list_columns(show: Callable[[float], str]) -> list[Column]:
    interval = Column("95% interval", ("ci_low", "ci_high"), show)
    return [Column("estimate", "estimate", show), Column("std. error", "std_error", show), interval]


def _lay_out(result: RegressionResult) -> list[Table]:
    numbers, shares = _list_columns(formats.number), _list_columns(formats.percent)
    test = [Column("leaving out", "term"), Column("χ²", "statistic", formats.number), Column("df", "df", str)]
    tests = "Wald tests"
    if result.log_likelihood is not None:
        tests = f"Likelihood-ratio tests (log-likelihood {result.log_likelihood:,.2f})"
    everyone = [Prediction(at="everyone", **asdict(result.prevalence))] if result.prevalence else []
    effect = [Column("variable", "variable"), Column("change", "change"), *shares]
    return [
        Table([_TERM, *numbers, _P], result.terms),
        Table([Column("", "name"), *numbers], result.parameters, "Also fitted"),
        Table([_TERM, *numbers, _P], result.trait_terms or (), "Who has the randomized trait"),
        Table([*test, _P], [row for row in result.tests if row.term != INTERCEPT], tests),
        Table(effect, result.marginal_effects, "Average marginal effects, in points of prevalence"),
        Table([Column("at", "at"), *shares], [*everyone, *result.predictions], "Predicted prevalence"),
    ]


def _state(result: RegressionResult) -> str:
    slopes = [row for row in result.terms if row.term != INTERCEPT]
    if not slopes:
        return "The model has an intercept alone."
    clear = sorted((row for row in slopes if row.p_value < 0.05), key=lambda row: row.p_value)
    if not clear:
        overall = [row.p_value for row in result.tests if row.term == ALL_PREDICTORS]
        together = f" Together: {formats.state_p(overall[0])}." if overall else ""
        return f"No single predictor is shown to matter at the 5% level.{together}"
    named = [
        f"{'higher' if row.estimate > 0 else 'lower'} with {row.term} ({formats.state_p(row.p_value)})"
        for row in clear[:_MOST_NAMED]
    ]
    if len(clear) > len(named):
        named.append(f"and moves with {len(clear) - len(named)} more")
    subject = "chance that {} is truly yes" if result.model == "logistic" else "true value of {}"
    return f"The {subject.format(result.outcome)} is {', '.join(named)}, other terms being equal."


def _chart(result: RegressionResult) -> Chart:
    rows: dict[str, ModelEstimate] = {f"{x.variable}: {x.change}": x for x in result.marginal_effects}
    title, axis = "Average marginal effects", "Change in prevalence"
    if not rows:
        rows, title, axis = {row.term: row for row in result.terms}, "Coefficients", "Estimate"
    shown = [(label, row.estimate, row.ci_low, row.ci_high) for label, row in rows.items()][:_MOST_CHARTED]
    labels, points, lows, highs = zip(*shown, strict=True)
    axis += ", with its 95% interval"
    return IntervalChart(title, labels, points, lows, highs, axis=axis, percent=bool(result.marginal_effects))


def _describe_methods(result: RegressionResult) -> str:
    fit = "least squares on scores that are unbiased for the true values"
    if result.log_likelihood is not None:
        fit = "maximum likelihood, with the designs' known chances in the likelihood"
    errors = "robust (sandwich) estimates" if result.robust else "from the observed information"
    clusters = "" if result.clusters is None else f", over {result.clusters:,} clusters"
    sentences = [
        f"The outcome was collected by the design {result.design}.",
        *(f"The predictor {name} was randomized by {spec}." for name, spec in result.randomized.items()),
        f"A {result.model} model of the true answers was fitted to {result.n:,} complete rows by {fit}.",
        f"Standard errors are {errors}{clusters}.",
    ]
    if result.robust and result.log_likelihood is not None:
        sentences.append("The likelihood is weighted, and its tests have Rao and Scott's correction.")
    return " ".join(sentences)
