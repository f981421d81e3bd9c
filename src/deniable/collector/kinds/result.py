"""One question's result, whatever its kind, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from deniable.rappor.decoding.result import (
    FATAL_CODES,
    MOST_CHARTED,
    SHOWN_IN_FULL,
    ValueShare,
    chart_shares,
    list_groups,
)
from deniable.rappor.epsilons import Epsilons
from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.result import DISTRUST, Presentation, Result
from deniable.report.serialization import INTERNAL, OPTIONAL
from deniable.report.table import Column, Table
from deniable.survey.estimation.result import EstimateResult


@dataclass(frozen=True)
class Share(ValueShare):
    """The estimate for one value of a question. Its other fields are those of `ValueShare`.

    Attributes:
        group: The subgroup that the row describes, or None for everyone.
        cut: For a value that was found with no list, whether it was longer than `max_bytes`.
    """

    group: str | None = field(default=None, metadata=OPTIONAL)
    cut: bool | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True)
class Epsilon:
    """The privacy loss of a question that is asked once.

    Attributes:
        epsilon: The loss of the answer, which is infinite if it is asked directly.
    """

    epsilon: float


@dataclass(frozen=True, kw_only=True)
class QuestionResult(Result):
    """What the reports say about one question.

    Attributes:
        text: The question's text, or its name if it has none.
        n: The number of reports that answered it.
        missing: The number of people who skipped it.
        privacy: The privacy loss of its reports.
        estimates: A row for each value.
        no_value_share: The unbiased share of reports that say "no value".
        no_value_std_error: Its standard error.
        shrunk: Whether each share is shrunk towards what the other candidates suggest.
        method: The decoder that was used.
        unlisted_share: The share of reports that no listed value explains, "no value" included.
        unlisted_std_error: Its standard error.
        smallest_detectable_share: The share that these reports would detect 80% of the time.
        survey: For a survey design, the whole result of `survey.estimate`, whose keys are in the JSON too.
    """

    text: str
    n: int
    missing: int = 0
    privacy: Epsilons | Epsilon
    estimates: tuple[Share, ...] = ()
    no_value_share: float | None = field(default=None, metadata=OPTIONAL)
    no_value_std_error: float | None = field(default=None, metadata=OPTIONAL)
    shrunk: bool | None = field(default=None, metadata=OPTIONAL)
    method: str | None = field(default=None, metadata=OPTIONAL)
    unlisted_share: float | None = field(default=None, metadata=OPTIONAL)
    unlisted_std_error: float | None = field(default=None, metadata=OPTIONAL)
    smallest_detectable_share: float | None = field(default=None, metadata=OPTIONAL)
    survey: EstimateResult | None = field(default=None, metadata=INTERNAL)
    period: str = field(default="", metadata=INTERNAL)
    methods: str = field(default="", metadata=INTERNAL)
    absence: str = field(default="There are no answers yet.", metadata=INTERNAL)  # why there are no estimates

    @property
    def scope(self) -> str:
        """The period and the number of reports."""
        size = self.survey.presentation.title if self.survey else formats.count_of(self.n, "answer")
        return f"{self.period}, {size}" if self.period else size

    def to_dict(self) -> dict[str, Any]:
        own = super().to_dict()
        if self.survey is None:
            return own
        return self.survey.to_dict() | {key: value for key, value in own.items() if key != "estimates"}

    def _list_rows(self) -> Sequence[object]:
        return self.estimates

    def _present(self) -> Presentation:
        title = f"{self.text} · {self.scope}"
        if self.survey:
            shown = self.survey.presentation
            return Presentation(title, shown.sentence, shown.tables, shown.charts, shown.methods)
        rows = list_groups(self.estimates)
        if len(rows) > SHOWN_IN_FULL:
            rows = [row for row in rows if row.detected]
        if not rows:
            return Presentation(title, "No value is detected." if self.estimates else self.absence)
        top = max(rows, key=lambda row: row.share)
        share, low, high = map(formats.percent, (top.share, top.ci_low, top.ci_high))
        sentence = f"The most common value is {top.label}, with {share} (95% interval {low} to {high})."
        if any(warning.code in FATAL_CODES for warning in self.warnings):
            sentence = DISTRUST + sentence
        columns = (
            Column("value", "label"),
            Column("share", "share", formats.percent),
            Column("95% interval", ("ci_low", "ci_high"), formats.percent),
            Column("detected", "detected", formats.yes_no),
        )
        chart = chart_shares(IntervalChart, "Shares", rows[:MOST_CHARTED])
        return Presentation(title, sentence, [Table(columns, rows)], [chart], self.methods)


def describe_no_value(share: float, std_error: float) -> str:
    if std_error > 0.25:
        return "not known from so few reports"
    return f"{min(max(share, 0), 1):.1%} (± {2 * std_error:.1%})"
