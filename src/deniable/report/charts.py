"""The charts that results share. Each is plain data until it is drawn, so matplotlib loads late."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Protocol

from deniable.report.formats import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
ESTIMATE, TRUTH, MUTED = PALETTE[0], PALETTE[1], "#8A94A0"
PERCENT = "{x:.4g}%"
_LONGEST_LABEL = 36


class Chart(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def height(self) -> float:
        """In inches."""

    def draw(self, axes: "Axes") -> None: ...


def shorten(label: object) -> str:
    text = visible(label)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def label_days(axes: "Axes", example: object) -> None:
    """Tidy the x axis, if it holds dates like this one."""
    if isinstance(example, date):
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ticks = AutoDateLocator(minticks=1, maxticks=10)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]


def _scaled(values: Sequence[float], percent: bool) -> list[float]:
    return [100 * value if percent else value for value in values]


@dataclass(frozen=True)
class IntervalChart:
    """A dot and an interval for each label, top to bottom, with the truth where it is known."""

    title: str
    labels: Sequence[str]
    estimates: Sequence[float]
    lows: Sequence[float]
    highs: Sequence[float]
    truths: Sequence[float] | None = None
    axis: str = "Share, with its 95% interval"
    percent: bool = True

    @property
    def height(self) -> float:
        return 1.3 + 0.26 * len(self.labels)

    def draw(self, axes: "Axes") -> None:
        places = range(len(self.labels))
        estimates, lows, highs = (_scaled(x, self.percent) for x in (self.estimates, self.lows, self.highs))
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.hlines(places, lows, highs, color=ESTIMATE, linewidth=2)
        axes.plot(estimates, places, "o", color=ESTIMATE, markersize=5, label="estimate")
        if self.truths is not None:
            truths = _scaled(self.truths, self.percent)
            axes.plot(truths, places, "|", color=TRUTH, markersize=12, markeredgewidth=2, label="truth")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        axes.set_yticks(places, [shorten(label) for label in self.labels])
        axes.set(xlabel=self.axis, ylim=(len(self.labels) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)
        if self.percent:
            axes.xaxis.set_major_formatter(PERCENT)


@dataclass(frozen=True)
class Histogram:
    """Shares of ordered values or bins, left to right, with their intervals."""

    title: str
    labels: Sequence[str]
    estimates: Sequence[float]
    lows: Sequence[float]
    highs: Sequence[float]
    truths: Sequence[float] | None = None
    height: float = 3.6

    def draw(self, axes: "Axes") -> None:
        places = range(len(self.labels))
        estimates, lows, highs = (_scaled(x, True) for x in (self.estimates, self.lows, self.highs))
        axes.bar(places, estimates, width=0.9, color=ESTIMATE, alpha=0.55, label="estimate")
        axes.vlines(places, lows, highs, color=ESTIMATE, linewidth=1, label="95% interval")
        if self.truths is not None:
            axes.plot(places, _scaled(self.truths, True), color=TRUTH, label="truth")
        labels = [shorten(label) for label in self.labels]
        step = 1 + len(labels) * (max(map(len, labels), default=0) + 3) // 80
        axes.set_xticks(places[::step], labels[::step])
        axes.yaxis.set_major_formatter(PERCENT)
        axes.set_ylabel("Share")
        axes.grid(axis="x", visible=False)
        axes.legend()


@dataclass(frozen=True)
class LineChart:
    """Named lines over one x axis, each with a shaded (low, high) band if `bands` has its name."""

    title: str
    x: Sequence[Any]  # numbers or dates
    lines: Mapping[str, Sequence[float]]
    x_axis: str
    y_axis: str
    bands: Mapping[str, tuple[Sequence[float], Sequence[float]]] | None = None
    percent: bool = False
    log_x: bool = False
    log_y: bool = False
    height: float = 3.6

    def draw(self, axes: "Axes") -> None:
        drawn = []
        for name, values in self.lines.items():
            drawn += axes.plot(self.x, _scaled(values, self.percent))
            if self.bands and name in self.bands:
                low, high = (_scaled(side, self.percent) for side in self.bands[name])
                axes.fill_between(self.x, low, high, color=drawn[-1].get_color(), alpha=0.15, linewidth=0)
        axes.set(xscale="log" if self.log_x else "linear", yscale="log" if self.log_y else "linear")
        axes.set(xlabel=self.x_axis, ylabel=self.y_axis)
        label_days(axes, self.x[0])
        # The default labels of a log axis are TeX, which is switched off so that users' text stays text.
        if self.log_x:
            axes.xaxis.set_major_formatter("{x:,.12g}")
            axes.xaxis.set_minor_formatter("")
        if self.percent or self.log_y:
            axes.yaxis.set_major_formatter(PERCENT if self.percent else "{x:,.12g}")
            axes.yaxis.set_minor_formatter("")
        axes.legend(drawn, [shorten(name) for name in self.lines])
