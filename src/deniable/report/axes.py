"""Where a number falls along an axis of a page's chart, and which ticks fit beside it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from deniable.report.formats import visible

_PADDING = 0.04  # of the range, at each end
_MOST_STEPS = 7
_DAY_STEPS = (1, 2, 7, 14, 28, 56, 91, 182)
# How many characters fit along an axis on a phone, and on paper or a wider screen.
_NARROW, _WIDE = 27, 52
_OVERHANG = 2.6  # and beyond each end


@dataclass(frozen=True)
class Tick:
    place: float  # in percent of the axis
    label: str
    is_minor: bool = False  # its label is hidden on a phone


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_log: bool = False
    ticks: Sequence[Tick] = ()

    def locate(self, value: Any) -> float:
        """In percent of the axis. What lies far outside, an infinite limit too, is brought near."""
        place = 100 * (_measure(value, self.is_log) - self.low) / (self.high - self.low)
        return round(min(max(place, -100), 200), 2)


def fit_axis(
    values: Iterable[Any], percent: bool = False, log: bool = False, labels: Sequence[str] = ()
) -> Axis:
    """An axis that holds the finite ones of these numbers or dates. `labels` name the places 0, 1, 2 …."""
    given = [value for value in values if math.isfinite(_measure(value, log))] or [1]
    low, high = _measure(min(given), log), _measure(max(given), log)
    padding = _PADDING * ((abs(low) or 1) if math.isclose(low, high) else high - low)
    axis = Axis(low - padding, high + padding, log)
    if labels:
        marks: dict[Any, str] = dict(enumerate(map(visible, labels)))
    elif isinstance(given[0], date):
        marks = _mark_days(int(low), int(high))
    else:
        is_whole = not percent and all(isinstance(value, int) for value in given)
        numbers = _mark_decades(axis) if log else _mark_steps(axis, is_whole)
        marks = {x: f"{100 * x:z,.10g}%" if percent else f"{x:z,.12g}" for x in numbers}
    ticks = [Tick(axis.locate(value), label) for value, label in marks.items()]
    return replace(axis, ticks=[tick for tick in ticks if 0 <= tick.place <= 100])


def thin_out(axis: Axis) -> list[Tick]:
    """The ticks of a horizontal axis, with only as many labels as cannot touch or stick out."""
    ticks = _choose_ticks(axis.ticks, _WIDE)
    major = _choose_ticks(ticks, _NARROW)
    return [replace(tick, is_minor=tick not in major) for tick in ticks]


def _choose_ticks(ticks: Sequence[Tick], characters: int) -> list[Tick]:
    def fits(tick: Tick) -> bool:
        return len(tick.label) / 2 <= _OVERHANG + characters * min(tick.place, 100 - tick.place) / 100

    def rate(chosen: list[Tick]) -> tuple[bool, bool, int]:
        return len(chosen) > 1, any(tick.label in ("0", "0%") for tick in chosen), len(chosen)

    gap = min((b.place - a.place for a, b in itertools.pairwise(ticks)), default=100) / 100
    step = math.ceil((max((len(tick.label) for tick in ticks), default=0) + 1) / (gap * characters))
    return max(([*filter(fits, ticks[start::step])] for start in range(step)), key=rate)


def _measure(value: Any, log: bool) -> float:
    if isinstance(value, date):
        return value.toordinal()
    if log:
        return -math.inf if value <= 0 else math.log10(value)
    return float(value)


def _mark_steps(axis: Axis, is_whole: bool) -> list[float]:
    least = max((axis.high - axis.low) / _MOST_STEPS, int(is_whole))
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return [step * i for i in range(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)]


def _mark_decades(axis: Axis) -> list[float]:
    factors = (1, 2, 5) if axis.high - axis.low < 3 else (1,)
    return [x * 10.0**power for power in range(math.floor(axis.low), math.ceil(axis.high)) for x in factors]


def _mark_days(first: int, last: int) -> dict[date, str]:
    least = (last - first) / _MOST_STEPS
    step = next((days for days in _DAY_STEPS if days >= least), math.ceil(least))
    days = map(date.fromordinal, range(first, last + 1, step))
    return {day: f"{day.day} {day:%b}" if last - first < 365 else f"{day:%Y-%m}" for day in days}
