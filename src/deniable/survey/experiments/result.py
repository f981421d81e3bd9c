"""How a lift analysis reads: its tables, charts, sentence and methods."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from deniable.report import formats
from deniable.report.charts import MUTED, PALETTE, Chart, IntervalChart, label_days, shorten
from deniable.report.result import DISTRUST
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = Mapping[str, Any]
_MOST_NAMED = 3  # arms in the sentence


def points(difference: float) -> str:
    """A difference of shares, in percentage points."""
    return ("+" if difference > 0 else "") + formats.percent(difference).removesuffix("%")


def _signed_percent(lift: float) -> str:
    return formats.number(lift) if math.isinf(lift) else f"{100 * lift:+z,.1f}%"


def _times(factor: float) -> str:
    return f"{factor:,.2f}×"


def present_lift(data: Row, notes: Sequence[str], warnings: Sequence[str]) -> Result:
    level = f"{100 * (1 - data['alpha']):g}%"
    return Result(
        title=f"Lift over {data['control']['arm']} ({data['design']}, "
        f"ε {formats.state_epsilon(data['privacy']['epsilon'])})",
        sentence=DISTRUST * bool(warnings) + _state_finding(data, level),
        data=data,
        rows_key="arms",
        tables=_lay_out_tables(data, level),
        charts=_choose_charts(data, level),
        notes=[*notes, *_explain(data)],
        warnings=warnings,
        methods=_describe_methods(data, level),
    )


def _lay_out_tables(data: Row, level: str) -> list[Table]:
    arms = [
        Column("arm", "arm"),
        Column("users", "n", formats.whole),
        Column("reported", "reported", formats.whole),
        Column("true rate", "share", formats.percent),
        Column("std. error", "std_error", formats.percent),
        Column("variance inflation", "variance_inflation", _times),
    ]
    lifts = [
        Column("arm", "arm"),
        Column("lift, points", "estimate", points),
        Column(f"{level} interval", ("ci_low", "ci_high"), points),
        Column("relative lift", "relative", _signed_percent),
        Column(f"{level} interval", ("low", "high"), _signed_percent),
        Column("p (Holm)" if len(data["arms"]) > 1 else "p", "p_value", formats.p_value),
    ]
    rows = [
        {**arm, **arm["difference"], "relative": ratio["estimate"], "low": ratio["ci_low"]}
        | {"high": ratio["ci_high"]}
        for arm in data["arms"]
        for ratio in [arm["relative"]]
    ]
    return [Table(arms, [data["control"], *data["arms"]]), Table(lifts, rows)]


def _state_finding(data: Row, level: str) -> str:
    control = data["control"]["arm"]
    found = sorted((arm for arm in data["arms"] if arm["significant"]), key=lambda arm: arm["p_value"])
    if not found:
        best = max(data["arms"], key=lambda arm: arm["difference"]["estimate"])
        low, high = (points(best["difference"][side]) for side in ("ci_low", "ci_high"))
        alone = ", before allowing for several comparisons" * (
            len(data["arms"]) > 1 and not data["sequential"]
        )
        subject = best["arm"] if len(data["arms"]) == 1 else f"the leading arm, {best['arm']},"
        return (
            f"No difference from {control} is shown{' yet' if data['sequential'] else ''}: the lift of "
            f"{subject} may be anywhere from {low} to {high} points ({level} interval{alone})."
        )
    findings = [_state_lift(arm, control, level) for arm in found[:_MOST_NAMED]]
    if more := len(found) - len(findings):
        findings.append(f"The table has {formats.count_of(more, 'more arm')} with a clear difference.")
    if rest := len(data["arms"]) - len(found):
        findings.append(f"No difference is shown for {formats.count_of(rest, 'other arm')}.")
    return " ".join(findings)


def _state_lift(arm: Row, control: str, level: str) -> str:
    difference, relative = arm["difference"], arm["relative"]
    ratio = f", or {_signed_percent(relative['estimate'])}" if math.isfinite(relative["ci_high"]) else ""
    return (
        f"{arm['arm']} converts {'more' if difference['estimate'] > 0 else 'less'} than {control}: "
        f"{points(difference['estimate'])} points ({level} interval {points(difference['ci_low'])} to "
        f"{points(difference['ci_high'])}){ratio}."
    )


def _explain(data: Row) -> list[str]:
    notes = []
    if data["sequential"]:
        notes.append("These intervals and p-values hold however often you look, for all arms together.")
    else:
        notes.append("Valid for one look, at a size chosen beforehand. To look every day, use --sequential.")
    if any(math.isinf(arm["relative"]["ci_high"]) for arm in data["arms"]):
        notes.append("The control's true rate cannot be told from zero, so relative lift has no upper limit.")
    if any(not 0 <= arm["share"] <= 1 for arm in (data["control"], *data["arms"])):
        notes.append("Removing the noise can put a rate outside 0% to 100%. Clipping it would bias the lift.")
    return notes


def _describe_methods(data: Row, level: str) -> str:
    if data["sequential"]:
        inference = (
            f"Intervals are {level} normal-mixture confidence sequences (Robbins 1970) tuned for "
            f"{data['planned_users']:,} users an arm, with Bonferroni's correction across arms, and "
            "p-values come from the same mixture of the pooled statistic"
        )
    else:
        inference = (
            f"Intervals are {level} normal intervals for each comparison, and p-values come from the "
            "two-sided pooled normal test on the reported rates, or Fisher's exact test where an arm "
            "expects fewer than five events"
        )
    holm = ", with Holm's correction" if len(data["arms"]) > 1 else ""
    return (
        f"The conversions of {data['n']:,} users were each randomized once by the design {data['design']}. "
        f"Each arm's rate is the unbiased estimate from its reported rate. {inference}{holm}. Intervals take "
        "their variance at Agresti and Coull's rate, and those for relative lift are Fieller's."
    )


def _choose_charts(data: Row, level: str) -> list[Chart]:
    arms = data["arms"]
    axis = f"Lift in percentage points, with its {level} interval"
    sides = ([100 * arm["difference"][key] for arm in arms] for key in ("estimate", "ci_low", "ci_high"))
    estimates, lows, highs = sides
    title = f"Lift over {shorten(data['control']['arm'])}"
    names = [arm["arm"] for arm in arms]
    charts: list[Chart] = [IntervalChart(title, names, estimates, lows, highs, axis=axis, percent=False)]
    clearest = {arm["arm"] for arm in sorted(arms, key=lambda arm: arm["p_value"])[: len(PALETTE)]}
    days = [row for row in data["days"] if row["arm"] in clearest]
    if len({row["day"] for row in days}) > 1:
        which = f" of the {len(clearest)} clearest arms" * (len(clearest) < len(arms))
        charts.append(LiftOverTime(f"Lift{which} so far, with {level} intervals that hold every day", days))
    return charts


@dataclass(frozen=True)
class LiftOverTime:
    title: str
    days: Sequence[Row]
    height: float = 3.8

    def draw(self, axes: "Axes") -> None:
        axes.axhline(0, color=MUTED, linewidth=1)
        names = list(dict.fromkeys(row["arm"] for row in self.days))
        lines, extent = [], [0.0]
        for index, name in enumerate(names):
            rows = [row for row in self.days if row["arm"] == name]
            x: list[Any] = [
                r["day"] if isinstance(r["day"], int) else date.fromisoformat(r["day"]) for r in rows
            ]
            lift, low, high = (
                [100 * row["difference"][key] for row in rows] for key in ("estimate", "ci_low", "ci_high")
            )
            colour = PALETTE[index % len(PALETTE)]
            lines += axes.plot(x, lift, color=colour, marker=".")
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            extent += low[len(rows) // 5 :] + high[len(rows) // 5 :]  # the first days would dwarf the rest
        room = (max(extent) - min(extent)) / 5
        axes.set(ylabel="Percentage points", ylim=(min(extent) - room, max(extent) + room))
        if isinstance(self.days[0]["day"], int):
            axes.set_xlabel("Day")
            axes.locator_params(axis="x", integer=True)
        label_days(axes, x[0])
        axes.legend(lines, map(shorten, names), ncols=3, loc="lower right")
