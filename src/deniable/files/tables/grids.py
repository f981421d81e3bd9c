"""The cells under a table's header, from which a column is read only when it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deniable.files.tables.cells import spell
from deniable.files.tables.columns import CodedColumn, code_arrow, code_series

_NESTED = "holds lists or records, not one value in each row"
_DAMAGED = "cannot be read. Is the file damaged?"


class UnreadableColumn(Exception):
    """Its argument says why, and quotes no cell."""


class Grid(ABC):
    def __init__(self, lines: NDArray[np.integer[Any]]) -> None:
        self.lines = lines  # the line, or the row of a sheet, on which each row starts
        self.loaded: dict[int, CodedColumn] = {}

    def read(self, places: Sequence[int]) -> list[CodedColumn]:
        """These columns. Asking for several at once saves passes over a text."""
        if lacking := sorted(set(places) - self.loaded.keys()):
            self.loaded.update(zip(lacking, self._read_columns(lacking), strict=True))
        return [self.loaded[place] for place in places]

    @abstractmethod
    def _read_columns(self, places: Sequence[int]) -> list[CodedColumn]: ...


class TypedGrid(Grid):
    """A text file or a worksheet, in which a row may be a header or a total, and not a person."""

    @abstractmethod
    def read_row(self, row: int) -> list[str]: ...


class SheetGrid(TypedGrid):
    def __init__(self, rows: Sequence[tuple[int, Sequence[Any]]]) -> None:
        super().__init__(np.array([line for line, _ in rows], np.int64))
        self.rows = [cells for _, cells in rows]

    def read_row(self, row: int) -> list[str]:
        return [*map(spell, self.rows[row])]

    def _read_columns(self, places: Sequence[int]) -> list[CodedColumn]:
        return [*map(self._read_column, places)]

    def _read_column(self, place: int) -> CodedColumn:
        seen: dict[Any, int] = {}
        column = (cells[place] if place < len(cells) else "" for cells in self.rows)
        codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in column), np.int32)
        for cell in seen:
            if isinstance(cell, UnreadableColumn):
                raise cell
        return CodedColumn(codes, np.fromiter(seen, object))


class FrameGrid(Grid):
    def __init__(self, frame: Any, value_labels: Mapping[Any, Mapping[Any, str]]) -> None:
        super().__init__(np.arange(1, len(frame) + 1))
        self.frame = frame
        self.value_labels = value_labels

    def _read_columns(self, places: Sequence[int]) -> list[CodedColumn]:
        columns = [self.frame.iloc[:, place] for place in places]
        try:
            return [code_series(column, self.value_labels.get(column.name, {})) for column in columns]
        except (TypeError, NotImplementedError):
            raise UnreadableColumn(_NESTED) from None


class ArrowGrid(Grid):
    def __init__(self, rows: int, read_column: Callable[[int], Any]) -> None:
        super().__init__(np.arange(1, rows + 1))
        self.read_column = read_column

    def _read_columns(self, places: Sequence[int]) -> list[CodedColumn]:
        try:
            columns = [code_arrow(self.read_column(place), is_declared=True) for place in places]
        except NotImplementedError:
            raise UnreadableColumn(_NESTED) from None
        except (OSError, pa.ArrowException):
            raise UnreadableColumn(_DAMAGED) from None
        if any(len(column.codes) != len(self.lines) for column in columns):
            raise UnreadableColumn(_DAMAGED)
        return columns
