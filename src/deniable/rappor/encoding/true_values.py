"""The forms in which `encode` takes true values, as batches of one shape."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from deniable.files.rappor.values import (
    ValueBatch,
    code_table,
    parse_cohorts,
    place_columns,
    read_values,
    trim_ids,
)
from deniable.files.sources import Source
from deniable.rappor.inputs import Frame

ValuesInput = Source | Frame | Iterable[object]


def load_values(values: ValuesInput, m: int) -> Iterator[ValueBatch]:
    if isinstance(values, str | os.PathLike):
        yield from read_values(values, m)
    elif hasattr(values, "__arrow_c_array__") or (
        hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc")
    ):
        cells = pa.chunked_array(values)
        is_table = pa.types.is_struct(cells.type)
        yield code_table(pa.Table.from_struct_array(cells) if is_table else pa.table({"value": cells}), m)
    else:
        yield _code_with_pandas(values, m)


def _code_with_pandas(values: Any, m: int) -> ValueBatch:
    import pandas as pd

    if not isinstance(values, pd.DataFrame | Mapping):
        values = {"value": values if hasattr(values, "dtype") else pd.Series(list(values), dtype=object)}
    table = pd.DataFrame(values, copy=False)
    columns = {name: table.iloc[:, place] for name, place in place_columns(table.columns).items()}
    column, cohorts = columns["value"], None
    try:
        is_coded = isinstance(column.array, pd.Categorical)
        codes, distinct = (
            (column.cat.codes.to_numpy(), column.cat.categories) if is_coded else pd.factorize(column)
        )
    except (TypeError, UnicodeError):  # lists, say, which count as no value
        codes, distinct = np.arange(len(column)), pd.Index(column, dtype=object)
    if "cohort" in columns:
        places, numbers = pd.factorize(columns["cohort"])
        cohorts = parse_cohorts(numbers.tolist(), places, m)
    ids = columns["client"].astype("string").fillna("").tolist() if "client" in columns else []
    return ValueBatch(distinct.tolist(), codes, trim_ids(ids), cohorts)
