"""Rows of a survey tool's export that are not people: extra headers, previews and totals."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deniable.files.tables.cells import fold, spell
from deniable.files.tables.table import DataTable

_QUALTRICS_TITLES = {"startdate": "start date", "responseid": "response id", "recordeddate": "recorded date"}
_PREVIEW_WORDS = ("survey preview", "survey test", "offline survey preview", "survey preview spam")
_PREVIEW_CODES = ("1", "2", "9", "17")  # the same four, in an export of numeric values
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean)( ?\(.*\))?:?")


def drop_non_respondents(table: DataTable) -> DataTable:
    names = {fold(column) for column in table.columns}
    from_qualtrics = "responseid" in names or bool(_import_id_rows(table))
    if not table.is_typed:
        return _drop_previews(table, from_qualtrics)
    table = _drop_repeated_headers(table)
    table = _drop_qualtrics_headers(table)
    table = _drop_surveymonkey_header(table)
    return _drop_total(_drop_previews(table, from_qualtrics))


def _row(table: DataTable, position: int) -> list[str]:
    return ["" if pd.isna(cell) is True else spell(cell) for cell in table.frame.iloc[position]]


def _leave_out(table: DataTable, rows: NDArray[np.bool_], what: str) -> DataTable:
    lines = table.lines[rows]
    if not lines.size:
        return table
    listed = ", ".join([*map(str, lines[:5]), "…"] if lines.size > 5 else map(str, lines))
    plural = "s" if lines.size > 1 else ""
    return table.keep(
        ~rows, f"Left out {lines.size:,} {what.format(s=plural)} ({table.row_word}{plural} {listed})."
    )


def _copies_of(table: DataTable, cells: list[str]) -> NDArray[np.bool_]:
    """The rows that say just this. Exports pasted one below another repeat their headers."""
    same = np.ones(len(table), bool)
    for position, cell in enumerate(cells):
        if cell and same.any():
            column = table.frame.iloc[:, position]
            if pd.api.types.is_numeric_dtype(column):
                return np.zeros(len(table), bool)
            same &= (column.astype("string").str.strip(" \ufeff") == cell).to_numpy(bool, na_value=False)
    return same & any(cells)


def _drop_repeated_headers(table: DataTable) -> DataTable:
    if len(table.columns) < 2:  # one word may well be an answer
        return table
    return _leave_out(table, _copies_of(table, list(table.columns)), "repeated header row{s}")


def _import_id_rows(table: DataTable) -> list[int]:
    first = range(min(2, len(table)))
    return [i for i in first if any(re.match(r"\{['\"]importid", fold(cell)) for cell in _row(table, i))]


def _drop_qualtrics_headers(table: DataTable) -> DataTable:
    if not len(table):
        return table
    headers, first = _import_id_rows(table), _row(table, 0)
    titles = dict(zip(table.columns, first, strict=True))
    if headers == [1] or any(
        _QUALTRICS_TITLES.get(fold(name)) == fold(text) for name, text in titles.items()
    ):
        headers, table = [0, *headers], replace(table, titles=titles)
    if not headers:
        return table
    copies = np.any([_copies_of(table, _row(table, position)) for position in headers], axis=0)
    copies[headers] = True
    return _leave_out(table, copies, "extra Qualtrics header row{s}")


def _drop_surveymonkey_header(table: DataTable) -> DataTable:
    if not len(table):
        return table
    first = _row(table, 0)
    filled = {fold(cell) for cell in first if cell}
    names = [fold(column).replace("_", " ") for column in table.columns]
    lacks_id = names[:2] == ["respondent id", "collector id"] and not first[0]
    if not lacks_id and not (filled and filled <= {"response", "open-ended response"}):
        return table
    # The items of a grid share the question's text, which stands above the first of them only.
    columns, question = list(table.columns), ""
    for position, (name, item) in enumerate(zip(table.columns, first, strict=True)):
        question = name or question
        if item and (not name or table.columns[position + 1 : position + 2] == ("",)):
            columns[position] = f"{question} - {item}"
    table = replace(table, frame=table.frame.set_axis(columns, axis=1))
    return _leave_out(table, np.arange(len(table)) == 0, "extra SurveyMonkey header row{s}")


def _drop_previews(table: DataTable, from_qualtrics: bool) -> DataTable:
    marks = {
        "Status": _PREVIEW_WORDS + _PREVIEW_CODES if from_qualtrics else _PREVIEW_WORDS,
        "DistributionChannel": ("preview", "test"),
    }
    previews = np.zeros(len(table), bool)
    for column, words in marks.items():
        if len(table.matches(column)) == 1:
            labels = table.labels(column)
            previews |= np.isin(labels.codes, [labels.aliases[w] for w in words if w in labels.aliases])
    return _leave_out(table, previews, "Qualtrics preview or test response{s}")


def _drop_total(table: DataTable) -> DataTable:
    if len(table) < 2 or len(table.columns) < 2:
        return table
    cells = _row(table, -1)
    start = cells[: next((place + 1 for place, cell in enumerate(cells) if cell), 1)]
    if not _TOTAL.fullmatch(fold(start[-1])) or _copies_of(table, start).sum() > 1:
        return table
    return _drop_total(_leave_out(table, np.arange(len(table)) == len(table) - 1, "row of totals"))
