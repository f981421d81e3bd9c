"""Reads users' tables: CSV, TSV, xlsx, Parquet, SPSS, Stata, or data already in memory."""

import io
import os
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deniable.files.sources import Source, name_source, place_error, read_bytes
from deniable.files.tables.cells import fold, list_values, parse_number, quote, spell
from deniable.files.tables.header import Row, build_table, split_text
from deniable.files.tables.table import DataTable, Labels
from deniable.files.tables.vendors import drop_non_respondents
from deniable.files.text import decode_text
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.yes_no import YES_NO_WORDS

__all__ = ["DataTable", "Labels", "TableSource", "read_table"]

TableSource = Source | pd.DataFrame | DataTable | Mapping[str, Any] | Sequence[Any] | np.ndarray | pd.Series
MAX_BYTES = 2**30
UNNAMED = "answer"  # the column that an array or a list becomes

_OLD_STATA = tuple(bytes([version, order, 1, 0]) for version in range(104, 116) for order in (1, 2))


def read_table(
    source: TableSource,
    expected: Sequence[str | None] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    private: bool = False,
    answers: Sequence[str] = (),
) -> DataTable:
    """The people in a file (`-` is standard input), a DataFrame, a mapping of columns or an array.

    The kind of file is told from its content. `expected` names columns that the caller will ask for, which
    helps to find the header and the worksheet. A lone column that starts with one of the `answers` has no
    header. With `private`, no error shows a cell. Data in memory is taken as it is: every row is a person.
    """
    if isinstance(source, DataTable):
        return source
    if not all(isinstance(name, str | None) for name in expected):
        raise InputError("give each column by its name, as text")
    if decimal not in (None, ".", ","):
        raise InputError(f"{argument('decimal')} must be . or ,")
    if isinstance(source, str | os.PathLike):
        table = _read_file(source, [name for name in expected if name], sheet, encoding)
        if len(table.columns) == 1 and not any(expected) and table.is_typed:
            table = _restore_first_answer(table, answers)
        table = drop_non_respondents(table)
    else:
        table = _from_memory(source)
    if private and table.short_lines:
        cause = "has fewer cells than the header, so a true answer may stand in the wrong column"
        raise place_error(table.name, cause, table.short_lines[0])
    table = replace(table, decimal=decimal, private=private)
    if not len(table):
        raise table.error(" ".join(["has a header but no rows of answers.", *table.notes]))
    return table.with_blank_rows()


def _restore_first_answer(table: DataTable, answers: Sequence[str]) -> DataTable:
    (name,), cells = table.columns, table.frame.iloc[:, 0]
    long_words = [word for word in YES_NO_WORDS if len(word) > 1]  # y may well name a column
    known = {*long_words, *map(fold, answers), *map(fold, cells.unique()[:1000])}
    if fold(name) not in known and parse_number(fold(name).replace(",", ".")) is None:
        return table
    first = pd.Series([name], [table.lines[0] - 1 if len(table) else 1], object)
    return replace(table, frame=pd.concat([first, cells]).to_frame(UNNAMED))


def _from_memory(data: Any, name: str = "the data") -> DataTable:
    if isinstance(data, pd.Series):
        data = data.to_frame(UNNAMED if data.name is None else data.name)
    elif not isinstance(data, pd.DataFrame):
        try:
            frame = pd.DataFrame(data)
        except (TypeError, ValueError):
            raise InputError(
                "the data must be a path, a DataFrame, columns of one length or a list"
            ) from None
        data = frame.set_axis([UNNAMED], axis=1) if frame.columns.equals(pd.RangeIndex(1)) else frame
    frame = data.set_axis([spell(column) for column in data.columns], axis=1)
    declared = {
        column: {value: spell(value) for value in kind.categories}
        for column, kind in zip(frame.columns, frame.dtypes, strict=True)
        if isinstance(kind, pd.CategoricalDtype)
    }
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return DataTable(name, frame, value_labels=declared, row_word="row", is_typed=False)


