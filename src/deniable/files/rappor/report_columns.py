"""Reports as Arrow columns: what CSV, Parquet, DataFrames and Spark all come down to."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from deniable.bulk.bits import Reports, Words, join_reports, pack_bytes, pack_characters
from deniable.files.tables.columns import view_array
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params

COHORT_COLUMN = "cohort"
BITS_COLUMNS = ("irr", "bits")
_UNVIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}  # polars has views


class RowError(InputError):
    """A fault in one row of a batch. It never quotes the cell: the file may hold true values by mistake."""

    def __init__(self, row: int, column: str, cause: str) -> None:
        super().__init__(f"row {row + 1}, column {column}: {cause}")
        self.row, self.column, self.cause = row, column, cause


def find_columns(names: list[str]) -> tuple[int, int] | None:
    """Where the cohort and the bits are, if the names say so."""
    plain = [str(name).strip().lower() for name in names]
    bits = [plain.index(name) for name in BITS_COLUMNS if name in plain]
    return (plain.index(COHORT_COLUMN), bits[0]) if bits and COHORT_COLUMN in plain else None


def require_columns(names: list[str]) -> tuple[int, int]:
    if (found := find_columns(names)) is None:
        raise InputError(f"reports need the columns {COHORT_COLUMN} and {' or '.join(BITS_COLUMNS)}")
    return found


def parse_reports(cohorts: Any, bits: Any, params: Params) -> Reports:
    """Check and pack two Arrow arrays. Bits are text of zeros and ones, or packed bytes."""
    if not len(cohorts):
        return join_reports([], params.k)
    return Reports(_parse_cohorts(_plain(cohorts), params.m), _parse_bits(_plain(bits), params.k), params.k)


def _plain(column: Any) -> Any:
    array = column
    if isinstance(column, pa.ChunkedArray):
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary.cast(_UNVIEWED.get(array.type.value_type, array.type.value_type)).take(
            array.indices
        )
    return array.cast(_UNVIEWED.get(array.type, array.type))


def _is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string())


def _require_all(passed: Any, column: str, cause: str) -> None:
    if not pc.all(passed, skip_nulls=False).as_py():
        raise RowError(pc.index(pc.fill_null(passed, False), False).as_py(), column, cause)


def _parse_cohorts(array: Any, m: int) -> NDArray[np.uint16]:
    cause = f"the cohort must be a whole number from 0 to {m - 1}, since m = {m}"
    if _is_text(array):
        _require_all(pc.ascii_is_decimal(array), COHORT_COLUMN, cause)
        with suppress(pa.ArrowInvalid):  # whole numbers are quicker to read, if they fit
            array = array.cast(pa.int32())
    elif not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        raise RowError(0, COHORT_COLUMN, cause)
    if array.null_count:
        _require_all(array.is_valid(), COHORT_COLUMN, cause)
    numbers = view_array(array.cast(pa.float64(), safe=False), np.float64)
    passed = (numbers >= 0) & (numbers < m) & (numbers == np.floor(numbers))
    if not passed.all():
        raise RowError(int(passed.argmin()), COHORT_COLUMN, cause)
    return np.asarray(numbers, np.uint16)


def _parse_bits(array: Any, k: int) -> Words:
    column = BITS_COLUMNS[0]
    if _is_text(array):
        characters = _as_rows(array, k, "characters", f"k = {k}")
        if characters.min() < ord("0") or characters.max() > ord("1"):
            row = int((characters | 1 != ord("1")).any(axis=1).argmax())
            raise RowError(row, column, "a report may hold only the characters 0 and 1")
        return pack_characters(characters)
    if array.type not in (pa.binary(), pa.large_binary()) and not pa.types.is_fixed_size_binary(array.type):
        raise RowError(
            0, column, "a report must be text or bytes: read as a number, it loses its leading zeros"
        )
    width = (k + 7) // 8
    packed = _as_rows(array, width, "bytes", f"k = {k} needs {width}")
    if k % 8 and (excess := packed[:, -1] >> k % 8).any():
        raise RowError(int(excess.argmax()), column, f"the report has bits past k = {k}")
    return pack_bytes(packed)


def _as_rows(array: Any, width: int, unit: str, expected: str) -> NDArray[np.uint8]:
    if array.null_count:
        _require_all(array.is_valid(), BITS_COLUMNS[0], "the report is missing")
    if pa.types.is_fixed_size_binary(array.type):
        ends = (array.offset + np.arange(len(array) + 1)) * array.type.byte_width
    else:
        kind = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
        ends = np.frombuffer(array.buffers()[1], kind, array.offset + len(array) + 1)[array.offset :]
    lengths = np.diff(ends)
    if (wrong := lengths != width).any():
        row = int(wrong.argmax())
        cause = f"the report has {lengths[row]:,} {unit}, but {expected}. Was it made with other parameters?"
        raise RowError(row, BITS_COLUMNS[0], cause)
    return np.frombuffer(array.buffers()[-1], np.uint8)[ends[0] : ends[-1]].reshape(-1, width)


def build_column(rows: NDArray[np.uint8]) -> Any:
    """An Arrow array of fixed-size binary, from a row of bytes for each element."""
    data = pa.py_buffer(np.ascontiguousarray(rows).ravel())
    return pa.Array.from_buffers(pa.binary(rows.shape[1]), len(rows), [None, data])
