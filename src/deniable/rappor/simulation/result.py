"""A decoded result beside the truth, for populations whose truth is known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from deniable.rappor.decoding.result import SHOWN_IN_FULL, Decoded, ValueShare, chart_shares, get_fields
from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.result import Presentation
from deniable.report.table import Column, Table

_COLUMNS = (
    Column("value", "value"),
    Column("truth", "true_share", formats.percent),
    Column("estimate", "share", formats.percent),
    Column("95% interval", ("ci_low", "ci_high"), formats.percent),
    Column("unbiased", "unbiased_share", formats.percent),
    Column("detected", "detected", formats.yes_no),
)


@dataclass(frozen=True)
class SimulatedShare(ValueShare):
    """An estimate beside its truth.

    Attributes:
        true_share: The share of the simulated clients that hold the value.
    """

    true_share: float


@dataclass(frozen=True)
class DetectionScore:
    """How the decoder did.

    Attributes:
        detected: The number of values that it detected.
        false_detections: How many of them nobody holds.
        intervals_holding_truth: How many of their confidence intervals hold the true share.
        largest_missed_share: The largest true share of a candidate that it did not detect.
    """

    detected: int
    false_detections: int
    intervals_holding_truth: int
    largest_missed_share: float


@dataclass(frozen=True, kw_only=True)
class Simulated(Decoded):
    """A made-up collection, from `simulate`. The other fields are those of `Decoded`.

    Attributes:
        estimates: A row for each candidate, the largest true share first.
        score: How the detections compare with the truth.
    """

    estimates: tuple[SimulatedShare, ...]
    score: DetectionScore

    def _present(self) -> Presentation:
        score, shown = self.score, self.estimates[:SHOWN_IN_FULL]
        found = "nothing"
        if score.detected:
            found = (
                f"{formats.count_of(score.detected, 'value')}, {score.false_detections} of them falsely, "
                f"and {score.intervals_holding_truth} of their intervals hold the truth"
            )
        sentence = f"From {formats.count_of(self.n, 'report')} the decoder detected {found}."
        if missed := score.largest_missed_share:
            sentence += f" The most common value that it missed had {formats.percent(missed)}."
        heading = f"The {len(shown)} most common of {len(self.estimates):,} candidates"
        table = Table(_COLUMNS, shown, heading if len(shown) < len(self.estimates) else "")
        chart = chart_shares(IntervalChart, "Truth and estimate", shown, [row.true_share for row in shown])
        return Presentation(self.title, sentence, [table], [chart], self.methods)


def compare_with_truth(decoded: Decoded, truth: Mapping[str, float], title: str, origin: str) -> Simulated:
    """`truth` has the share of each value that anyone held. `origin` says how the reports came about."""
    rows = [SimulatedShare(**get_fields(x), true_share=truth.get(x.value, 0.0)) for x in decoded.estimates]
    rows.sort(key=lambda row: -row.true_share)
    # Candidates that the hashes cannot tell apart are estimated as one group.
    held = {row: sum(truth.get(value, 0.0) for value in row.names) for row in rows if row.detected}
    score = DetectionScore(
        detected=len(held),
        false_detections=sum(not share for share in held.values()),
        intervals_holding_truth=sum(row.ci_low <= share <= row.ci_high for row, share in held.items()),
        largest_missed_share=max((row.true_share for row in rows if not row.detected), default=0.0),
    )
    decoded = replace(decoded, estimates=tuple(rows), title=title, methods=f"{origin} {decoded.methods}")
    return Simulated(**get_fields(decoded), score=score)
