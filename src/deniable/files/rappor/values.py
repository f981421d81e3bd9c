"""True values: `client,cohort,value` under a header, or one value a line. No error here quotes a cell."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from deniable.bulk.bits import NO_COHORT
from deniable.files.delimited import TITLE_LINES, drop_zero_decimals, find_first_row, read_rows
from deniable.files.sources import Source, place_error
from deniable.files.text import read_lines

COLUMNS = ("client", "cohort", "value")

_BATCH_ROWS, _BATCH_CHARACTERS = 2**17, 2**24
_ROW_WITHOUT_HEADER = re.compile(r"[^,;\t]*([,;\t]) *\d* *\1")


@dataclass
class ValueRows:
    """`clients` and `cohorts` are empty where the file has no such column."""

    values: list[str] = field(default_factory=list)
    clients: list[str] = field(default_factory=list)
    cohorts: list[int] = field(default_factory=list)
    blank_lines: int = 0


def read_values(source: Source, m: int) -> Iterator[ValueRows]:
    """Batches of bounded size. A value is kept exactly as it is written."""
    lines = read_lines(source)
    head = list(itertools.islice(lines, TITLE_LINES))
    if found := _find_header(source, head):
        index, delimiter, names = found
        rows = read_rows(source, itertools.chain(head[index + 1 :], lines), delimiter, index + 2)
        yield from _batch_rows(source, rows, names, m)
    else:
        yield from _batch_lines(itertools.chain(head, lines))


def _find_header(source: Source, head: list[str]) -> tuple[int, str, list[str]] | None:
    filled = [line for line in head if line.strip()]
    found = find_first_row(head, lambda cells: len(cells) > 1 and not set(cells).isdisjoint(COLUMNS))
    if found is not None:
        index, _, names = found
        if names.count("value") != 1 or names.count("client") > 1 or names.count("cohort") > 1:
            cause = "a header needs one column named value, and may have one each named client and cohort"
            raise place_error(source, cause, index + 1)
        return found
    if filled and filled[0].strip().strip('"').lower() == "value":
        return head.index(filled[0]), ",", ["value"]
    if filled and all(map(_ROW_WITHOUT_HEADER.match, filled[1:] or filled)):
        raise place_error(
            source,
            "could be a table without its header, or values that hold separators. Start it with the line "
            "client,cohort,value, or with the line value and put each value in double quotes.",
        )
    return None


def _batch_lines(lines: Iterable[str]) -> Iterator[ValueRows]:
    batch, size = ValueRows(), 0
    for line in lines:
        if value := line.rstrip("\r\n"):
            batch.values.append(value)
            size += len(value)
        else:
            batch.blank_lines += 1
        if len(batch.values) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = ValueRows(), 0
    yield batch


def _batch_rows(
    source: Source, rows: Iterable[tuple[int, list[str]]], names: list[str], m: int
) -> Iterator[ValueRows]:
    client, cohort, value = (names.index(name) if name in names else None for name in COLUMNS)
    assert value is not None
    batch, size = ValueRows(), 0
    for line, cells in rows:
        if len(cells) != len(names):
            cause = f"has {len(cells)} fields, but the header has {len(names)}"
            raise place_error(source, f"{cause}. A value that holds the separator needs double quotes.", line)
        batch.values.append(cells[value])
        size += len(cells[value])
        if client is not None:
            batch.clients.append(cells[client].strip())
            size += len(cells[client])
        if cohort is not None:
            batch.cohorts.append(_parse_cohort(source, line, drop_zero_decimals(cells[cohort]), m))
        if len(batch.values) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = ValueRows(), 0
    yield batch


def _parse_cohort(source: Source, line: int, cell: str, m: int) -> int:
    if not cell:
        return NO_COHORT
    if cell.isdecimal() and len(cell) < 10 and int(cell) < m:
        return int(cell)
    raise place_error(
        source, f"must be empty or a whole number from 0 to {m - 1}, since m = {m}", line, "cohort"
    )
