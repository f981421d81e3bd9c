"""How an estimate reads: its tables, chart, sentence, warnings and methods."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.result import DISTRUST
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.survey.designs.specs import name_design
from deniable.survey.estimation.carelessness import CROSSWISE, explain_same
from deniable.survey.estimation.estimators import MEAN
from deniable.survey.estimation.subgroups import Study

Row = Mapping[str, Any]
Format = Callable[[float], str]

_MOST_CHARTED = 40
_FEW_NUMBERS = 100


def present_estimate(data: Row, study: Study, notes: Sequence[str], what_if: bool) -> Result:
    key, is_crosswise = study.key, name_design(study.estimator.design) in CROSSWISE
    show: Format = formats.number if key == MEAN else formats.percent
    doubts = _find_contradictions(data, key)
    tables = _lay_out_tables(data, key, show)
    if "what_if" in data and (what_if or is_crosswise):
        tables.append(_lay_out_what_if(data["what_if"], "different" if is_crosswise else "no"))
    rows = [*data["estimates"], *({**row, "arm": "asked directly"} for row in data.get("direct", ()))]
    rows = [row for row in rows if math.isfinite(row["ci_high"] - row["ci_low"])][:_MOST_CHARTED]
    points, lows, highs = ([row[name] for row in rows] for name in (key, "ci_low", "ci_high"))
    axis = f"{key.capitalize()}, with its 95% interval"
    chart = IntervalChart(
        "Estimates", [*map(_label, rows)], points, lows, highs, axis=axis, percent=key != MEAN
    )
    return Result(
        title=f"{formats.count_of(data['n'], 'randomized ' * (data['design'] != 'direct') + 'answer')} "
        f"({data['design']}, ε {formats.state_epsilon(data['privacy']['epsilon'])})",
        sentence=DISTRUST * bool(doubts) + _state(data, key, show),
        data=data,
        rows_key="estimates",
        tables=tables,
        charts=[chart] if rows else [],
        notes=[*notes, *_explain(data, study)],
        warnings=[*doubts, *_warn(data, key)],
        methods=_describe_methods(data, study),
    )


def _label(row: Row) -> str:
    return ", ".join(row[name] for name in ("group", "value", "arm") if name in row)


def _lay_out_tables(data: Row, key: str, show: Format) -> list[Table]:
    def lay_out(name: str, label: Column, figure: str, title: str, *more: Column) -> Table:
        rows = data.get(name, ())
        group = [Column(data["by"], "group")] if rows and "group" in rows[0] else []
        interval = Column("95% interval", ("ci_low", "ci_high"), show)
        columns = [
            *group,
            label,
            Column(figure, figure, show),
            Column("std. error", "std_error", show),
            interval,
        ]
        return Table([*columns, *more], rows, title)

    value, size = Column("" if key == MEAN else "answer", "value"), Column("n", "n", formats.whole)
    is_outside = key != MEAN and any(abs(row[key] - row["bounded_share"]) > 1e-9 for row in data["estimates"])
    bounded = [Column("bounded", "bounded_share", show)] * is_outside
    tables = [
        lay_out("estimates", value, key, "", *bounded, size),
        lay_out("overall", value, key, "Everyone", size),
        lay_out("parameters", Column("", "label"), "estimate", "Also estimated"),
        lay_out("direct", value, key, "Asked directly", size),
        lay_out(
            "differences",
            value,
            "estimate",
            "Randomized less direct",
            Column("p", "p_value", formats.p_value),
        ),
    ]
    if contrasts := data.get("contrasts"):
        tables.append(lay_out("contrasts", value, "estimate", f"Difference from {contrasts[0]['against']}"))
    if "total" in data["estimates"][0]:
        columns = [
            *tables[0].columns[: 1 + ("by" in data)],
            Column("total", "total", formats.number),
            Column("std. error", "total_std_error", formats.number),
            Column("95% interval", ("total_ci_low", "total_ci_high"), formats.number),
        ]
        tables.insert(1, Table(columns, data["estimates"], "In the population"))
    return tables


def _lay_out_what_if(rows: Sequence[Row], no: str) -> Table:
    def describe(row: Row) -> str:
        share, low, high = (formats.percent(row[name]) for name in ("share", "ci_low", "ci_high"))
        return f"{share} ({low} to {high})"

    columns = [
        Column("if so many", "careless", "{:.0%}".format),
        Column("answered at random", "at_random", describe),
        Column(f'always said "{no}"', "always_no", describe),
    ]
    return Table(columns, rows, "The share among careful respondents")


def _state(data: Row, key: str, show: Format) -> str:
    rows = data.get("overall", data["estimates"])
    top = max(rows, key=lambda row: row[key])
    if math.isnan(top[key]):
        return "There is no estimate: the anchor question suggests that everyone answered at random."
    figure = f"{show(top[key])} (95% interval {show(top['ci_low'])} to {show(top['ci_high'])})"
    if key == MEAN:
        sentence = f"The true mean is estimated at {figure}."
    elif len(rows) > 1:
        sentence = f"The most common true answer is estimated to be {top['value']}, at {figure}."
    else:
        sentence = f"The share whose true answer is yes is estimated at {figure}."
    if not math.isnan(p := data.get("test", {}).get("p_value", math.nan)):
        sentence += (
            f" It {'differs' if p < 0.05 else 'is not shown to differ'} by {data['by']} "
            f"({formats.state_p(p)})."
        )
    if "by" not in data and len(gaps := data.get("differences", ())) == 1:
        sentence += (
            f" Asked directly it is {show(data['direct'][0][key])} ({formats.state_p(gaps[0]['p_value'])})."
        )
    return sentence


def _find_contradictions(data: Row, key: str) -> list[str]:
    doubts = []
    shares = [] if key == MEAN else [*data["estimates"], *data.get("overall", ())]
    if outside := [row for row in shares if row["ci_high"] < 0 or row["ci_low"] > 1]:
        doubts.append(
            f"The data contradict the design: the whole interval for {_label(outside[0])} lies outside 0% "
            "to 100%. The design may be the wrong one, the labels swapped, or people may not have followed "
            "the instructions."
        )
    if any(
        x["name"] == "careful" and (x["ci_high"] < 0 or x["ci_low"] > 1) for x in data.get("parameters", ())
    ):
        doubts.append(
            "The anchor contradicts the design: no share of careful answers could give it. Check "
            "--anchor-rate, and which option means the same."
        )
    if data.get("fit", {}).get("p_value", 1) < 0.05:
        doubts.append(
            f"The two groups disagree ({formats.state_p(data['fit']['p_value'])}), so the design does not "
            "fit: some respondents preferred one option, whatever the instructions."
        )
    return doubts


def _warn(data: Row, key: str) -> list[str]:
    warnings = []
    for row in data.get("parameters", ()):
        if row["name"] == "careful" and row["ci_low"] <= 0 <= row["ci_high"]:
            warnings.append(
                "The anchor cannot rule out that everyone answered at random, so nothing is known."
            )
        elif (
            key != MEAN
            and row["name"] not in ("careful", "uncorrected")
            and (row["ci_high"] < 0 or row["ci_low"] > 1)
        ):
            warnings.append(
                f'The interval for "{row["label"]}" lies outside 0% to 100%, so the model does not fit.'
            )
    if key == MEAN and any(map(_is_too_skewed, data["estimates"])):
        warnings.append(
            "The numbers are too skewed for so few answers, so the interval for a mean may be too narrow."
        )
    elif key == MEAN and min(row["n"] for row in data["estimates"]) < _FEW_NUMBERS:
        warnings.append(
            f"With under {_FEW_NUMBERS} answers, rare large numbers may be missing from the sample, and the "
            "interval for a mean is then too narrow."
        )
    return list(dict.fromkeys(warnings))


def _is_too_skewed(row: Row) -> bool:
    """Cochran's rule asks for n above 25 × skewness². Short of that, an interval is this lopsided."""
    return bool(abs(row["ci_low"] + row["ci_high"] - 2 * row[MEAN]) > 0.58 * row["std_error"])


