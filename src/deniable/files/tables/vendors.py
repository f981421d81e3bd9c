"""Rows of an export that are not people, and the layouts in which survey tools write their headers."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from deniable.files.tables.cells import fold, parse_number, spell
from deniable.files.tables.columns import CodedColumn
from deniable.files.tables.table import DataTable
from deniable.stats.arrays import Mask

_QUALTRICS_TITLES = {"startdate": "start date", "responseid": "response id", "recordeddate": "recorded date"}
_IMPORT_ID = re.compile(r"""\{['"]ImportId['"]: ?['"]([^'"]*)""", re.IGNORECASE)
# Each status by its name, and by its code in an export of numeric values.
_PREVIEWS = {
    "survey preview": "1",
    "survey test": "2",
    "survey preview spam": "9",
    "offline survey preview": "17",
}
_SPAM = {"spam": "8", "imported spam": "12", "ex spam": "40"}
_SYNTHETIC = {"synthetic": "256"}
_TOTAL = re.compile(r"(grand )?(totals?|sum)( ?\(.*\))?:?")
_AVERAGE = re.compile(r"(average|mean)( ?\(.*\))?:?")


def drop_non_respondents(table: DataTable, expected: Sequence[str]) -> DataTable:
    """The people of a file, under the names that its header rows give to the columns."""
    if not table.is_typed:
        return _drop_flagged(table, bool(table.matches("ResponseId")))
    header = table.read_header()
    table = _drop_blank_ends(table)
    first_rows = [table.read_row(position) for position in range(min(2, len(table)))]
    table, qualtrics_rows = _name_qualtrics_columns(table, header, first_rows)
    table, monkey_rows = _name_surveymonkey_columns(table, header, first_rows)
    table.load([*expected, "Status", "DistributionChannel"])
    if len(header) > 1:  # one word may well be an answer
        table = _leave_out(table, _find_copies(table, header), "repeated header row{s}")
    for tool, rows in (("Qualtrics", qualtrics_rows), ("SurveyMonkey", monkey_rows)):
        if rows:
            copies = np.any([_find_copies(table, row) for row in rows], axis=0)
            table = _leave_out(table, copies, f"extra {tool} header row{{s}}")
    if monkey_rows:
        table = _join_options(table, header)
    table = _drop_flagged(table, bool(qualtrics_rows or table.matches("ResponseId")))
    return _drop_totals(table)


def _leave_out(table: DataTable, rows: Mask, what: str) -> DataTable:
    if not rows.any():
        return table
    lines = table.keep(rows).lines
    listed = ", ".join([*map(str, lines[:5]), "…"] if lines.size > 5 else map(str, lines))
    plural = "s" if lines.size > 1 else ""
    note = f"Left out {lines.size:,} {what.format(s=plural)} ({table.row_word}{plural} {listed})."
    return table.keep(~rows, note)


def _drop_blank_ends(table: DataTable) -> DataTable:
    """A blank row between others is someone who answered nothing. Before or after them, it is nobody."""
    rows = range(len(table))
    first = next((row for row in rows if any(table.read_row(row))), len(table))
    last = next((row for row in reversed(rows[first:]) if any(table.read_row(row))), first - 1)
    if (first, last) == (0, len(table) - 1):
        return table
    inside = np.zeros(len(table), bool)
    inside[first : last + 1] = True
    return table.keep(inside)


def _find_copies(table: DataTable, cells: Sequence[str]) -> Mask:
    """The rows that say just this. Exports pasted one below another repeat their headers."""
    filled = [place for place, cell in enumerate(cells[: len(table.columns)]) if cell]
    loaded = [place for place in filled if place in table.grid.loaded] or filled[:1]
    same = np.full(len(table), bool(filled))
    for place in loaded:
        if same.any():
            same &= table.cells(table.columns[place]).holds(cells[place])
    for row in np.flatnonzero(same).tolist():
        found = table.read_row(row)
        same[row] = all(found[place : place + 1] == [cells[place]] for place in filled)
    return same


def _name_qualtrics_columns(
    table: DataTable, header: Sequence[str], first_rows: Sequence[list[str]]
) -> tuple[DataTable, Sequence[list[str]]]:
    """Under the header may stand the questions' texts, and then each column's ImportId."""
    has_ids = [any(map(_IMPORT_ID.match, row)) for row in first_rows]
    titles = list(zip(map(fold, header), map(fold, first_rows[0] if first_rows else ()), strict=False))
    has_titles = has_ids[1:] == [True] or any(
        _QUALTRICS_TITLES.get(name) == title or (name, title) == ("v1", "responseid")
        for name, title in titles
    )
    extra = first_rows[: has_ids.index(True) + 1 if any(has_ids) else int(has_titles)]
    others: list[list[str]] = [[] for _ in header]
    for row in extra:
        for names, cell in zip(others, row, strict=False):
            names.append(found[1] if (found := _IMPORT_ID.match(cell)) else cell)
    return table.rename(header, others) if extra else table, extra


def _name_surveymonkey_columns(
    table: DataTable, header: Sequence[str], first_rows: Sequence[list[str]]
) -> tuple[DataTable, Sequence[list[str]]]:
    """The items or options of a question share its text, which stands above the first of them only."""
    first = first_rows[0] if first_rows else [""]
    filled = {fold(cell) for cell in first if cell}
    starts = [fold(name).replace("_", " ") for name in header[:2]]
    lacks_id = starts == ["respondent id", "collector id"] and not first[0]
    if not filled or not (lacks_id or filled <= {"response", "open-ended response"}):
        return table, []
    names = list(header)
    for question, places in _group_items(header).items():
        for place in places:
            if place < len(first) and first[place]:
                names[place] = f"{question} - {first[place]}"
    return table.rename(names), [first]


def _group_items(header: Sequence[str]) -> dict[str, range]:
    starts = [*(place for place, name in enumerate(header) if name), len(header)]
    return {header[a]: range(a, b) for a, b in pairwise(starts) if b > a + 1}


def _join_options(table: DataTable, header: Sequence[str]) -> DataTable:
    """A choice of one that has a column for each option becomes one column, which each of their names finds.

    In an option's own column, everyone who chose another would seem not to have answered.
    """
    groups = [(q, [table.columns[place] for place in places]) for q, places in _group_items(header).items()]
    table.load([name for _, names in groups for name in names])
    for question, names in groups:
        columns = [table.grid.read([table.places[table.columns.index(name)]])[0] for name in names]
        options = [[value for value in table.cells(name).values if spell(value)] for name in names]
        chosen = [value for values in options for value in values]
        if max(map(len, options)) > 1 or len(set(chosen)) < len(chosen):
            continue
        ticks = [x.holds(spell(own[0])) for x, own in zip(columns, options, strict=True) if own]
        if ticks and table.select(np.sum(ticks, axis=0)).max() <= 1:
            codes = np.where(np.any(ticks, axis=0), np.argmax(ticks, axis=0), -1).astype(np.int32)
            table = table.join_columns(names, question, CodedColumn(codes, np.array(chosen, object)))
    return table


def _drop_flagged(table: DataTable, from_qualtrics: bool) -> DataTable:
    """Previews, and in an export that is surely from Qualtrics also spam and generated responses."""

    def holds(column: str, words: Sequence[str]) -> Mask:
        if len(table.matches(column)) != 1:
            return np.zeros(len(table), bool)
        labels = table.labels(column)
        return np.isin(labels.codes, [labels.aliases[word] for word in words if word in labels.aliases])

    previews = holds("Status", [*_PREVIEWS, *_PREVIEWS.values()] if from_qualtrics else [*_PREVIEWS])
    previews |= holds("DistributionChannel", ["preview", "test"])
    table = _leave_out(table, previews, "Qualtrics preview or test response{s}")
    if from_qualtrics:
        table = _leave_out(
            table, holds("Status", [*_SPAM, *_SPAM.values()]), "response{s} that Qualtrics marked as spam"
        )
        table = _leave_out(
            table, holds("Status", [*_SYNTHETIC, *_SYNTHETIC.values()]), "synthetic Qualtrics response{s}"
        )
    return table


def _drop_totals(table: DataTable) -> DataTable:
    if len(table) < 2 or len(table.columns) < 2:
        return table
    cells = table.read_row(len(table) - 1)
    start = cells[: next((place + 1 for place, cell in enumerate(cells) if cell), 1)]
    label, numbers = (
        fold(start[-1]),
        [parse_number(fold(cell).replace(",", ".")) for cell in cells[len(start) :] if cell],
    )
    # "Average" is an ordinary answer too, so that row must hold only numbers, and one of them a fraction.
    is_average = _AVERAGE.fullmatch(label) and None not in numbers and any(x and x % 1 for x in numbers)
    if not (_TOTAL.fullmatch(label) or is_average) or _find_copies(table, start).sum() > 1:
        return table
    is_last = np.arange(len(table)) == len(table) - 1
    return _drop_totals(_drop_blank_ends(_leave_out(table, is_last, "row of totals")))
