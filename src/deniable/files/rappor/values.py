"""True values: one a line, or a table with `value` and optionally `client` and `cohort`.

A value is kept exactly as it is written, and no error here quotes a cell.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from deniable.bulk.bits import NO_COHORT
from deniable.bulk.threads import run_on_threads
from deniable.files.delimited import drop_zero_decimals, find_first_row, split_rows
from deniable.files.rappor.blocks import Block, read_blocks
from deniable.files.rappor.parquet import is_parquet, split_parquet
from deniable.files.rappor.report_columns import RowError
from deniable.files.sources import Source, open_bytes, place_error
from deniable.files.tables.columns import code_arrow, view_array
from deniable.files.text import MAX_LINE
from deniable.mechanisms.errors import InputError

COLUMNS = ("client", "cohort", "value")

_BATCH_ROWS = 2**17
_BATCH_CHARACTERS = 2**24
_ROW_WITHOUT_HEADER = re.compile(r"[^,;\t]*([,;\t]) *\d* *\1")
_NEEDS_COLUMNS = "needs one column named value, and may have one each named client and cohort"


@dataclass(frozen=True, repr=False)
class ValueBatch:
    """Row i holds `distinct[codes[i]]`, or no value where its code is −1."""

    distinct: Sequence[object]
    codes: NDArray[np.integer[Any]]
    clients: Sequence[str] = ()  # empty if no row has an id
    cohorts: NDArray[np.int64] | None = None  # NO_COHORT in a row that has none
    blank_lines: int = 0

    def get_cohorts(self, rows: slice) -> NDArray[np.int64] | None:
        return None if self.cohorts is None else self.cohorts[rows]


def place_columns(names: Iterable[object]) -> dict[str, int]:
    """Where each of `COLUMNS` is, if the table has it."""
    plain = [str(name).strip().lower() for name in names]
    if "value" not in plain or any(plain.count(name) > 1 for name in COLUMNS):
        raise InputError(f"a table of values {_NEEDS_COLUMNS}")
    return {name: plain.index(name) for name in COLUMNS if name in plain}


def code_table(table: Any, m: int) -> ValueBatch:
    """From an Arrow table."""
    columns = {name: table.column(place) for name, place in place_columns(table.column_names).items()}
    try:
        coded = {name: code_arrow(column) for name, column in columns.items() if name != "client"}
        ids = columns["client"].cast(pa.large_string()).to_pylist() if "client" in columns else []
    except pa.ArrowException:
        raise InputError("each cell of a table of values must hold one text or number") from None
    cohorts = parse_cohorts(coded["cohort"].values, coded["cohort"].codes, m) if "cohort" in coded else None
    return ValueBatch(coded["value"].values, coded["value"].codes, trim_ids(ids), cohorts)


def trim_ids(ids: Iterable[str | None]) -> Sequence[str]:
    trimmed = [text.strip() if text else "" for text in ids]
    return trimmed if any(trimmed) else ()


def parse_cohorts(distinct: Sequence[object], codes: NDArray[np.integer[Any]], m: int) -> NDArray[np.int64]:
    texts = [drop_zero_decimals(str(cell)) for cell in distinct]
    numbers = [(int(x) if x.isdecimal() and len(x) < 10 else m) if x else NO_COHORT for x in texts]
    cohorts: NDArray[np.int64] = np.array([*numbers, NO_COHORT], np.int64)[codes]
    if (wrong := cohorts >= m).any():
        cause = f"must be empty or a whole number from 0 to {m - 1}, since m = {m}"
        raise RowError(int(wrong.argmax()), "cohort", cause)
    return cohorts


def read_values(source: Source, m: int) -> Iterator[ValueBatch]:
    """Batches of bounded size, from text or Parquet."""
    if is_parquet(source):
        tasks = split_parquet(
            source,
            lambda x: place_columns(x.schema_arrow.names).values(),
            partial(code_table, m=m),
            _BATCH_ROWS,
        )
        yield from (task() for task in tasks)
        return
    with open_bytes(source) as stream:
        head, blocks = read_blocks(source, stream, MAX_LINE)
        if (found := _find_header(source, head)) is None:
            yield from run_on_threads(_code_lines, blocks(0))
            return
        index, delimiter, names = found
        rest = blocks(index + 1)
        for block in rest:
            if (table := _split_plain(block, delimiter, names)) is None:
                yield from _code_rows(source, itertools.chain([block], rest), delimiter, names, m)
            else:
                yield _code_lines_of(source, table, block.lines, m)


def _find_header(source: Source, head: list[str]) -> tuple[int, str, list[str]] | None:
    filled = [line for line in head if line.strip()]
    found = find_first_row(head, lambda cells: len(cells) > 1 and not set(cells).isdisjoint(COLUMNS))
    if found is not None:
        try:
            place_columns(found[2])
        except InputError:
            raise place_error(source, f"a header {_NEEDS_COLUMNS}", found[0] + 1) from None
        index, delimiter, names = found
        is_spaced = [line.count(f"{delimiter} ") >= len(names) - 1 for line in head[index:]]
        if names[0] != "value" and is_spaced[0] and any(is_spaced[1:]):
            cause = (
                "has a space after each separator, which would be hashed with the value. Delete those spaces."
            )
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


def _code_lines(block: Block) -> ValueBatch:
    coded = block.split().dictionary_encode()
    codes, distinct = (
        view_array(coded.indices, np.int32),
        [x.rstrip("\r\n") for x in coded.dictionary.to_pylist()],
    )
    if all(distinct):
        return ValueBatch(distinct, codes)
    filled = codes[np.array([*map(bool, distinct)])[codes]]
    return ValueBatch(distinct, filled, blank_lines=len(codes) - len(filled))


def _split_plain(block: Block, delimiter: str, names: list[str]) -> Any:
    """The block as an Arrow table, if each line is one row that is not blank. Nearly all are."""
    mark, lines = re.escape(delimiter), block.split()
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
    is_row = pc.match_substring_regex(lines, f"^{mark.join([cell] * len(names))}[\r\n]+$")
    # Arrow would drop a byte-order mark at the start of a block.
    is_odd = pc.match_substring_regex(lines, rf'^\x{{FEFF}}|^[\pZ\pC"{mark}]*$')
    if not pc.all(is_row).as_py() or pc.any(is_odd).as_py():
        return None
    used = [name for name in names if name in COLUMNS]
    return block.read_csv(names, used, csv.ParseOptions(delimiter=delimiter))


def _code_rows(
    source: Source, blocks: Iterator[Block], delimiter: str, names: list[str], m: int
) -> Iterator[ValueBatch]:
    """Row by row, for what is left of a file with blank rows, line breaks in cells, or a fault to name."""
    first, places = next(blocks), place_columns(names)
    lines = (line for block in itertools.chain([first], blocks) for line in block.split().to_pylist())
    rows, size = {}, 0
    for start, end, cells in split_rows(source, lines, delimiter, first.lines[0], trim=False):
        if not any(map(str.strip, cells)):
            continue
        if end > start and _hides_rows(cells, delimiter):
            cause = f"a quote opens here and closes on line {end}, so the rows between would be read as one"
            raise place_error(source, f"{cause}. Delete the two stray quotes.", start)
        if len(cells) != len(names):
            cause = f"has {len(cells)} fields, but the header has {len(names)}"
            raise place_error(source, f"{cause}. A value that holds the separator needs double quotes.", end)
        rows[end], size = cells, size + sum(map(len, cells))
        if len(rows) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield _code_lines_of(source, _tabulate(rows.values(), places), list(rows), m)
            rows, size = {}, 0
    if rows:
        yield _code_lines_of(source, _tabulate(rows.values(), places), list(rows), m)


def _hides_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line would be a row of the same width, were it not for the quotes."""
    lines = re.findall(r"[^\r\n]+", delimiter.join(cells))
    return len(lines) > 1 and all(line.count(delimiter) == len(cells) - 1 for line in lines)


def _tabulate(rows: Iterable[list[str]], places: dict[str, int]) -> Any:
    return pa.table({name: [row[place] for row in rows] for name, place in places.items()})


def _code_lines_of(source: Source, table: Any, lines: Sequence[int], m: int) -> ValueBatch:
    try:
        return code_table(table, m)
    except RowError as error:
        raise place_error(source, error.cause, lines[error.row], error.column) from None
