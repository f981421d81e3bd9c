"""One question's results period by period, and how they read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from deniable.collector.kinds.result import Share, describe_no_value
from deniable.report import formats
from deniable.report.charts import PALETTE, LineChart
from deniable.report.result import Presentation, Result
from deniable.report.serialization import INTERNAL, OPTIONAL
from deniable.report.table import Column, Table


@dataclass(frozen=True, kw_only=True)
class PeriodShare(Share):
    """A value's estimate in one period. Its other fields are those of `Share`.

    Attributes:
        period: The period.
        n: The number of reports that answered the question in it.
    """

    period: str
    n: int


@dataclass(frozen=True, kw_only=True)
class TrendPeriod:
    """One period of a trend.

    Attributes:
        period: Its label.
        n: The number of reports that answered the question in it.
        no_value_share: The unbiased share of them that say "no value".
        no_value_std_error: Its standard error.
    """

    period: str
    n: int
    no_value_share: float | None = field(metadata=OPTIONAL)
    no_value_std_error: float | None = field(metadata=OPTIONAL)
    start: date = field(metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class QuestionTrend(Result):
    """One question's results in each of several periods.

    Attributes:
        text: The question's text, or its name if it has none.
        periods: The periods that have reports, oldest first.
        estimates: A row for each period and value.
    """

    text: str
    periods: tuple[TrendPeriod, ...] = ()
    estimates: tuple[PeriodShare, ...] = ()

    @property
    def scope(self) -> str:
        """The periods that it covers."""
        return f"From {self.periods[0].period} to {self.periods[-1].period}" if self.periods else "No trend"

    def _list_rows(self) -> Sequence[object]:
        return self.estimates

    def _present(self) -> Presentation:
        title = f"{self.text} · {self.scope}"
        if not self.estimates:
            return Presentation(title, "There are no reports or no candidates yet.")
        series: dict[str, list[PeriodShare]] = {}
        for row in self.estimates:
            series.setdefault(row.label, []).append(row)
        shown = dict(list(series.items())[: len(PALETTE)])
        charts = [self._draw(shown)] if len(self.periods) > 1 else []
        return Presentation(title, "Each period is estimated alone.", [self._tabulate(shown)], charts)

    def _tabulate(self, series: dict[str, list[PeriodShare]]) -> Table:
        columns = [Column("period", "period"), Column("reports", "n", formats.whole)]
        rows: list[dict[str, object]] = [{"period": x.period, "n": x.n} for x in self.periods]
        for place, (label, shares) in enumerate(series.items()):
            columns.append(Column(label, str(place), _describe))
            for row, share in zip(rows, shares, strict=True):
                row[str(place)] = share
        for row, x in zip(rows, self.periods, strict=True):
            if x.no_value_share is not None and x.no_value_std_error is not None:
                row["none"] = describe_no_value(x.no_value_share, x.no_value_std_error)
        return Table([*columns, Column("no value", "none", str)], rows)

    def _draw(self, series: dict[str, list[PeriodShare]]) -> LineChart:
        days = [x.start for x in self.periods]
        lines = {label: [x.share for x in rows] for label, rows in series.items()}
        bands = {
            label: ([x.ci_low for x in rows], [x.ci_high for x in rows]) for label, rows in series.items()
        }
        return LineChart(
            "Shares by period, with 95% intervals", days, lines, "", "Share", bands, percent=True
        )


def _describe(row: PeriodShare) -> str:
    return f"{row.share:.1%} ({100 * row.ci_low:.1f}–{100 * row.ci_high:.1f})"
