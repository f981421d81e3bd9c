"""The result of decoding or discovery, built from the estimate of each value."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.estimates import DetectionRule, Estimates
from deniable.report import formats
from deniable.report.charts import Chart, Histogram, IntervalChart, shorten
from deniable.report.record import Record
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

SHOWN_IN_FULL = 20  # a list this short is printed whole, detected or not
MOST_CHARTED = 30
MOST_BARS = 500
MOST_NAMED_TWINS = 100  # in one row's `same_as`, or the rows of a large group would grow with its square

_NUMBER = r"[-+−]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|inf|∞)"
_BIN = re.compile(
    rf"(?P<below><=?|≤|under|below|less than)?[\[(>=≥\s]*(?P<start>{_NUMBER})"
    rf"(?:\s*(?:,|-|–|\.\.|to under|to)\s*<?{_NUMBER})?\s*(?:[\])+]|or more|and over|and above)?",
    re.IGNORECASE,
)
_COLUMNS = (
    Column("value", "label"),
    Column("share", "share", formats.percent),
    Column("95% interval", ("ci_low", "ci_high"), formats.percent),
    Column("unbiased", "unbiased_share", formats.percent),
    Column("p-value", "p_value", formats.p_value),
    Column("detected", "detected", formats.yes_no),
)

Row = Mapping[str, Any]


def build_result(
    params: Params,
    reports: int,
    groups: Sequence[Sequence[str]],
    estimates: Estimates,
    detected: NDArray[np.bool_],
    *,
    title: str,
    sentence: str,
    methods: str,
    data: Mapping[str, Any],
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    marks: Mapping[str, NDArray[np.bool_]] | None = None,
) -> Result:
    """A row for each name, largest share first. The names of one group share its entry in `estimates`.

    `data` holds the JSON keys to add, such as `unlisted_share`, and `marks` those to add to each row.
    """
    rows = _build_rows(groups, estimates, {"detected": detected, **(marks or {})})
    leading = [group[0] for group in rows]
    whole = len(leading) <= SHOWN_IN_FULL
    shown = [{**row, "label": label_row(row)} for row in leading if whole or row["detected"]]
    own_notes = []
    if estimates.is_shrunk:
        own_notes.append(
            "Each share is shrunk towards what the other candidates suggest, which makes it more accurate "
            "on average. The unbiased figure beside it is not: use that one to add or average shares."
        )
    if twins := sum(len(group) for group in groups if len(group) > 1):
        own_notes.append(
            f"The hashes cannot tell {twins:,} candidates from one or more others. Each such group has one "
            "share, its total, which the counts cannot split."
        )
    if hidden := len(leading) - len(shown):
        own_notes.append(f"Not shown: {hidden:,} not detected. They are in --json and tidy().")
    return Result(
        title=title,
        sentence=sentence,
        data={
            "n": reports,
            "missing": 0,
            "privacy": {"epsilon_one": params.epsilon_one, "epsilon_infinity": params.epsilon_infinity},
            "shrunk": estimates.is_shrunk,
            **data,
            "estimates": [row for group in rows for row in group],
        },
        rows_key="estimates",
        tables=[Table(_COLUMNS if whole else _COLUMNS[:-1], shown)],
        charts=_choose_charts(leading),
        notes=[*notes, *own_notes, _describe_privacy(params)],
        warnings=warnings,
        methods=methods,
    )


def state_finding(
    groups: Sequence[Sequence[str]], estimates: Estimates, detected: NDArray[np.bool_], rule: DetectionRule
) -> str:
    top = int(np.argmax(np.where(detected, estimates.share, -1)))
    share, low, high = (
        formats.percent(x[top]) for x in (estimates.share, estimates.ci_low, estimates.ci_high)
    )
    name = label_row({"value": groups[top][0], "same_as": groups[top][1:]})
    figure = f"{share} (95% interval {low} to {high})"
    if len(groups) == 1:
        return f"The share of {name} is {figure}" + (
            "." if detected[0] else ", which cannot be told from zero."
        )
    count = f"of {len(groups):,} candidates at {rule}"
    if not detected.any():
        return f"Detected none {count}."
    return f"Detected {detected.sum():,} {count}. The most common is {name}, with {figure}."


def label_row(row: Row) -> str:
    """The value, or the first few of its group."""
    names = [shorten(name) if "same_as" in row else name for name in (row["value"], *row.get("same_as", ()))]
    return " or ".join(name or '""' for name in names[:3]) + " or …" * (len(names) > 3)


def _build_rows(
    groups: Sequence[Sequence[str]], estimates: Estimates, marks: Mapping[str, NDArray[np.bool_]]
) -> list[list[Row]]:
    order = np.lexsort((-estimates.unbiased_share, -estimates.share))
    arrays = {key: value for key, value in vars(estimates).items() if isinstance(value, np.ndarray)}
    arrays |= marks
    rows: list[list[Row]] = []
    for index, *figures in zip(order.tolist(), *(x[order].tolist() for x in arrays.values()), strict=True):
        names, group = groups[index], []
        for name in names:
            row = {"value": name, **dict(zip(arrays, figures, strict=True))}
            if len(names) > 1:
                others = [other for other in names[: MOST_NAMED_TWINS + 1] if other != name]
                row["same_as"] = others[:MOST_NAMED_TWINS]
            group.append(Record(row))
        rows.append([*group])
    return rows


def _choose_charts(rows: Sequence[Row]) -> list[Chart]:
    def series(chosen: Sequence[Row]) -> list[list[Any]]:
        figures = ([row[key] for row in chosen] for key in ("share", "ci_low", "ci_high"))
        return [[label_row(row) for row in chosen], *figures]

    charts: list[Chart] = []
    if 1 < len(rows) <= MOST_BARS:
        places = {row["value"]: place for row in rows if (place := _place_on_axis(row["value"])) is not None}
        if len(places) == len(rows):
            labels, shares, lows, highs = series(sorted(rows, key=lambda row: places[row["value"]]))
            charts.append(Histogram("Shares, in order of value", labels, shares, lows, highs))
    found = [row for row in rows if row["detected"]]
    if len(rows) <= SHOWN_IN_FULL:
        title, chosen = "Shares", rows
    elif not found:
        title, chosen = "The largest estimates, none of them detected", rows[:10]
    else:
        which = (
            f"The {MOST_CHARTED} largest of {len(found):,}" if len(found) > MOST_CHARTED else "Shares of the"
        )
        title, chosen = f"{which} detected values", found[:MOST_CHARTED]
    if chosen:
        labels, shares, lows, highs = series(chosen)
        charts.append(IntervalChart(title, labels, shares, lows, highs))
    return charts


def _place_on_axis(value: str) -> tuple[float, bool] | None:
    """Where a number, or a bin such as "<10", "10-20" or "[10, 20)", starts. None for other text."""
    if not (match := _BIN.fullmatch(value.strip())):
        return None
    return float(match["start"].replace("−", "-").replace("∞", "inf")), not match["below"]


def _describe_privacy(params: Params) -> str:
    one, lifetime = map(format_epsilon, (params.epsilon_one, params.epsilon_infinity))
    return f"Privacy: ε is {one} for one report, and {lifetime} for any number of reports of one value."
