"""Reports as google/rappor's CSV: `client,cohort,bloom,prr,irr`, read a block of lines at a time."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from deniable.bulk.bits import Reports
from deniable.files.delimited import find_first_row
from deniable.files.rappor.blocks import Block, read_blocks
from deniable.files.rappor.report_columns import (
    COHORT_COLUMN,
    RowError,
    build_column,
    find_columns,
    parse_reports,
)
from deniable.files.sources import Source, place_error
from deniable.files.tables.columns import wrap_integers
from deniable.mechanisms.rappor.params import Params

HEADER = b"client,cohort,bloom,prr,irr\n"
MAX_REPORT_LINE = 2**22
_BY_POSITION = (1, 4)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    fields: int
    columns: tuple[int, int]  # of the cohort and the bits


def split_csv(source: Source, raw: io.BufferedReader, params: Params) -> Iterator[Callable[[], Reports]]:
    """A task for each block of lines, which parses it. Tasks can run on any thread."""
    head, blocks = read_blocks(source, raw, MAX_REPORT_LINE)
    above, layout = _find_layout(source, head)
    return (partial(_parse_block, source, block, layout, params) for block in blocks(above))


def _find_layout(source: Source, head: list[str]) -> tuple[int, _Layout]:
    """How many lines come before the first report, and where its fields are."""
    found = find_first_row(head, lambda cells: find_columns(cells) is not None or _looks_like_report(cells))
    if found is None:
        raise place_error(source, f"is not a reports file, whose columns are {HEADER.decode().strip()}")
    index, delimiter, cells = found
    named = find_columns(cells)
    return index + bool(named), _Layout(delimiter, len(cells), named or _BY_POSITION)


def _looks_like_report(cells: list[str]) -> bool:
    # Either field is enough, so that a damaged first report is refused, not dropped as a header.
    return len(cells) == 5 and any(re.fullmatch(r"-?\d+", cells[index]) for index in _BY_POSITION)


def _parse_block(source: Source, block: Block, layout: _Layout, params: Params) -> Reports:
    table, numbers = _split_fields(source, block, layout)
    cohorts, bits = table.columns
    try:
        return parse_reports(cohorts, bits, params)
    except RowError:
        pass
    # Only an untidy block pays for trimming, and for dropping empty rows and the headers of joined files.
    cohorts, bits = pc.ascii_trim_whitespace(cohorts), pc.ascii_trim_whitespace(bits)
    cohorts = pc.replace_substring_regex(cohorts, r"(\d)\.0$", r"\1")
    empty = pc.and_(pc.equal(cohorts, ""), pc.equal(bits, ""))
    kept = pc.invert(pc.or_(empty, pc.equal(pc.ascii_lower(cohorts), COHORT_COLUMN)))
    try:
        return parse_reports(cohorts.filter(kept), bits.filter(kept), params)
    except RowError as error:
        line = next(itertools.islice(itertools.compress(numbers, kept.to_pylist()), error.row, None))
        raise place_error(source, error.cause, line, error.column) from None


def _split_fields(source: Source, block: Block, layout: _Layout) -> tuple[Any, Iterator[int]]:
    """The cohort and bits of each row as text, and each row's line number."""
    lines = block.lines
    uneven: list[Any] = []

    def note_uneven(row: Any) -> str:
        uneven.append(row)
        return "error" if row.text.strip(f' \t"{layout.delimiter}') else "skip"

    names = [str(index) for index in range(layout.fields)]
    wanted = [names[index] for index in layout.columns]
    parsing = csv.ParseOptions(
        delimiter=layout.delimiter, ignore_empty_lines=False, invalid_row_handler=note_uneven
    )
    try:
        table = block.read_csv(names, wanted, parsing)
    except pa.ArrowInvalid:
        if not uneven:
            raise place_error(source, "is not valid CSV from about here on", lines[0]) from None
        cause = f"has {uneven[-1].actual_columns} fields, but the first row has {layout.fields}"
        raise place_error(source, cause, lines[0] + uneven[-1].number - 1) from None
    if len(table) + len(uneven) < len(lines):
        raise place_error(source, f"a quote is left open between lines {lines[0]} and {lines[-1]}")
    skipped = {lines[0] + row.number - 1 for row in uneven}
    return table, (line for line in itertools.count(lines[0]) if line not in skipped)


def format_rows(reports: Reports) -> Any:
    """The rows as bytes. `client`, `bloom` and `prr` stay empty: they would give the person away."""
    bits = build_column(reports.to_characters()).cast(pa.binary()).view(pa.string())
    cohorts = wrap_integers(reports.cohorts).cast(pa.string())
    rows = pc.binary_join_element_wise(",", cohorts, ",,,", bits, "\n", "")
    return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()]
