"""A decoded result beside the truth, for populations whose truth is known."""

from collections.abc import Mapping
from typing import Any

from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

_ROWS_SHOWN = 20
_COLUMNS = (
    Column("value", "value"),
    Column("truth", "true_share", formats.percent),
    Column("estimate", "share", formats.percent),
    Column("95% interval", ("ci_low", "ci_high"), formats.percent),
    Column("detected", "detected", formats.yes_no),
)


def compare_with_truth(decoded: Result, truth: Mapping[str, float], title: str, origin: str) -> Result:
    """`truth` has the share of each value that anyone held. `origin` says how the reports came about."""
    rows = [{**row, "true_share": truth.get(row["value"], 0.0)} for row in decoded.estimates]
    rows.sort(key=lambda row: -max(row["true_share"], row["share"] * row["detected"]))
    detected = [row for row in rows if row["detected"]]
    # Candidates that the hashes cannot tell apart are estimated as one group.
    held = [
        sum(truth.get(value, 0.0) for value in {row["value"], *row.get("same_as", ())}) for row in detected
    ]
    score = {
        "detected": len(detected),
        "false_detections": held.count(0),
        "intervals_holding_truth": sum(
            row["ci_low"] <= share <= row["ci_high"] for row, share in zip(detected, held, strict=True)
        ),
        "largest_missed_share": max((row["true_share"] for row in rows if not row["detected"]), default=0.0),
    }
    shown = rows[:_ROWS_SHOWN]
    labels, shares, lows, highs, truths = (
        [row[key] for row in shown] for key in ("value", "share", "ci_low", "ci_high", "true_share")
    )
    heading = f"The {len(shown)} most common of {len(rows):,} candidates" if len(rows) > len(shown) else ""
    return Result(
        title=title,
        sentence=_describe(score, decoded.n),
        data={**decoded.data, "estimates": rows, "score": score},
        rows_key="estimates",
        tables=[Table(_COLUMNS, shown, heading)],
        charts=[IntervalChart("Truth and estimate", labels, shares, lows, highs, truths)],
        notes=decoded.notes,
        warnings=decoded.warnings,
        methods=f"{origin} {decoded.methods}",
    )


def _describe(score: Mapping[str, Any], reports: int) -> str:
    start = f"From {formats.count_of(reports, 'report')} the decoder detected "
    if score["detected"]:
        start += (
            f"{formats.count_of(score['detected'], 'value')}, {score['false_detections']} of them falsely, "
            f"and {score['intervals_holding_truth']} of their intervals hold the truth."
        )
    else:
        start += "nothing."
    if missed := score["largest_missed_share"]:
        return f"{start} The most common value that it missed had {formats.percent(missed)}."
    return start
