"""From the rows of a text file or a worksheet to a table: the separator, the header and the body."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd

from deniable.files.delimited import DELIMITERS, TITLE_LINES
from deniable.files.tables.cells import fold, spell
from deniable.files.tables.table import DataTable
from deniable.mechanisms.errors import InputError

Row = tuple[int, Sequence[Any]]  # the line it starts on, and its cells

_SAMPLE_ROWS = 200
_BATCH_ROWS = 20_000


def split_text(name: str, text: str, expected: Sequence[str]) -> tuple[Iterator[Row], str]:
    """The rows of delimited text, and its separator: the one that gives a header as wide as the rows."""
    start = text[: 2**20]

    def judge(delimiter: str) -> tuple[bool, bool, int]:
        sample: list[Row] = []
        with suppress(InputError):
            sample.extend(islice((row for row in _split(name, start, delimiter) if row[1]), _SAMPLE_ROWS))
        if not sample:
            return False, False, 0
        position = _find_header(sample, expected)
        header, body = sample[position][1], sample[position + 1 :]
        fitting = sum(_extent(cells) <= len(header) <= 2 * len(cells) for _, cells in body)
        return _names_any(header, expected), fitting >= 0.9 * len(body), len(header)

    delimiter = max(DELIMITERS, key=judge)
    return _split(name, text, delimiter), delimiter


def _split(name: str, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip(" \t\xa0\x1a"):
                yield line, cells
            elif len(cells) > 1:
                yield line, ()
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: is not valid CSV ({error}). Is a quote left open?") from None


def build_table(name: str, rows: Iterable[Row], expected: Sequence[str], is_text: bool) -> DataTable:
    """The table under the header. A blank row comes with no cells."""
    blank_lines: list[int] = []
    rows, word = _set_aside_blanks(rows, blank_lines), "line" if is_text else "row"
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name}: is empty")
    position = _find_header(sample, expected)
    header_line, header = sample[position]
    width, notes = len(header), []
    if position:
        notes.append(f"The header is on {word} {header_line}; what stands above it was left out.")
    body, batches, short = chain(sample[position + 1 :], rows), [], []
    while batch := list(islice(body, _BATCH_ROWS)):
        for index, (line, cells) in enumerate(batch):
            if len(cells) != width:
                if is_text and _extent(cells) > width:
                    raise InputError(
                        f"{name}, line {line}: has {_extent(cells)} cells, but the header (line "
                        f"{header_line}) has {width}. Does a cell hold the separator, without quotes around "
                        "it?"
                    )
                if is_text and len(cells) < _extent(header):
                    short.append(line)
                batch[index] = line, [*cells[:width], *[""] * (width - len(cells))]
        lines, cell_rows = zip(*batch, strict=True)
        batches.append(
            pd.DataFrame(list(cell_rows), index=list(lines), dtype="string" if is_text else object)
        )
    if short:
        notes.append(
            f"Rows with fewer cells than the header: {len(short):,} (first on line {short[0]}). "
            "Their last cells were read as blank."
        )
    frame = pd.concat(batches) if batches else pd.DataFrame(columns=range(width))
    frame = frame.set_axis([spell(cell) for cell in header], axis=1)
    return DataTable(
        name, frame, tuple(notes), row_word=word, blank_lines=tuple(blank_lines), short_lines=tuple(short)
    )


def _set_aside_blanks(rows: Iterable[Row], blank_lines: list[int]) -> Iterator[Row]:
    for line, cells in rows:
        if cells:
            yield line, cells
        else:
            blank_lines.append(line)


def _extent(cells: Sequence[Any]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if spell(cell)), default=0)


def _names_any(cells: Sequence[Any], expected: Sequence[str]) -> bool:
    return not {fold(name) for name in expected}.isdisjoint(map(fold, cells))


def _find_header(sample: Sequence[Row], expected: Sequence[str]) -> int:
    """The first row that is about as wide as the table. A title is narrower, and names no column."""
    rows = [cells for _, cells in sample]
    extents = [_extent(cells) for cells in rows]
    usual = sorted(extents)[len(extents) // 2]
    filled = [sum(bool(spell(cell)) for cell in cells) for cells in rows[:TITLE_LINES]]
    wide = [i for i, count in enumerate(filled) if extents[i] >= usual and (count > 1 or extents[i] == usual)]
    first = wide[0] if wide else 0
    named = [i for i in range(len(filled)) if _names_any(rows[i], expected)]
    if not named:
        return first
    # A question's text may be a title above the header, or stand in a second header row below it.
    if named[0] > first and filled[first] >= max(3, filled[named[0]]):
        return first
    return first if first in named else named[0]
