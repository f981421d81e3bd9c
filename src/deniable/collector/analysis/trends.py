"""A collection's results period by period."""

from datetime import date

from deniable.collector.analysis.archive import Archive
from deniable.collector.analysis.result import CollectionTrend
from deniable.collector.analysis.trend_result import PeriodShare, QuestionTrend, TrendPeriod
from deniable.collector.errors import Refusal
from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Window
from deniable.collector.limits import DEFAULT_TREND_PERIODS
from deniable.mechanisms.collection.periods import ONCE
from deniable.mechanisms.collection.question import Question
from deniable.report.result import Caveat


def trace(archive: Archive, periods: int = DEFAULT_TREND_PERIODS) -> CollectionTrend:
    """The commonest values of each question, in each of the latest periods."""
    definition = archive.definition
    if definition.period == ONCE:
        raise Refusal(f"{definition.name} has one period only, so there is no trend")
    latest = archive.choose_period(None)
    labels = [label for label in archive.periods if label <= latest][-periods:]
    questions = {name: _trace_question(archive, x, labels) for name, x in definition.questions.items()}
    return CollectionTrend(title=definition.title or definition.name, questions=questions)


def _trace_question(archive: Archive, question: Question, labels: list[str]) -> QuestionTrend:
    kind = kind_of(question)
    tallies = {label: archive.read_tally(label, question) for label in labels}
    candidates = archive.map_candidates(question) or kind.find_candidates(list(tallies.values()))
    results = {label: kind.analyse(Window([tally], candidates)) for label, tally in tallies.items()}
    peaks: dict[str, float] = {}
    for row in (row for result in results.values() for row in result.estimates):
        if row.detected or not kind.takes_candidates:
            peaks[row.value] = max(peaks.get(row.value, 0), row.share)
    periods, rows, warnings = [], [], []
    for label, result in results.items():
        start = archive.definition.parse_period(label).start
        periods.append(
            TrendPeriod(
                period=label,
                n=result.n,
                no_value_share=result.no_value_share,
                no_value_std_error=result.no_value_std_error,
                start=start.date() if start else date.min,
            )
        )
        kept = sorted((x for x in result.estimates if x.value in peaks), key=lambda x: -peaks[x.value])
        rows += [PeriodShare(**vars(row), period=label, n=result.n) for row in kept]
        warnings += [Caveat(warning.code, f"{label}: {warning}") for warning in result.warnings]
    return QuestionTrend(
        text=kind.text, periods=tuple(periods), estimates=tuple(rows), warnings=tuple(warnings)
    )