def _explain(data: Row, study: Study) -> list[str]:
    notes = []
    if data["missing"]:
        notes.append(f"Left out {formats.count_of(data['missing'], 'row')} with no answer.")
    if study.key != MEAN and any(abs(row["share"] - 0.5) > 0.5 + 1e-9 for row in data["estimates"]):
        notes.append(
            "Removing the noise can put an estimate outside 0% to 100%. It is shown as it is, since clipping "
            'would bias it. "Bounded" is the nearest possible share.'
        )
    notes += explain_same([study.estimator.design])
    if "fit" in data and data["fit"]["p_value"] >= 0.05:
        notes.append(
            f"The two groups agree, as the design requires ({formats.state_p(data['fit']['p_value'])})."
        )
    if study.sample.population is not None and study.sample.weights is not None:
        notes.append(f"The weights were scaled to add up to the population, {study.sample.population:,}.")
    return notes


def _describe_methods(data: Row, study: Study) -> str:
    sampling, design = study.estimator.sampling, study.estimator.design
    if study.key == MEAN:
        interval = "Student's, widened for skew"
    elif study.estimator.score_table is None:
        interval = "combined from each group's Clopper–Pearson interval (Zou and Donner 2008)"
    elif (
        sampling.is_complex or sampling.is_finite or np.unique(study.estimator.score_table.round(9)).size > 2
    ):
        interval = "Clopper and Pearson's at the effective sample size (Korn and Graubard 1998)"
    else:
        interval = "exact (Clopper–Pearson), mapped from the rate of reported answers"
    steps = [
        f"{data['n']:,} answers were randomized by the design {design.spec} (ε "
        f"{formats.state_epsilon(design.epsilon)}).",
        f"Estimates are unbiased for the known noise, and 95% intervals are {interval}.",
    ]
    if sampling.is_complex:
        steps.append(f"Means are weighted, and variances linearized, with {data['df']:,} degrees of freedom.")
    if sampling.is_finite:
        steps.append(
            "Variances have a finite-population factor, which does not reduce the noise of randomizing."
        )
    if study.anchors is not None:
        steps.append(
            "An anchor question corrected for random answering, with Fieller's interval for the ratio."
        )
    if "test" in data:
        steps.append(
            "Subgroups were compared by Pearson's test on the reports, or Wald's where that does not apply."
        )
    return " ".join(steps)
