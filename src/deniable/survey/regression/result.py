"""How a regression reads: its tables, charts, sentence and methods."""

from collections.abc import Mapping, Sequence
from typing import Any

from deniable.report import formats
from deniable.report.charts import Chart, IntervalChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.survey.regression.fit import ALL_PREDICTORS

Row = Mapping[str, Any]

_MOST_NAMED, _MOST_CHARTED = 4, 40
_P = Column("p", "p_value", formats.p_value)


def present_regression(data: Row, notes: Sequence[str], is_on_edge: bool) -> Result:
    warnings = []
    if is_on_edge:
        warnings.append(
            "The design's unknown rate was fitted at 0 or 1. The model may not fit, and errors are rough."
        )
    if data["clusters"] is not None and data["clusters"] < 15:
        warnings.append(f"With only {data['clusters']} clusters, the standard errors are rough.")
    scale = ["Coefficients are in log-odds of the true answer."] * (data["model"] == "logistic")
    return Result(
        title=f"{data['model'].capitalize()} regression of {data['outcome']} ({data['design']}), "
        f"{formats.count_of(data['n'], 'row')}",
        sentence=_state(data),
        data=data,
        rows_key="terms",
        tables=_lay_out_tables(data),
        charts=_choose_charts(data),
        notes=[*notes, *scale],
        warnings=warnings,
        methods=_describe_methods(data),
    )


def _figures(show: Any) -> list[Column]:
    interval = Column("95% interval", ("ci_low", "ci_high"), show)
    return [Column("estimate", "estimate", show), Column("std. error", "std_error", show), interval]


def _lay_out_tables(data: Row) -> list[Table]:
    numbers, shares = _figures(formats.number), _figures(formats.percent)
    is_ratio = data["log_likelihood"] is not None
    tests = [
        Column("leaving out", "term"),
        Column("χ²", "statistic", formats.number),
        Column("df", "df", str),
        _P,
    ]
    predictions = [{"at": "everyone", **data["prevalence"]}] if "prevalence" in data else []
    return [
        Table([Column("term", "term"), *numbers, _P], data["terms"]),
        Table([Column("", "name"), *numbers], data["parameters"], "Also fitted"),
        Table(
            [Column("term", "term"), *numbers, _P],
            data.get("trait_terms", ()),
            "Who has the randomized trait",
        ),
        Table(
            tests,
            [row for row in data["tests"] if row["term"] != "Intercept"],
            f"Likelihood-ratio tests (log-likelihood {data['log_likelihood']:,.2f})"
            if is_ratio
            else "Wald tests",
        ),
        Table(
            [Column("variable", "variable"), Column("change", "change"), *shares],
            data.get("marginal_effects", ()),
            "Average marginal effects, in points of prevalence",
        ),
        Table(
            [Column("at", "at"), *shares],
            [*predictions, *data.get("predictions", ())],
            "Predicted prevalence",
        ),
    ]


def _state(data: Row) -> str:
    slopes = [row for row in data["terms"] if row["term"] != "Intercept"]
    subject = f"The {'chance that' if data['model'] == 'logistic' else 'true value of'} {data['outcome']}"
    subject += " is truly yes" * (data["model"] == "logistic")
    if not slopes:
        return "The model has an intercept alone."
    clear = sorted((row for row in slopes if row["p_value"] < 0.05), key=lambda row: row["p_value"])
    if not clear:
        overall = [row["p_value"] for row in data["tests"] if row["term"] == ALL_PREDICTORS]
        together = f" Together: {formats.state_p(overall[0])}." if overall else ""
        return f"No single predictor is shown to matter at the 5% level.{together}"
    named = [
        f"{'higher' if row['estimate'] > 0 else 'lower'} with {row['term']} "
        f"({formats.state_p(row['p_value'])})"
        for row in clear[:_MOST_NAMED]
    ]
    more = f", and moves with {len(clear) - len(named)} more" * (len(clear) > len(named))
    return f"{subject} is {', '.join(named)}{more}, other terms being equal."


def _choose_charts(data: Row) -> list[Chart]:
    if effects := data.get("marginal_effects"):
        rows, labels = effects[:_MOST_CHARTED], [f"{row['variable']}: {row['change']}" for row in effects]
        title, axis = "Average marginal effects", "Change in prevalence, with its 95% interval"
    else:
        rows = data["terms"][:_MOST_CHARTED]
        labels, title, axis = [row["term"] for row in rows], "Coefficients", "Estimate, with its 95% interval"
    points, lows, highs = ([row[key] for row in rows] for key in ("estimate", "ci_low", "ci_high"))
    return [IntervalChart(title, labels[: len(rows)], points, lows, highs, axis=axis, percent=bool(effects))]


def _describe_methods(data: Row) -> str:
    if data["log_likelihood"] is None:
        fit = "by least squares on scores that are unbiased for the true values"
    else:
        fit = (
            f"by {'weighted ' * data['robust']}maximum likelihood, with the designs' known chances in the "
            "likelihood"
        )
    errors = "robust (sandwich) estimates" if data["robust"] else "from the observed information"
    clusters = "" if data["clusters"] is None else f", over {data['clusters']:,} clusters"
    predictors = "".join(
        f" The predictor {name} was randomized by {spec}." for name, spec in data["randomized"].items()
    )
    corrected = " Likelihood-ratio tests have Rao and Scott's correction."
    return (
        f"The outcome was collected by the design {data['design']}.{predictors} A {data['model']} model of "
        f"the true answers was fitted to {data['n']:,} complete rows {fit}. Standard errors are "
        f"{errors}{clusters}." + corrected * (data["robust"] and data["log_likelihood"] is not None)
    )
