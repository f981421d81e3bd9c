"""What the collector needs from a kind of question: its tally, analysis, exports and description."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deniable.mechanisms.channel import Channel
from deniable.mechanisms.collection.definition import Question

# A row for each cohort: its reports, then a count for each cell (a bit, label or bucket).
Tally = NDArray[np.int64]
Format = Literal["rows", "counts", "params", "map", "reports", "results"]
Q = TypeVar("Q", bound=Question)


@dataclass(frozen=True)
class Holdings:
    """What an export of one question can draw on."""

    tally: Tally
    candidates: Sequence[str] | None
    answers: Iterable[Sequence[Any]]  # batches of single answers, read only when they are needed


@dataclass(frozen=True)
class Kind(ABC, Generic[Q]):
    question: Q
    reports_one_cell: ClassVar[bool] = False  # whether an answer is a cohort and the number of a cell

    @property
    @abstractmethod
    def cohorts(self) -> int: ...

    @property
    @abstractmethod
    def cells(self) -> int: ...

    def empty_tally(self) -> Tally:
        return np.zeros((self.cohorts, 1 + self.cells), np.int64)

    @abstractmethod
    def sum_answers(self, answers: Sequence[Any]) -> tuple[list[int], Tally]:
        """The cohorts that occur among checked answers, and their rows of the tally."""

    @property
    def takes_candidates(self) -> bool:
        """Whether values are hashed, so that the analyst must say which to look for."""
        return False

    @property
    @abstractmethod
    def formats(self) -> tuple[Format, ...]:
        """The exports that need no single reports. The first is the default."""

    @abstractmethod
    def export(self, form: Format, holdings: Holdings) -> Iterator[str]:
        """The question's own data, as pieces of a CSV file."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """Its headings in an export with a row for each report."""

    @abstractmethod
    def spread(self, answer: Any) -> tuple[object, ...]:
        """A stored answer's cells under `columns`."""

    @abstractmethod
    def describe(self) -> str:
        """What a device sends, for the privacy statement."""

    @property
    @abstractmethod
    def limits(self) -> tuple[str, ...]:
        """What the mechanism does not hide, in sentences."""

    @property
    def channel(self) -> Channel | None:
        """The survey design by which a person answers, unless only software can."""
        return None


def count_cells(cohorts: ArrayLike, cells: ArrayLike, width: int) -> tuple[list[int], Tally]:
    """The cohorts that occur among answers of one cell each, and their rows of a tally."""
    distinct, places = np.unique(cohorts, return_inverse=True)
    counts = np.bincount(places * width + np.asarray(cells, np.int64), minlength=len(distinct) * width)
    rows = counts.reshape(-1, width)
    return distinct.tolist(), np.column_stack([rows.sum(axis=1), rows])
