"""Rows of delimited text, however a spreadsheet has saved them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from deniable.files.sources import Source, place_error

DELIMITERS = ",;\t|"
MAX_CELL = 2**24  # characters
TITLE_LINES = 20  # how far down a file's first real row may be


def find_first_row(
    lines: Sequence[str], is_first: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """The index, delimiter and trimmed lower-case cells of the first line that `is_first` accepts."""
    for index, line in enumerate(lines):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            try:
                row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip().lower() for cell in row]
            except csv.Error:
                continue
            if is_first(cells):
                return index, delimiter, cells
    return None


def is_row_of_numbers(cells: Sequence[str]) -> bool:
    """Half are enough, so that a damaged first row is refused, and not dropped as a title."""
    filled = [cell for cell in cells if cell]
    return 0 < len(filled) <= 2 * sum(bool(re.fullmatch(r"-?\d[\d.,e+\s']*", cell)) for cell in filled)


def drop_zero_decimals(cell: str) -> str:
    """A table library writes 3 as 3.0 once its column has a blank."""
    return cell.strip().removesuffix(".0")


def split_rows(
    source: Source,
    lines: Iterable[str],
    delimiter: str,
    first_line: int = 1,
    trim: bool = True,
    strict: bool = True,
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, its last line and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=trim, strict=strict)
    start = first_line
    try:
        for row in reader:
            yield start, first_line + reader.line_num - 1, row
            start = first_line + reader.line_num
    except csv.Error as error:
        end = first_line + reader.line_num - 1
        where = f", or closed by a stray one on line {end}" if end > start else ""
        raise place_error(
            source, f"is not valid CSV ({error}). Is a quote left open{where}?", start
        ) from None


def read_rows(
    source: Source, lines: Iterable[str], delimiter: str, first_line: int = 1, trim: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of its last line."""
    rows = split_rows(source, lines, delimiter, first_line, trim, strict=not trim)
    return ((line, cells) for _, line, cells in rows if any(map(str.strip, cells)))
