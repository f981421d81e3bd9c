"""Correlations between true values, some of which were randomized."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from deniable.files.tables.cells import quote
from deniable.files.tables.reader import TableSource
from deniable.mechanisms.errors import InputError
from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.stats.arrays import Floats, Mask
from deniable.survey.data.layout import Given, Layout
from deniable.survey.data.loader import Survey, load_survey
from deniable.survey.data.sampling import SampleColumns
from deniable.survey.designs.base import explain_same
from deniable.survey.designs.specs import DesignSpec, load_design
from deniable.survey.regression.inference import Row, describe_estimate
from deniable.survey.regression.items import Amount, Trait, read_item

MAX_COLUMNS = 30
_COLUMNS = (
    Column("", "first"),
    Column("", "second"),
    Column("correlation", "estimate", "{:z.3f}".format),
    Column("std. error", "std_error", "{:.3f}".format),
    Column("95% interval", ("ci_low", "ci_high"), "{:z.3f}".format),
    Column("p", "p_value", formats.p_value),
    Column("n", "n", formats.whole),
)
_METHODS = (
    "Answers were randomized independently, which leaves covariances of their unbiased scores unchanged. "
    "Each covariance was divided by the standard deviations of the true values, on the rows that have both "
    "answers. Standard errors are linearized, and p-values test the covariance."
)


def correlate(
    data: TableSource,
    columns: Mapping[str, DesignSpec],
    *,
    yes: Given = None,
    no: Given = None,
    missing: Given = None,
    valid: Given = None,
    where: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Result:
    """Correlate each pair of `columns`, which gives each one's design: "direct" if it has none.

    `yes` and `no` apply to the randomized columns.
    """
    if not isinstance(columns, Mapping) or not 2 <= len(columns) <= MAX_COLUMNS:
        raise InputError(f"give from 2 to {MAX_COLUMNS} columns, each as --column NAME=DESIGN")
    sample = SampleColumns(weights, strata, cluster)
    designs = {name: load_design(spec) for name, spec in columns.items()}
    randomized = [name for name, design in designs.items() if not design.is_direct]
    survey = load_survey(
        data,
        randomized,
        [*columns],
        sample=sample,
        missing=missing,
        where=where,
        sheet=sheet,
        decimal=decimal,
    )
    table = survey.table
    items = []
    for name, design in designs.items():
        if design.group_count + design.answer_count > 2:
            raise InputError(
                f"{design.spec} cannot be correlated. Use survey regress, which fits its unknown rate."
            )
        own_yes, own_no = (None, None) if design.is_direct else (yes, no)
        items.append(read_item(table, design, Layout(columns=[name], yes=own_yes, no=own_no, valid=valid)))
    rows = [_correlate_pair(survey, pair) for pair in combinations(items, 2)]

    known = [row for row in rows if math.isfinite(row["estimate"])]
    points, lows, highs = ([row[key] for row in known] for key in ("estimate", "ci_low", "ci_high"))
    names = [f"{row['first']}, {row['second']}" for row in known]
    axis = "Correlation, with its 95% interval"
    outside = "Removing the noise can put a correlation outside -1 to 1. It is shown as it is."
    return Result(
        title="Correlations of the true values",
        sentence=_state(known),
        data={"n": max(row["n"] for row in rows), "correlations": rows},
        rows_key="correlations",
        tables=[Table(_COLUMNS, rows)],
        charts=[IntervalChart("Correlations", names, points, lows, highs, axis=axis, percent=False)]
        if known
        else [],
        notes=[
            *table.notes,
            *explain_same(designs.values()),
            *[outside] * any(abs(point) > 1 for point in points),
        ],
        warnings=[
            f"With the noise removed, {quote(row['first'])} or {quote(row['second'])} is not shown to vary, "
            "so their correlation has no bounds."
            for row in rows
            if math.isinf(row["ci_high"])
        ],
        methods=_METHODS,
    )


def _read_moments(item: Trait | Amount, rows: Mask) -> tuple[Floats, Floats]:
    """Numbers that are unbiased for each row's true value, and for the noise in the square of the first."""
    scores = item.scores(rows)
    return scores, scores * (scores - 1) if isinstance(item, Trait) else item.noise[rows]


def _correlate_pair(survey: Survey, pair: tuple[Trait | Amount, ...]) -> Row:
    rows = survey.keep_complete({item.column: item.blank for item in pair})
    sampling, n = rows.sampling, int(rows.kept.sum())
    weights, moments = sampling.weights / n, [_read_moments(item, rows.kept) for item in pair]
    gaps = [scores - weights @ scores for scores, _ in moments]
    terms = np.column_stack(
        [gaps[0] * gaps[1], *(gap**2 - noise for gap, (_, noise) in zip(gaps, moments, strict=True))]
    )
    means = weights @ terms
    influence = weights[:, None] * (terms - means)
    errors, freedom = np.sqrt(sampling.covariance(influence).diagonal()), sampling.effective_df(influence)
    row = {"first": pair[0].column, "second": pair[1].column, "n": n, "missing": rows.missing}
    row |= dict.fromkeys(("estimate", "std_error"), math.nan) | {"ci_low": -math.inf, "ci_high": math.inf}
    if means[1:].min() > 0 and n > 2:
        spread = math.sqrt(means[1] * means[2])
        linear = influence @ [1 / spread, *(-means[0] / spread / 2 / means[1:])]
        error = math.sqrt(sampling.covariance(linear[:, None])[0, 0])
        found = describe_estimate(means[0] / spread, error, freedom[0])
        is_bounded = (means[1:] > 2 * errors[1:]).all()
        row |= found if is_bounded else {"estimate": found["estimate"], "std_error": error}
    return row | {"p_value": describe_estimate(means[0], errors[0], freedom[0])["p_value"]}


def _state(rows: list[Row]) -> str:
    if not rows:
        return "No correlation can be estimated."
    top = min(rows, key=lambda row: row["p_value"])
    return (
        f"The {'clearest ' * (len(rows) > 1)}correlation, between {top['first']} and {top['second']}, is "
        f"{top['estimate']:z.2f} (95% interval {top['ci_low']:z.2f} to {top['ci_high']:z.2f})."
    )
