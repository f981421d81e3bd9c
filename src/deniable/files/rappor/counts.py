"""counts.csv: a row a cohort, with its number of reports and then how many had each bit set."""

import itertools
import re
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.counts import MAX_REPORTS, Counts
from deniable.files.delimited import TITLE_LINES, find_first_row, is_row_of_numbers, read_rows
from deniable.files.sources import Source, place_error
from deniable.files.text import read_lines
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params

# R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23457E+11 has lost digits, and is refused.
_NUMBER = re.compile(r"\d{1,18}(\.\d{0,18})?(e\+\d\d)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,'\s]\d{3})+")


def read_counts(source: Source, params: Params, fold_cohorts: bool = False) -> Counts:
    """With `fold_cohorts` the file may have a multiple of m rows, and row r goes to cohort r mod m."""
    table, rows = np.zeros((params.m, params.k + 1), np.int64), 0
    head = list(itertools.islice(lines := read_lines(source), TITLE_LINES))
    found = find_first_row(head, lambda cells: sum(map(bool, cells)) >= 2 and is_row_of_numbers(cells))
    if found is None:
        raise place_error(source, "is not a counts file: m rows of k + 1 whole numbers")
    index, delimiter, _ = found
    for line, text in enumerate(itertools.chain(head[index:], lines), index + 1):
        if (plain := _parse_plain_row(text, delimiter, params.k)) is not None:
            table[rows % params.m] += plain
            rows += 1
            continue
        for _, cells in read_rows(source, [text], delimiter, line, True):
            table[rows % params.m] += _parse_row(source, line, cells, params.k)
            rows += 1
    if rows % params.m or (rows > params.m and not fold_cohorts):
        advice = f". To add row r to cohort r mod m, pass {argument('adjust_counts_hack', True)}."
        hint = "" if rows % params.m else advice
        raise place_error(source, f"has {rows:,} rows, but the parameters say m = {params.m} cohorts{hint}")
    try:
        return Counts(table)
    except InputError as error:
        raise place_error(source, error) from None


def _parse_plain_row(text: str, delimiter: str, k: int) -> NDArray[np.int64] | None:
    """The quick way, for a sound row of nothing but digits and delimiters."""
    data, mark = text.encode().rstrip(), delimiter.encode()
    if data.translate(None, b"0123456789") != mark * k or mark * 2 in mark + data + mark:
        return None
    numbers = np.fromstring(data, np.int64, sep=delimiter)  # one that overflows becomes the largest there is
    return numbers if numbers.max() <= MAX_REPORTS else None


def _parse_row(source: Source, line: int, cells: list[str], k: int) -> list[int]:
    while not cells[-1].strip():
        cells.pop()
    if len(cells) != k + 1:
        cause = f"has {len(cells)} numbers, but k = {k} needs {k + 1}: the reports, then one for each bit"
        raise place_error(source, cause, line)
    numbers = []
    for column, cell in enumerate(map(str.strip, cells), 1):
        if _GROUPED.fullmatch(cell):
            cell = re.sub(r"\D", "", cell)
        number = (int(cell) if cell.isdigit() else Fraction(cell)) if _NUMBER.fullmatch(cell) else None
        if number is None or number.denominator != 1 or number > MAX_REPORTS:
            cause = f"{cell[:40]!r} is not a whole number from 0 to {MAX_REPORTS:,}, written in plain digits"
            raise place_error(source, cause, line, column)
        numbers.append(int(number))
    return numbers


def format_counts(counts: Counts) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in counts.table.tolist())
