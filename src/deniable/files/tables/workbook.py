"""Reads the worksheet of an xlsx workbook that holds the answers."""

import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from deniable.files.sources import place_error
from deniable.files.tables.cells import fold, list_values, quote
from deniable.files.tables.grids import SheetGrid, UnreadableColumn
from deniable.files.tables.header import SAMPLE_ROWS, Row, extent, find_header
from deniable.files.tables.table import DataTable
from deniable.mechanisms.arguments import argument

_FORMULA = re.compile(rb"f(?<=[<:\0]f)[\s/>\0]")  # the tag <f>, with any prefix and in UTF-16 too


def read_workbook(
    name: str, data: bytes, expected: Sequence[str], sheet: str | None, limit: int
) -> DataTable:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > limit:
        raise place_error(name, f"unpacks to more than the limit of {limit // 2**20:,} MiB")
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        pages = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        chosen = [page for page in pages if sheet is None or fold(page.title) == fold(sheet)]
        if not chosen:
            titles = list_values(page.title for page in pages)
            raise place_error(name, f"there is no sheet {quote(sheet)}. The sheets are {titles}.")
        has_formulas = any(_FORMULA.search(archive.read(part)) for part in archive.infolist())
        formulas = load_workbook(io.BytesIO(data), read_only=True) if has_formulas else None
        sheets = {page.title: _read_sheet(page, formulas) for page in chosen}
    tables = {
        title: table
        for title, rows in sheets.items()
        if (table := _build_table(name, rows, expected)) is not None
    }
    if not tables:
        raise place_error(name, "is empty")
    found = {title: sum(bool(table.matches(c)) for c in expected) for title, table in tables.items()}
    best = [title for title in tables if found[title] == max(found.values())]
    if len(best) > 1 and (found[best[0]] or not expected):
        advice = f"Choose with {argument('sheet')}."
        raise place_error(name, f"the answers could be on any of {list_values(best)}. {advice}")
    title = max(best, key=lambda title: len(tables[title]))
    table = tables[title]
    return table if len(pages) == 1 else replace(table, notes=(f"Read sheet {quote(title)}.", *table.notes))


def _build_table(name: str, rows: Sequence[Row], expected: Sequence[str]) -> DataTable | None:
    sample = list(islice((row for row in rows if extent(row[1])), SAMPLE_ROWS))
    if not sample:
        return None
    position = find_header(sample, expected)
    line, header = sample[position]
    grid = SheetGrid([row for row in rows[line - 1 :] if len(row[1]) > 1 or extent(row[1])])
    return DataTable.under_header(name, grid, len(header), "row", has_title=position > 0)


def _read_sheet(page: Any, formulas: Any) -> list[Row]:
    """`formulas` is the same workbook opened for its formulas, or None if it has none."""
    page.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    rows: list[list[Any]] = []
    doubtful: dict[int, list[int]] = {}  # a formula with no saved value looks like an empty cell
    for cells in page.iter_rows():
        rows.append(["" if cell.value is None else cell.value for cell in cells])
        if formulas is not None and (places := [i for i, cell in enumerate(cells) if _is_unsaved(cell)]):
            doubtful[len(rows)] = places
    if doubtful:
        written = formulas[page.title]
        written.reset_dimensions()
        for number, cells in enumerate(written.iter_rows(), 1):
            for place in doubtful.get(number, ()):
                if cells[place].data_type == "f":
                    rows[number - 1][place] = UnreadableColumn(
                        f"cell {cells[place].coordinate} holds a formula whose value was never saved. Open "
                        "the workbook in a spreadsheet program, and save it again."
                    )
    return list(enumerate(rows, 1))


def _is_unsaved(cell: Any) -> bool:
    return cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
