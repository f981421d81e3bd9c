"""Delimited text as one regular record for each row, from which Arrow reads the columns that are used.

A line is regular if it has exactly the header's number of cells, each quoted whole or not at all. Nearly all
lines are, and they stay where they lie. Each of the others is refused with its cause, or written again.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from deniable.bulk.threads import run_on_threads
from deniable.files.delimited import split_rows
from deniable.files.sources import place_error
from deniable.files.tables.cells import fold, parse_number, spell
from deniable.files.tables.columns import CodedColumn, code_arrow, view_mask, wrap_integers
from deniable.files.tables.grids import TypedGrid
from deniable.files.tables.header import Row, extent
from deniable.files.tables.marks import count_separators
from deniable.stats.arrays import Mask

MAX_ROWS = 50_000_000
MAX_COLUMNS = 16_384  # as in Excel
_SCAN_BYTES, _SCAN_LINES, _PARSE_BYTES = 2**20, 2**16, 2**21


def find_lines(name: str, text: Any) -> Any:
    """An Arrow array of the lines, each with its newline, that shares the memory of the text's buffer."""
    data = np.frombuffer(text, np.uint8)

    def find_ends(start: int) -> NDArray[np.int32]:
        return (np.flatnonzero(data[start : start + _SCAN_BYTES] == ord("\n")) + start + 1).astype(np.int32)

    parts, count = [], 0
    for ends in run_on_threads(find_ends, range(0, len(data), _SCAN_BYTES)):
        parts.append(ends)
        count += len(ends)
        if count > MAX_ROWS:
            raise place_error(name, f"has more than the limit of {MAX_ROWS:,} lines")
    return _wrap_lines(text, parts)


def _wrap_lines(text: Any, ends: Iterable[NDArray[np.integer[Any]]]) -> Any:
    offsets = np.concatenate([[0], *ends], dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), text])


def read_lines_from(lines: Any, start: int) -> Iterator[str]:
    texts = lines.view(pa.string())
    return (texts[index].as_py() for index in range(start, len(texts)))


class TextGrid(TypedGrid):
    """The rows of `lines` from the first of `sample` on. That first row is the header."""

    def __init__(self, name: str, lines: Any, delimiter: str, sample: Sequence[Row]) -> None:
        self.name = name
        self.delimiter = delimiter
        self.header_line, self.header = sample[0]
        self.short_lines: list[int] = []  # those with fewer cells than the header
        if len(self.header) > MAX_COLUMNS:
            raise place_error(name, f"has more than the limit of {MAX_COLUMNS:,} columns", self.header_line)
        body = lines[self.header_line - 1 :]
        starts = range(0, len(body), _SCAN_LINES)
        is_kept = np.concatenate(
            [*run_on_threads(self._mark_regular, (body[i:][:_SCAN_LINES] for i in starts))]
        )
        irregular = np.flatnonzero(~is_kept)
        if irregular.size:
            irregular = irregular[~_match(body.take(wrap_integers(irregular)), r"^ *\n$")]
        rewritten = dict(self._rewrite(lines, irregular, is_kept, sample))
        self.records = body if is_kept.all() else _mend(body, is_kept, rewritten)
        is_kept[[*rewritten]] = True
        numbers = np.arange(self.header_line, len(lines) + 1, dtype=np.int32)
        super().__init__(numbers if is_kept.all() else numbers[is_kept])
        self.has_line_breaks = any(record.count(b"\n") > 1 for record in rewritten.values())

    def read_row(self, row: int) -> list[str]:
        _, _, cells = next(split_rows(self.name, read_lines_from(self.records, row), self.delimiter))
        return [*map(spell, cells)]

    def _read_columns(self, places: Sequence[int]) -> list[CodedColumn]:
        text, edges = _view_text(self.records)
        names = [*map(str, range(len(self.header)))]
        types = dict.fromkeys(map(str, places), pa.dictionary(pa.int32(), pa.string()))

        def parse(part: tuple[int, int]) -> Any:
            # From the newline before it, since Arrow would drop a byte-order mark at the very start.
            piece = text[max(part[0] - 1, 0) : part[1]]
            return arrow_csv.read_csv(
                piece,
                arrow_csv.ReadOptions(use_threads=False, block_size=len(piece) + 1, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=self.has_line_breaks),
                arrow_csv.ConvertOptions(check_utf8=False, include_columns=[*types], column_types=types),
            )

        # Arrow's own threads would parse far ahead of what they have converted, and hold all of it.
        marks = np.arange(edges[0], edges[-1], _PARSE_BYTES, dtype=edges.dtype)
        cuts = np.unique([*edges[edges.searchsorted(marks)], edges[-1]]) - edges[0]
        table = pa.concat_tables(run_on_threads(parse, pairwise(cuts.tolist())))
        columns = [*run_on_threads(code_arrow, table.columns)]
        del table
        pa.default_memory_pool().release_unused()
        return columns

    def _mark_regular(self, lines: Any) -> Mask:
        mark, width = re.escape(self.delimiter), len(self.header)
        if width == 1:  # where a blank line is nobody
            return _match(lines, rf'^(?:"(?:[^"\n]|"")+"| *[^ "\x1a{mark}\n][^{mark}\n]*)\n$')
        text, ends = _view_text(lines)
        separators = count_separators(np.frombuffer(text, np.uint8), ends[1:] - ends[0], self.delimiter)
        if separators[0] >= 0:
            return np.asarray(separators == width - 1)
        cell = rf'(?:"(?:[^"\n]|"")*"| *(?:[^ "{mark}\n][^{mark}\n]*)?)'
        return _match(lines, "^" + mark.join([cell] * width) + r"\n$")

    def _rewrite(
        self, lines: Any, irregular: NDArray[np.intp], is_kept: Mask, sample: Sequence[Row]
    ) -> Iterator[tuple[int, bytes]]:
        """The row that starts on each irregular line, as a record. Its other lines leave `is_kept`."""
        width, filled, done = len(self.header), extent(self.header), 0
        is_like_row = _recognize_rows(sample, self.delimiter)
        for index in irregular.tolist():
            line = self.header_line + index
            if line <= done:
                continue
            _, done, cells = next(
                split_rows(self.name, read_lines_from(lines, line - 1), self.delimiter, line)
            )
            if done > line:
                is_kept[index : index + 1 + done - line] = False
                comment = next(place for place, cell in enumerate(cells) if "\n" in cell)
                spanned = islice(read_lines_from(lines, line - 1), 1 + done - line)
                if sum(is_like_row(comment, text) for text in spanned) > 1:
                    cause = f"a quote opens here and closes on line {done}, so the rows between would be read"
                    raise place_error(self.name, f"{cause} as one cell. Delete the two stray quotes.", line)
            used = extent(cells)
            if used > width:
                cause = f"has {used} cells, but the header (line {self.header_line}) has {width}."
                advice = "Does a cell hold the separator, without quotes around it?"
                raise place_error(self.name, f"{cause} {advice}", line)
            if used and len(cells) < filled:
                self.short_lines.append(line)
            if used or (len(cells) > 1 and width > 1):
                record = io.StringIO()
                writer = csv.writer(record, delimiter=self.delimiter, lineterminator="\n")
                writer.writerow([*cells[:used], *[""] * (width - used)])
                yield index, record.getvalue().encode()


