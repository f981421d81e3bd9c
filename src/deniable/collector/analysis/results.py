"""A collection's results. Each period stands alone: a client's reports share its permanent noise."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from deniable import rappor, survey
from deniable.bulk.candidate_map import CandidateMap, hash_candidates
from deniable.collector.analysis.archive import Archive
from deniable.collector.errors import Refusal
from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Tally
from deniable.collector.limits import DEFAULT_TREND_PERIODS
from deniable.mechanisms.collection.definition import DesignQuestion, Question, RapporQuestion
from deniable.rappor.discovery.api import map_found_values
from deniable.report import formats
from deniable.report.charts import LineChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

_MOST_TRACED = 6
_MOST_SEARCHED = 4  # periods of a trend, where there are no candidates
_NOTABLE_NO_VALUE = 0.05
_NOT_POOLED = (
    "Each period is estimated alone. The same clients bring the same permanent noise to each, so averaging "
    "periods does not narrow an interval, and a steady error is not a steady truth."
)


def analyse(archive: Archive, period: str, by: str | None = None) -> dict[str, Result]:
    """Each question's result. `by` names a direct question, whose answers make subgroups for the designs."""
    if by and not archive.choose_question(by).is_direct:
        raise Refusal(
            f"{by} is randomized, so it cannot make subgroups. Export the rows, and use survey regress."
        )
    results = {}
    for name, question in archive.definition.questions.items():
        tally = archive.read_tally(period, question)
        if isinstance(question, RapporQuestion):
            listed = archive.read_candidates(question)
            result = _decode(question, tally, hash_candidates(listed, question.params) if listed else None)
        elif by and by != name:
            result = _estimate_subgroups(archive, period, question, by)
        else:
            result = _estimate(question, tally)
        results[name] = result if period == "once" else replace(result, title=f"{period}, {result.title}")
    return results


def _say(sentence: str, question: Question, n: int, missing: int = 0) -> Result:
    privacy = {"epsilon": question.epsilon_one}
    if isinstance(question, RapporQuestion):
        privacy = {"epsilon_one": question.epsilon_one, "epsilon_infinity": question.params.epsilon_infinity}
    data = {"n": n, "missing": missing, "privacy": privacy, "estimates": []}
    return Result(title=formats.count_of(n, "answer"), sentence=sentence, data=data, rows_key="estimates")


def _estimate(question: DesignQuestion, tally: Tally) -> Result:
    reports, *counts = tally[0].tolist()
    if not any(counts):
        return _say("There are no answers yet.", question, 0, reports)
    keyed = zip(
        [(x,) for x in (None, *question.channel.reports)], [reports - sum(counts), *counts], strict=True
    )
    return _untype(survey.estimate(survey.CheckedAnswers("", dict(keyed)), design=question.channel))


def _estimate_subgroups(archive: Archive, period: str, question: DesignQuestion, by: str) -> Result:
    names = list(archive.definition.questions)
    own, other = names.index(question.name), names.index(by)
    pairs = Counter((row[own], row[other]) for batch in archive.read_rows(period) for row in batch)
    if not any(None not in pair for pair in pairs):
        return _estimate(question, archive.read_tally(period, question))
    levels = {by: sorted({level for _, level in pairs if level is not None})}
    checked = survey.CheckedAnswers("", dict(pairs.items()), levels)
    return _untype(survey.estimate(checked, design=question.channel))


def _untype(found: rappor.Decoded | survey.EstimateResult) -> Result:
    data = {key: x for key, x in found.to_dict().items() if key not in ("warnings", "notes", "warning_codes")}
    return Result(
        **vars(found.presentation),
        data=data,
        rows_key="estimates",
        notes=found.notes,
        warnings=found.warnings,
    )


def _decode(question: RapporQuestion, tally: Tally, hashed: CandidateMap | None) -> Result:
    params, n = question.params, int(tally[:, 0].sum())
    if not n:
        return _say("There are no reports yet.", question, 0)
    if hashed is not None or not kind_of(question).takes_candidates:
        result = _untype(rappor.decode(params, tally, map=hashed))
    elif params.hash == "tree":
        result = _untype(rappor.discover(params, tally))
    else:
        result = _say("Give a list of candidates to see their shares.", question, n)
        figures = rappor.decode(params, tally, candidates=[""]).to_dict()
        result = replace(
            result, data={**result.data, **{key: figures[key] for key in figures if "no_value" in key}}
        )
    return result if params.is_yes_no else _explain_no_value(question, result)


def _describe_no_value(figures: Mapping[str, Any]) -> str:
    share, reach = figures["no_value_share"], 2 * figures["no_value_std_error"]
    if reach > 0.5:
        return "not known from so few reports"
    return f"{min(max(share, 0), 1):.1%} (± {reach:.1%})"


