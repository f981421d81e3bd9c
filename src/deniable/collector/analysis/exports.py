"""One period's data, as files that the survey and rappor commands read and a spreadsheet will not run."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from deniable.bulk.candidate_map import hash_candidates
from deniable.bulk.counts import Counts
from deniable.collector.analysis.archive import Archive
from deniable.collector.analysis.results import analyse
from deniable.collector.errors import Refusal
from deniable.files.output import format_csv
from deniable.files.rappor.counts import format_counts
from deniable.files.rappor.maps import format_map
from deniable.files.rappor.params import format_params
from deniable.files.rappor.reports_csv import HEADER
from deniable.mechanisms.collection.definition import DesignQuestion, Question, RapporQuestion

_ROWS_A_PIECE = 10_000
_FIGURES = ("value", "share", "std_error", "ci_low", "ci_high")


class Format(StrEnum):
    ROWS = "rows"  # a row a report, a column a question
    COUNTS = "counts"
    PARAMS = "params"
    MAP = "map"
    REPORTS = "reports"  # one RAPPOR question's, as google/rappor writes them
    RESULTS = "results"


def export(archive: Archive, period: str, form: Format | None, name: str | None) -> Iterator[str]:
    """By default a RAPPOR question's counts, and else rows."""
    if form is Format.RESULTS:
        only = name and archive.choose_question(name).name
        found = [pair for pair in analyse(archive, period).items() if not only or pair[0] == only]
        rows = (
            [question, period, x.n, *(row[key] for key in _FIGURES)]
            for question, x in found
            for row in x.estimates
        )
        yield format_csv([["question", "period", "n", *_FIGURES], *rows])
    elif (
        not name
        and (form is Format.ROWS or (form is None and len(archive.definition.questions) > 1))
        and archive.has_rows(period)
    ):
        yield from _export_rows(archive, period)
    elif isinstance(question := archive.choose_question(name), RapporQuestion):
        yield from _export_rappor(archive, period, question, form or Format.COUNTS)
    else:
        yield from _export_answers(archive, period, question, form or Format.ROWS)


def _export_rows(archive: Archive, period: str) -> Iterator[str]:
    def spread(question: Question, answer: Any) -> list[object]:
        return [answer[1], answer[0]] if isinstance(question, RapporQuestion) else [answer or ""]

    questions = archive.definition.questions.values()
    yield format_csv([[cell for x in questions for cell in spread(x, _head(x))]])
    for batch in archive.read_rows(period):
        yield format_csv(
            [cell for pair in zip(questions, row, strict=True) for cell in spread(*pair)] for row in batch
        )


def _head(question: Question) -> object:
    return (
        (f"{question.name}_cohort", question.name) if isinstance(question, RapporQuestion) else question.name
    )


def _export_answers(archive: Archive, period: str, question: DesignQuestion, form: Format) -> Iterator[str]:
    """One question's rows say no more than its counts, so they need no kept reports."""
    counts = list(
        zip(question.channel.reports, archive.read_tally(period, question)[0, 1:].tolist(), strict=True)
    )
    if form is Format.COUNTS:
        yield format_csv([(question.name, "count"), *counts])
    elif form is Format.ROWS:
        yield format_csv([[question.name]])
        for label, count in counts:
            for done in range(0, count, _ROWS_A_PIECE):
                yield format_csv([[label]]) * min(count - done, _ROWS_A_PIECE)
    else:
        raise Refusal(f"{question.name} is a survey question, with rows or counts but no {form}")


def _export_rappor(archive: Archive, period: str, question: RapporQuestion, form: Format) -> Iterator[str]:
    if form is Format.COUNTS:
        yield format_counts(Counts(archive.read_tally(period, question)))
    elif form is Format.PARAMS:
        yield format_params(question.params)
    elif form is Format.MAP:
        listed = question.params.values or archive.read_candidates(question)
        if not listed and not question.params.is_yes_no:
            raise Refusal(f"{question.name} has no candidates yet")
        yield format_map(hash_candidates(listed or (), question.params))
    else:
        place, header = list(archive.definition.questions).index(question.name), HEADER.decode()
        for batch in archive.read_rows(period):
            yield header + "".join(f",{row[place][0]},,,{row[place][1]}\n" for row in batch)
            header = ""
        yield header
