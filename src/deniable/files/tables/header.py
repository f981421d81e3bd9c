"""Finds a table's separator and its header from its first rows."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from deniable.files.delimited import DELIMITERS, TITLE_LINES, split_rows
from deniable.files.tables.cells import fold, spell
from deniable.mechanisms.errors import InputError

Row = tuple[int, Sequence[Any]]  # the line it starts on, and its cells

SAMPLE_ROWS = 200


def sample_text(name: str, head: Sequence[str], expected: Sequence[str]) -> tuple[str, list[Row]]:
    """The separator that gives a header as wide as the rows below it, and the first rows that are filled."""

    def read_sample(delimiter: str) -> list[Row]:
        sample: list[Row] = []
        with suppress(InputError):  # reading the whole text reports it, if this is the separator
            rows = ((line, cells) for line, _, cells in split_rows(name, head, delimiter) if extent(cells))
            sample.extend(islice(rows, SAMPLE_ROWS))
        return sample

    def judge(delimiter: str) -> tuple[bool, bool, int]:
        if not (sample := samples[delimiter]):
            return False, False, 0
        position = find_header(sample, expected)
        header, body = sample[position][1], sample[position + 1 :]
        fitting = sum(extent(cells) <= len(header) <= 2 * len(cells) for _, cells in body)
        return _names_any(header, expected), fitting >= 0.9 * len(body), len(header)

    text = "".join(head)
    samples = {delimiter: read_sample(delimiter) for delimiter in DELIMITERS if delimiter in f",{text}"}
    delimiter = max(samples, key=judge)
    return delimiter, samples[delimiter]


def extent(cells: Sequence[Any]) -> int:
    """How many cells there are up to the last one that is filled."""
    return next((i + 1 for i in reversed(range(len(cells))) if spell(cells[i]).strip("\x1a")), 0)


def _names_any(cells: Sequence[Any], expected: Sequence[str]) -> bool:
    return not {fold(name) for name in expected}.isdisjoint(map(fold, cells))


def find_header(sample: Sequence[Row], expected: Sequence[str]) -> int:
    """The first row that is about as wide as the table. A title is narrower, and names no column."""
    rows = [cells for _, cells in sample]
    extents = [extent(cells) for cells in rows]
    usual = sorted(extents)[len(extents) // 2]
    filled = [sum(bool(spell(cell)) for cell in cells) for cells in rows[:TITLE_LINES]]
    # A header reaches the last column, unless a few columns at its end have no name.
    wide = [
        i
        for i, count in enumerate(filled)
        if extents[i] == usual
        or (extents[i] > usual and count > 1)
        or (count > max(2, usual / 2) and len(rows[i]) >= usual)
    ]
    first = wide[0] if wide else 0
    named = [i for i in range(len(filled)) if _names_any(rows[i], expected)]
    if not named:
        return first
    # A question's text may be a title above the header, or stand in a second header row below it.
    if named[0] > first and filled[first] >= max(3, filled[named[0]]):
        return first
    return first if first in named else named[0]
