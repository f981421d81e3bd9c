"""The forms in which `encode` takes true values, as batches of one shape."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.bits import NO_COHORT
from deniable.files.rappor.values import COLUMNS, read_values
from deniable.files.sources import Source
from deniable.mechanisms.errors import InputError
from deniable.rappor.inputs import Frame

ValuesInput = Source | Frame | Iterable[object]


@dataclass(frozen=True, repr=False)
class ValueBatch:
    """Row i holds `distinct[codes[i]]`."""

    distinct: Sequence[object]
    codes: NDArray[np.integer[Any]]
    clients: Sequence[str]  # empty if no row has an id
    cohorts: NDArray[np.int64] | None  # NO_COHORT in a row that has none
    blank_lines: int = 0


def load_values(values: ValuesInput, m: int) -> Iterator[ValueBatch]:
    if not isinstance(values, str | os.PathLike):
        yield _from_memory(values, m)
        return
    for rows in read_values(values, m):
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(value, len(index)) for value in rows.values], np.int64)
        clients = rows.clients if any(rows.clients) else ()
        yield ValueBatch(
            list(index), codes, clients, np.array(rows.cohorts) if rows.cohorts else None, rows.blank_lines
        )


def _from_memory(values: Any, m: int) -> ValueBatch:
    import pandas as pd

    if isinstance(values, pd.DataFrame | Mapping):
        table = pd.DataFrame(values).rename(columns=lambda name: str(name).strip().lower())
    else:
        table = pd.DataFrame(
            {"value": values if hasattr(values, "dtype") else pd.Series(list(values), dtype=object)}
        )
    if "value" not in table or any(list(table).count(name) > 1 for name in COLUMNS):
        raise InputError("a table of values needs one column named value, and may have client and cohort")
    column = table["value"]
    try:
        categories = column.array if isinstance(column.array, pd.Categorical) else None
        codes, distinct = (
            pd.factorize(column) if categories is None else (categories.codes, categories.categories)
        )
    except (TypeError, UnicodeError):  # lists, say, which count as no value
        codes, distinct = np.arange(len(column)), pd.Index(column, dtype=object)
    clients = table["client"].astype("string").fillna("").str.strip().tolist() if "client" in table else ()
    cohorts = _check_cohorts(table["cohort"], m) if "cohort" in table else None
    # A missing value has the code −1, and so reads the None at the end.
    return ValueBatch([*distinct.tolist(), None], codes, clients if any(clients) else (), cohorts)


def _check_cohorts(column: Any, m: int) -> NDArray[np.int64]:
    import pandas as pd

    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (wrong := column.notna() & ~numbers.isin(range(m))).any():
        row = int(wrong.to_numpy().argmax()) + 1
        raise InputError(f"row {row}: the cohort must be a whole number from 0 to {m - 1}, since m = {m}")
    return np.asarray(numbers.fillna(NO_COHORT), np.int64)
