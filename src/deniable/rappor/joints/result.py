"""A joint table of shares, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from deniable.rappor.epsilons import Epsilons
from deniable.report import formats
from deniable.report.charts import PERCENT, shorten
from deniable.report.result import DISTRUST, Presentation, Result
from deniable.report.serialization import INTERNAL
from deniable.report.table import Column, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 60
_MOST_NUMBERED_COLUMNS = 12


@dataclass(frozen=True)
class TableShare:
    """A part of a joint table, as a share of a larger part. It is NaN where the larger part is empty.

    Attributes:
        share: The estimate, from 0 to 1.
        std_error: Its standard error.
        ci_low: The lower end of its 95% confidence interval.
        ci_high: The upper end.
    """

    share: float
    std_error: float
    ci_low: float
    ci_high: float

    def __str__(self) -> str:
        return "" if np.isnan(self.share) else f"{self.share:.1%} ({self.ci_low:.1%} to {self.ci_high:.1%})"


@dataclass(frozen=True)
class _Pair:
    first: str
    second: str


@dataclass(frozen=True)
class JointCell(TableShare, _Pair):
    """The share of all clients that hold a pair of values.

    Attributes:
        first: The value of the first question.
        second: The value of the second.
        given_first: The same clients, as a share of those who hold `first`.
        given_second: The same clients, as a share of those who hold `second`.
    """

    given_first: TableShare
    given_second: TableShare


@dataclass(frozen=True)
class _Answer:
    question: str
    value: str


@dataclass(frozen=True)
class JointMargin(TableShare, _Answer):
    """The share of all clients that hold one value of one question.

    Attributes:
        question: The name of the question's column.
        value: The value.
    """


@dataclass(frozen=True)
class Independence:
    """The chi-square test that two questions are independent.

    Attributes:
        statistic: The test statistic.
        degrees_of_freedom: Its degrees of freedom.
        p_value: Small where the questions go together.
    """

    statistic: float
    degrees_of_freedom: int
    p_value: float


@dataclass(frozen=True, kw_only=True)
class JointShares(Result):
    """How two questions go together, from `joint`.

    Attributes:
        n: The number of clients with both answers.
        missing: The number of rows that were left out for a blank answer.
        questions: The names of the two columns.
        privacy: The privacy loss of both answers together.
        independence: The test of independence.
        estimates: A row for each pair of values, in the order of the first question's values.
        margins: A row for each value of each question.
    """

    n: int
    missing: int
    questions: tuple[str, str]
    privacy: Epsilons
    independence: Independence
    estimates: tuple[JointCell, ...]
    margins: tuple[JointMargin, ...]
    mechanisms: tuple[str, str] = field(metadata=INTERNAL)

    def _list_rows(self) -> Sequence[object]:
        return self.estimates

    def _present(self) -> Presentation:
        first, second = self.questions
        columns = [
            Column(first, "first"),
            Column(second, "second"),
            Column("share", "share", formats.percent),
            Column("95% interval", ("ci_low", "ci_high"), formats.percent),
            Column(f"of that {first}", "given_first", str),
            Column(f"of that {second}", "given_second", str),
        ]
        table = Table(columns, self.estimates)
        if len(self.estimates) > _MOST_SHOWN:
            largest = sorted(self.estimates, key=lambda row: -row.share)[:_MOST_SHOWN]
            table = Table(columns, largest, f"The {_MOST_SHOWN} largest of {len(self.estimates):,} cells")
        finding = "go together" if self.independence.p_value < 0.05 else "are not shown to go together"
        sentence = f"{first} and {second} {finding} ({formats.state_p(self.independence.p_value)})."
        return Presentation(
            f"{first} by {second}: {formats.count_of(self.n, 'client')}",
            DISTRUST + sentence if self.warnings else sentence,
            [table],
            [_HeatMap(self, *([x.value for x in self.margins if x.question == y] for y in self.questions))],
            f"Each of {self.n:,} clients randomized {first} ({self.mechanisms[0]}) and {second} "
            f"({self.mechanisms[1]}) independently. The joint table was fitted by maximum likelihood, with "
            "intervals from the inverse information, widened for unlisted values. Independence was tested on "
            "the canonical correlations of the two questions' unbiased scores.",
        )


@dataclass(frozen=True, eq=False)
class _HeatMap:
    table: JointShares
    rows: Sequence[str]
    columns: Sequence[str]
    title = "Share of all clients"

    @property
    def height(self) -> float:
        return 1.8 + 0.3 * min(len(self.rows), 60)

    def draw(self, axes: "Axes") -> None:
        rows, columns = len(self.rows), len(self.columns)
        values = 100 * np.reshape([cell.share for cell in self.table.estimates], (rows, columns))
        mesh = axes.pcolormesh(values, cmap="Blues", vmin=0, edgecolors="white", linewidth=0.5)
        axes.figure.colorbar(mesh, format=PERCENT)
        axes.set_yticks(np.arange(rows) + 0.5, map(shorten, self.rows))
        axes.set_xticks(np.arange(columns) + 0.5, map(shorten, self.columns))
        if columns > 4:
            for label in axes.get_xticklabels():
                label.set(rotation=45, ha="right")
        first, second = map(shorten, self.table.questions)
        axes.set(xlabel=second, ylabel=first, ylim=(rows, 0))
        axes.grid(visible=False)
        for (row, column), value in np.ndenumerate(values if columns <= _MOST_NUMBERED_COLUMNS else []):
            colour = "white" if value > 0.6 * values.max() else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.1f}", ha="center", va="center", color=colour)