def _view_text(lines: Any) -> tuple[Any, NDArray[np.int32]]:
    """An Arrow buffer of just these lines, and their edges in the whole text."""
    _, offsets, data = lines.buffers()
    edges = np.frombuffer(offsets, np.int32)[lines.offset :][: len(lines) + 1]
    return data[edges[0] : edges[-1]], edges


def _match(lines: Any, pattern: str) -> Mask:
    return view_mask(pc.match_substring_regex(lines, pattern))


def _mend(lines: Any, is_kept: Mask, rewritten: Mapping[int, bytes]) -> Any:
    """The kept lines, with the rewritten ones in their places. The text is copied only once."""
    sizes = np.zeros(len(lines), np.int32)
    sizes[[*rewritten]] = [*map(len, rewritten.values())]
    replacements = _wrap_lines(pa.py_buffer(b"".join(rewritten.values())), [sizes[~is_kept].cumsum()])
    bits = pa.py_buffer(np.packbits(~is_kept, bitorder="little"))
    mask = pa.Array.from_buffers(pa.bool_(), len(lines), [None, bits])
    text, edges = _view_text(pc.replace_with_mask(lines, mask, replacements))
    return _wrap_lines(text, [edges[1:][is_kept | (sizes > 0)]])


def _recognize_rows(sample: Sequence[Row], delimiter: str) -> Callable[[int, str], bool]:
    """Tells a line that could be a row by itself from a line of a long comment.

    Before and after the comment, which may itself hold separators, it has a row's cells: a number wherever
    rows have numbers, and a usual value wherever they have few.
    """
    width = len(sample[0][1])
    rows = [cells for _, cells in sample[1:] if len(cells) <= width and not any("\n" in x for x in cells)]
    shortest = min(map(len, rows), default=width)  # some programs leave off a row's last blanks
    columns = [
        {_classify(cells[place]) if place < len(cells) else "" for cells in rows} for place in range(width)
    ]
    usual = {place: column for place, column in enumerate(columns) if len(column) <= max(2, len(rows) / 10)}

    def is_like_row(comment: int, line: str) -> bool:
        cells, checked = line.split(delimiter), usual.keys() - {comment}
        if len(cells) < shortest or not extent(cells) or (len(cells) != width and not checked):
            return False
        cells[comment + 1 : comment + 1 + max(len(cells) - width, 0)] = []
        cells += [""] * (width - len(cells))
        return all(_classify(cells[place]) in usual[place] for place in checked)

    return is_like_row


def _classify(cell: str) -> str:
    text = fold(cell)
    return "0" if parse_number(text.replace(",", ".")) is not None else text
