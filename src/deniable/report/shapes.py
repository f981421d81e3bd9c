"""The geometry of a page's charts, in percent, so that they fill any width and their text keeps its size."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from deniable.report.axes import Axis, Tick, fit_axis, thin_out
from deniable.report.charts import Chart, HeatMap, IntervalChart, Numbers, Plot, Series

_WIDEST_BAR = 8  # percent
_SHADES = 5
_LINES_A_BLOCK = 30
_SHORT_HEADING, _SHORT_LABEL, _LABEL_LINE = 8, 16, 36  # characters

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Row:
    """One interval. A place is None where there is no such figure."""

    label: str
    estimate: float | None
    low: float | None
    high: float | None
    truth: float | None


@dataclass(frozen=True)
class Rows:
    chart: IntervalChart
    ticks: Sequence[Tick]
    zero: float
    blocks: Sequence[Sequence[Row]]  # each fits on a printed page, and has the axis
    has_long_labels: bool  # on a phone, they go above their intervals
    kind = "rows"


@dataclass(frozen=True)
class Shape:
    """A series as SVG paths in a box of 100 by 100, with y pointing down."""

    series: Series
    fill: str
    stroke: str
    points: Sequence[tuple[float, ...]] = ()


@dataclass(frozen=True)
class Shapes:
    chart: Plot
    x_axis: str
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    shapes: Sequence[Shape]
    kind = "shapes"


@dataclass(frozen=True)
class Shades:
    chart: HeatMap
    shades: Sequence[Sequence[int]]
    blocks: Sequence[Sequence[int]]  # of as many columns as a phone holds
    has_long_labels: bool  # letters stand for the columns, with a key
    kind = "shades"


def lay_out(chart: Chart) -> Rows | Shapes | Shades:
    if isinstance(chart, IntervalChart):
        return _lay_out_rows(chart)
    if isinstance(chart, HeatMap):
        return _lay_out_shades(chart)
    return _lay_out_plot(chart.to_plot())


def _lay_out_rows(chart: IntervalChart) -> Rows:
    rows = chart.list_rows()
    axis = fit_axis([0.0, *(x for row in rows for x in row[1:] if x is not None)], chart.percent)

    def locate(value: float | None) -> float | None:
        return None if value is None or math.isnan(value) else min(max(axis.locate(value), 0), 100)

    placed = [Row(label, *map(locate, figures)) for label, *figures in rows]
    longest = max(map(len, chart.labels))
    blocks = _divide(placed, math.ceil(_LINES_A_BLOCK / (1 + longest // _LABEL_LINE)))
    return Rows(chart, thin_out(axis), axis.locate(0), blocks, longest > _SHORT_LABEL)


def _lay_out_shades(chart: HeatMap) -> Shades:
    step = (max(map(max, chart.shares)) or 1) / _SHADES
    shades = [[round(share / step) for share in row] for row in chart.shares]
    has_key = max(map(len, chart.columns)) > _SHORT_HEADING
    return Shades(chart, shades, _divide(range(len(chart.columns)), 5 if has_key else 4), has_key)


def _divide(items: Sequence[_Item], most: int) -> list[Sequence[_Item]]:
    """Into the fewest blocks, of nearly equal size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _lay_out_plot(plot: Plot) -> Shapes:
    xs = [x for series in plot.series for x in series.x]
    ys = [y for series in plot.series for side in (series.y, *(series.interval or ())) for y in side]
    for series in plot.series:
        if series.mark == "bars":
            half = series.spacing / 2
            xs += [series.x[0] - half, series.x[-1] + half]
            ys.append(0.0)
    across = fit_axis(xs, log=plot.log_x, labels=plot.x_labels)
    up = fit_axis(plot.y_limits or ys, plot.percent, plot.log_y)
    years = sorted({str(x.year) for x in (min(xs), max(xs)) if isinstance(x, date)})
    shapes = [_trace(series, across, up) for series in plot.series]
    return Shapes(plot, plot.x_axis or " to ".join(years), thin_out(across), up.ticks, shapes)


def _trace(series: Series, across: Axis, up: Axis) -> Shape:
    def drop(values: Numbers) -> list[float]:
        return [round(100 - up.locate(y), 2) for y in values]

    xs, ys = [across.locate(x) for x in series.x], drop(series.y)
    ends = [*zip(xs, *map(drop, series.interval), strict=True)] if series.interval else []
    if series.mark == "bars":
        width = min(85 * series.spacing / (across.high - across.low), _WIDEST_BAR)
        (floor,) = drop([0])
        bars = (
            f"M{x - width / 2:.2f} {floor}V{y}h{width:.2f}V{floor}z"
            for run in _split(zip(xs, ys, strict=True))
            for x, y in run
        )
        whiskers = (f"M{x} {low}V{high}" for run in _split(ends) for x, low, high in run)
        return Shape(series, "".join(bars), "".join(whiskers))
    band = "".join(
        _join([*((x, low) for x, low, _ in run), *((x, high) for x, _, high in reversed(run))]) + "z"
        for run in _split(ends)
    )
    if series.mark == "band":
        return Shape(series, band, "")
    runs = [*_split(zip(xs, ys, strict=True))]
    points = [point for run in runs if series.mark == "points" or len(run) == 1 for point in run]
    return Shape(series, band, "" if series.mark == "points" else "".join(map(_join, runs)), points)


def _split(points: Iterable[tuple[float, ...]]) -> Iterator[list[tuple[float, ...]]]:
    """The runs between missing figures, where a line has gaps."""
    runs = itertools.groupby(points, lambda point: math.isnan(sum(point)))
    return (list(run) for is_missing, run in runs if not is_missing)


def _join(points: Sequence[tuple[float, ...]]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in points)
