"""From a Spark DataFrame of reports to counts. It needs the extra `spark`, and deniable on each executor."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deniable.bulk.bits import Reports
from deniable.bulk.summing import Summer
from deniable.files.rappor.report_columns import parse_reports, require_columns
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.inputs import ParamsInput, load_params
from deniable.rappor.summation import Summed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CELLS_HELD = 2**23  # by a task, before it passes its sums on

Key = tuple[Any, ...]


def sum_spark(reports: "DataFrame", params: ParamsInput, by: str | Sequence[str] = ()) -> dict[Key, Summed]:
    """Count the reports in a Spark DataFrame. Tasks only return sums, so a task that is retried counts once.

    Args:
        reports: A DataFrame with the columns `cohort`, and `bits` or `irr`.
        params: The parameters that the clients used, as `Params` or a params file.
        by: The columns to group by, such as the day.

    Returns:
        The counts for each combination of values in `by`. With no `by`, the one key is `()`.

    Examples:
        >>> from deniable import rappor
        >>> def decode_each_day(reports):
        ...     days = rappor.sum_spark(reports, "params.csv", by="day")
        ...     return {day: rappor.decode("params.csv", x, map="map.csv") for (day,), x in days.items()}
    """
    loaded, keys = load_params(params), [by] if isinstance(by, str) else list(by)
    if unknown := [key for key in keys if key not in reports.columns]:
        raise InputError(f"there is no column {unknown[0]!r} to group by")
    wanted = [*keys, *(reports.columns[index] for index in require_columns(reports.columns))]
    names = [f"key{place}" for place in range(len(keys))]  # so that no column's name can clash with ours
    chosen = reports.select(*("`" + name.replace("`", "``") + "`" for name in wanted)).toDF(
        *names, "cohort", "bits"
    )
    schema = chosen.select(*names).selectExpr("*", "bigint(0) AS cell", "bigint(0) AS count").schema
    parts = chosen.mapInArrow(partial(_sum_partition, loaded, names), schema)
    sums = parts.groupBy(*names, "cell").sum("count").toDF(*names, "cell", "count").toArrow()

    counts, cells, values = {}, sums["cell"].to_numpy(), sums["count"].to_numpy()
    for key, rows in _group(sums, names):
        table = np.zeros((loaded.m, loaded.k + 1), np.int64)
        table.flat[cells[rows]] = values[rows]
        counts[key] = Summed(table)
    return counts


def _group(table: Any, names: list[str]) -> Iterator[tuple[Key, NDArray[np.int64]]]:
    if not names:
        yield (), np.arange(len(table))
        return
    numbered = pa.table(table).select(names).append_column("row", pa.array(np.arange(len(table))))
    groups = numbered.group_by(names, use_threads=False).aggregate([("row", "list")])
    for key, rows in zip(groups.select(names).to_pylist(), groups["row_list"], strict=True):
        yield tuple(key.values()), rows.values.to_numpy()


def _sum_partition(params: Params, names: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    tables: dict[Key, NDArray[np.int64]] = {}
    summer = Summer(params.m, params.k)

    def release(schema: Any) -> Iterator[Any]:
        while tables:
            key, table = tables.popitem()
            cells = np.flatnonzero(table)
            labels = [
                pa.repeat(pa.scalar(x, schema.field(name).type), len(cells))
                for name, x in zip(names, key, strict=True)
            ]
            yield pa.record_batch([*labels, cells, table.flat[cells]], [*names, "cell", "count"])

    schema = None
    for batch in filter(len, batches):
        schema, reports = batch.schema, parse_reports(batch["cohort"], batch["bits"], params)
        for key, rows in _group(batch, names):
            if key not in tables:
                if len(tables) * params.m * params.k > _CELLS_HELD:
                    yield from release(schema)
                tables[key] = np.zeros((params.m, params.k + 1), np.int64)
            summer.table = tables[key]
            summer.add(Reports(reports.cohorts[rows], reports.words[rows], params.k))
            summer.flush()
    yield from release(schema)