def _read_file(source: Source, expected: Sequence[str], sheet: str | None, encoding: str | None) -> DataTable:
    name, data = name_source(source), read_bytes(source, MAX_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return _guarded(name, "an xlsx workbook", lambda: _read_workbook(name, data, expected, sheet))
    if sheet is not None:
        raise InputError(f"{name}: is not an xlsx workbook, so {argument('sheet')} does not apply")
    if data.startswith(b"PAR1"):
        return _guarded(name, "Parquet", lambda: _read_parquet(name, data))
    if data.startswith((b"$FL2", b"$FL3")):
        return _guarded(name, "an SPSS file", lambda: _read_labelled(name, data, "read_sav"))
    if data.startswith((b"<stata_dta>", *_OLD_STATA)):
        return _guarded(name, "a Stata file", lambda: _read_labelled(name, data, "read_dta"))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: is an old or password-protected Excel file. Save it as xlsx or CSV.")
    return _read_text(name, data, expected, encoding)


def _guarded(name: str, kind: str, read: Callable[[], DataTable]) -> DataTable:
    try:
        return read()
    except InputError:
        raise
    except Exception:  # each library has its own errors for a damaged file, and they may quote its cells
        pass
    raise InputError(f"{name}: cannot be read as {kind}. Is it damaged, or an archive to unpack first?")


def _read_text(name: str, data: bytes, expected: Sequence[str], encoding: str | None) -> DataTable:
    advice = (
        f"Name its encoding, such as {argument('encoding', 'cp1252')} for Excel's plain CSV in Western "
        "Europe and the Americas, or save it as UTF-8."
    )
    text = "".join(decode_text(name, [data], encoding, advice))
    if "\0" in text:
        raise InputError(f"{name}: is not {encoding or 'UTF-8'} text, xlsx, Parquet, SPSS or Stata. {advice}")
    rows, delimiter = split_text(name, text, expected)
    table = build_table(name, rows, expected, is_text=True)
    # Semicolons separate cells where the comma is the decimal mark, and there 1.234 may be a thousand.
    return replace(table, usual_decimal=None) if delimiter == ";" else table


def _read_parquet(name: str, data: bytes) -> DataTable:
    import pyarrow.parquet as pq

    return _from_memory(pq.ParquetFile(io.BytesIO(data)).read().to_pandas(ignore_metadata=True), name)


def _read_labelled(name: str, data: bytes, reader: str) -> DataTable:
    import pyreadstat

    frame, about = getattr(pyreadstat, reader)(io.BytesIO(data))
    titles = {column: title for column, title in about.column_names_to_labels.items() if title}
    declared = {column: dict(sorted(named.items())) for column, named in about.variable_value_labels.items()}
    return replace(_from_memory(frame, name), titles=titles, value_labels=declared)


def _read_workbook(name: str, data: bytes, expected: Sequence[str], sheet: str | None) -> DataTable:
    from openpyxl import load_workbook

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
        raise InputError(f"{name}: unpacks to more than the limit of {MAX_BYTES // 2**20:,} MiB")
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        pages = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        chosen = [page for page in pages if sheet is None or fold(page.title) == fold(sheet)]
        if not chosen:
            titles = list_values(page.title for page in pages)
            raise InputError(f"{name}: there is no sheet {quote(sheet)}. The sheets are {titles}.")
        sheets = {page.title: _read_sheet(page) for page in chosen}
    tables = {
        title: build_table(name, rows, expected, is_text=False)
        for title, rows in sheets.items()
        if any(cells for _, cells in rows)
    }
    if not tables:
        raise InputError(f"{name}: is empty")
    found = {title: sum(bool(table.matches(c)) for c in expected) for title, table in tables.items()}
    best = [title for title in tables if found[title] == max(found.values())]
    if len(best) > 1 and (found[best[0]] or not expected):
        advice = f"Choose with {argument('sheet')}."
        raise InputError(f"{name}: the answers could be on any of {list_values(best)}. {advice}")
    title = max(best, key=lambda title: len(tables[title]))
    table = tables[title]
    return table if len(pages) == 1 else replace(table, notes=(f"Read sheet {quote(title)}.", *table.notes))


def _read_sheet(page: Any) -> list[Row]:
    page.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    rows = (["" if cell is None else cell for cell in cells] for cells in page.iter_rows(values_only=True))
    return [(line, cells if any(map(spell, cells)) else ()) for line, cells in enumerate(rows, 1)]