def _explain_no_value(question: RapporQuestion, result: Result) -> Result:
    share, reach = result.no_value_share, 2 * result.no_value_std_error
    note = f'The share of reports that say "no value" is {_describe_no_value(result.data)}.'
    has_room = question.once or (question.params.is_basic and question.params.k <= question.max_values)
    caution = (
        f"{note} That may hide a trend: a client that has already reported "
        f"{formats.count_of(question.max_values, 'value')} says so for any new one, so newly popular values "
        "read too low."
    )
    if not has_room and share - reach > _NOTABLE_NO_VALUE:
        return replace(result, warnings=[*result.warnings, caution])
    # With many bits the share is rough, but it cannot be more than the candidates leave unexplained.
    is_possible = (
        not has_room and min(share + reach, result.data.get("unlisted_share", 1)) > _NOTABLE_NO_VALUE
    )
    return replace(result, notes=[caution if is_possible else note, *result.notes])


def trace(archive: Archive, periods: int = DEFAULT_TREND_PERIODS) -> dict[str, Result]:
    """The commonest values of each question, in each of the latest periods."""
    if archive.definition.period == "once":
        raise Refusal(f"{archive.definition.name} has one period only, so there is no trend")
    latest = archive.choose_period(None)
    labels = [label for label in archive.periods if label <= latest][-periods:]
    questions = [x for x in archive.definition.questions.values() if isinstance(x, RapporQuestion)]
    return {question.name: _trace_question(archive, question, labels) for question in questions}


def _spread(labels: list[str]) -> list[str]:
    """The first, the last and a few between: a search takes seconds."""
    return [
        labels[place]
        for place in np.unique(np.linspace(0, len(labels) - 1, _MOST_SEARCHED).round().astype(int))
    ]


def _trace_question(archive: Archive, question: RapporQuestion, labels: list[str]) -> Result:
    listed = archive.read_candidates(question)
    hashed = hash_candidates(listed, question.params) if listed else None
    if hashed is None and question.params.hash == "tree" and labels:
        hashed = map_found_values(question.params, [archive.read_tally(x, question) for x in _spread(labels)])
    if not labels or (hashed is None and kind_of(question).takes_candidates):
        return replace(_say("There are no reports or no candidates yet.", question, 0), title="No trend")

    results = {label: _decode(question, archive.read_tally(label, question), hashed) for label in labels}
    peaks: dict[str, float] = {}
    for row in (row for result in results.values() for row in result.estimates):
        if row.detected or not kind_of(question).takes_candidates:
            peaks[row.value] = max(peaks.get(row.value, 0), row.share)
    values = sorted(peaks, key=peaks.__getitem__, reverse=True)
    rows = [
        {"period": label, "n": x.n, **row}
        for label, x in results.items()
        for row in x.estimates
        if row.value in peaks
    ]
    cells = {(row["value"], row["period"]): row for row in rows}
    traced = values[:_MOST_TRACED]

    def follow(value: str, key: str) -> list[float]:
        return [cells[value, label][key] for label in labels]

    def describe(row: Mapping[str, Any]) -> str:
        return f"{row['share']:.1%} ({100 * row['ci_low']:.1f}–{100 * row['ci_high']:.1f})"

    summary = [
        {"period": label, **{key: x.data[key] for key in ("n", "no_value_share", "no_value_std_error")}}
        for label, x in results.items()
    ]
    columns = [Column("period", "period"), Column("reports", "n", formats.whole)]
    columns += [Column(value, str(place), describe) for place, value in enumerate(traced)]
    columns += [Column("no value", "all", _describe_no_value)] * (not question.params.is_yes_no)
    table = [
        row | {"all": row} | {str(i): cells[value, row["period"]] for i, value in enumerate(traced)}
        for row in summary
    ]
    days = [
        start.date() if (start := archive.definition.parse_period(label).start) else date.min
        for label in labels
    ]
    lines, bands = (
        {x: follow(x, "share") for x in traced},
        {x: (follow(x, "ci_low"), follow(x, "ci_high")) for x in traced},
    )
    warnings = [f"{labels[-1]}: {warning}" for warning in results[labels[-1]].warnings]
    if doubted := [label for label in labels[:-1] if results[label].warnings]:
        warnings.append(f"In {', '.join(doubted)} too, there is a warning: see that period's results.")
    chart = LineChart("Shares by period, with 95% intervals", days, lines, "", "Share", bands, percent=True)
    return Result(
        title=f"From {labels[0]} to {labels[-1]}",
        sentence=_NOT_POOLED,
        data={"periods": summary, "estimates": rows},
        rows_key="estimates",
        tables=[Table(columns, table)],
        charts=[chart] if traced and len(labels) > 1 else [],
        warnings=warnings,
    )
