"""Draws charts with matplotlib, in one style."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from deniable.mechanisms.errors import InputError
from deniable.report.charts import PALETTE, Chart
from deniable.report.formats import visible

_WIDTH = 7.5
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#8A94A0",
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "font.size": 9.5,
    "grid.color": "#E6E9ED",
    "legend.edgecolor": "none",
    "svg.fonttype": "none",  # the reader's browser has fonts for every script
    "svg.hashsalt": "deniable",  # the same result gives the same bytes
    "text.parse_math": False,  # a label with dollar signs is text
}
_DRAWING = threading.RLock()  # matplotlib's settings are global, and the dashboard draws from threads


@contextmanager
def chart_style() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def draw_figure(charts: Sequence[Chart]) -> Figure:
    if not charts:
        raise InputError("this result has nothing to chart")
    heights = [chart.height for chart in charts]
    with chart_style():
        figure = Figure(figsize=(_WIDTH, sum(heights)), layout="constrained")
        grid = figure.subplots(len(charts), squeeze=False, height_ratios=heights)
        for chart, axes in zip(charts, grid[:, 0], strict=True):
            axes.set_title(visible(chart.title))
            chart.draw(axes)
    return figure


def render_svg(chart: Chart) -> str:
    svg = io.StringIO()
    with chart_style():
        draw_figure([chart]).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
