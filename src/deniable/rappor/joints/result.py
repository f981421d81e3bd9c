"""How a joint table reads: its table, heat map, sentence and methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deniable.rappor.joints.sides import Side
from deniable.rappor.joints.tables import JointTable
from deniable.report import formats
from deniable.report.charts import PERCENT, shorten
from deniable.report.result import DISTRUST
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.stats.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN, _MOST_NUMBERED_COLUMNS = 60, 12
_METHODS = (
    "Each of {n:,} clients randomized {first.name} ({first.mechanism}) and {second.name} "
    "({second.mechanism}) independently. The joint table was fitted by maximum likelihood, with intervals "
    "from the inverse information, widened for unlisted values. Independence was tested on the canonical "
    "correlations of the two questions' unbiased scores."
)


@dataclass(frozen=True, eq=False)
class HeatMap:
    title: str
    first: Side
    second: Side
    shares: Floats

    @property
    def height(self) -> float:
        return 1.8 + 0.3 * min(len(self.shares), 60)

    def draw(self, axes: "Axes") -> None:
        values = 100 * self.shares
        mesh = axes.pcolormesh(values, cmap="Blues", vmin=0, edgecolors="white", linewidth=0.5)
        axes.figure.colorbar(mesh, format=PERCENT)
        rows, columns = values.shape
        axes.set_yticks(np.arange(rows) + 0.5, map(shorten, self.first.labels))
        axes.set_xticks(np.arange(columns) + 0.5, map(shorten, self.second.labels))
        if columns > 4:
            for label in axes.get_xticklabels():
                label.set(rotation=45, ha="right")
        axes.set(xlabel=shorten(self.second.name), ylabel=shorten(self.first.name), ylim=(rows, 0))
        axes.grid(visible=False)
        for (row, column), value in np.ndenumerate(values if columns <= _MOST_NUMBERED_COLUMNS else []):
            colour = "white" if value > 0.6 * values.max() else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.1f}", ha="center", va="center", color=colour)


def present_joint(
    data: Mapping[str, Any], first: Side, second: Side, fitted: JointTable, notes: Sequence[str]
) -> Result:
    def describe(row: Mapping[str, float]) -> str:
        share, low, high = (row[key] for key in ("share", "ci_low", "ci_high"))
        return "" if np.isnan(share) else f"{share:.1%} ({low:.1%} to {high:.1%})"

    columns = [
        Column(first.name, "first"),
        Column(second.name, "second"),
        Column("share", "share", formats.percent),
        Column("95% interval", ("ci_low", "ci_high"), formats.percent),
        Column(f"of that {first.name}", "given_first", describe),
        Column(f"of that {second.name}", "given_second", describe),
    ]
    rows, heading = data["estimates"], ""
    if len(rows) > _MOST_SHOWN:
        heading = f"The {_MOST_SHOWN} largest of {len(rows):,} cells"
        rows = sorted(rows, key=lambda row: -row["share"])[:_MOST_SHOWN]
    p_value, privacy = fitted.independence.p_value, data["privacy"]
    finding = "go together" if p_value < 0.05 else "are not shown to go together"
    contradiction = (
        "The reports contradict their parameters: a cell holds fewer than no people. Check p, q and f."
    )
    return Result(
        title=f"{first.name} by {second.name}: {formats.count_of(data['n'], 'client')}",
        sentence=DISTRUST * fitted.is_contradicted
        + f"{first.name} and {second.name} {finding} ({formats.state_p(p_value)}).",
        data=data,
        rows_key="estimates",
        tables=[Table(columns, rows, heading)],
        charts=[HeatMap("Share of all clients", first, second, fitted.people / fitted.people.sum())],
        notes=[
            *notes,
            *first.notes,
            *second.notes,
            *(
                f"A common value of {name} is not in the table, which widens the intervals."
                for name in fitted.uneven
            ),
            f"Privacy: both answers together have ε {formats.state_epsilon(privacy['epsilon_one'])} for "
            f"one report, and ε {formats.state_epsilon(privacy['epsilon_infinity'])} for any number.",
        ],
        warnings=[contradiction] * fitted.is_contradicted,
        methods=_METHODS.format(n=data["n"], first=first, second=second),
    )
