"""One period's data, as files that the survey and rappor commands read and a spreadsheet will not run."""

from collections.abc import Iterator

from deniable.collector.analysis.archive import Archive
from deniable.collector.analysis.results import analyse
from deniable.collector.kinds import kind_of
from deniable.collector.kinds.base import Format, Holdings
from deniable.files.output import format_csv

_FIGURES = ("value", "share", "std_error", "ci_low", "ci_high")


def export(archive: Archive, period: str, form: Format | None, name: str | None) -> Iterator[str]:
    """By default a RAPPOR question's counts, and else rows."""
    questions = archive.definition.questions
    wants_rows = form == "rows" or (form is None and len(questions) > 1)
    if form == "results":
        only = name and archive.choose_question(name).name
        found = [pair for pair in analyse(archive, period).items() if not only or pair[0] == only]
        rows = (
            [question, period, x.n, *(row[key] for key in _FIGURES)]
            for question, x in found
            for row in x.estimates
        )
        yield format_csv([["question", "period", "n", *_FIGURES], *rows])
    elif wants_rows and not name and archive.has_rows(period):
        yield from _export_rows(archive, period)
    else:
        question = archive.choose_question(name)
        kind = kind_of(question)
        holdings = Holdings(
            archive.read_tally(period, question),
            archive.read_candidates(question),
            archive.read_answers(period, question),
        )
        yield from kind.export(form or kind.formats[0], holdings)


def _export_rows(archive: Archive, period: str) -> Iterator[str]:
    kinds = [kind_of(question) for question in archive.definition.questions.values()]
    yield format_csv([[column for kind in kinds for column in kind.columns]])
    for batch in archive.read_rows(period):
        yield format_csv(
            [cell for kind, answer in zip(kinds, row, strict=True) for cell in kind.spread(answer)]
            for row in batch
        )
