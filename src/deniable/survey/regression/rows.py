"""The rows that a model can use, and why the others were dropped."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deniable.files.tables.cells import quote
from deniable.files.tables.reader import DataTable
from deniable.report.formats import count_of
from deniable.stats.arrays import Mask
from deniable.survey.data.sampling import SampleColumns, Sampling


@dataclass(frozen=True, eq=False)
class CompleteRows:
    kept: Mask
    sampling: Sampling
    dropped: dict[str, int]  # by the first column that a row lacks

    def describe(self) -> list[str]:
        causes = ", ".join(f"{count:,} with {cause}" for cause, count in self.dropped.items())
        return [f"Dropped {count_of(self.missing, 'row')}: {causes}."] if self.dropped else []

    @property
    def missing(self) -> int:
        return sum(self.dropped.values())


def find_complete_rows(table: DataTable, blanks: Mapping[str, Mask], sample: SampleColumns) -> CompleteRows:
    kept, dropped = np.ones(len(table), bool), {}
    causes = {f"nothing in {quote(column)}": blank for column, blank in blanks.items()}
    causes["a weight of zero"] = ~sample.find_usable(table, ~np.any([*blanks.values()], axis=0))
    for cause, blank in causes.items():
        if count := int((kept & blank).sum()):
            dropped[cause] = count
        kept &= ~blank
    if not kept.any():
        raise table.error(
            f"no row is complete: {', '.join(f'{n:,} have {cause}' for cause, n in dropped.items())}"
        )
    return CompleteRows(kept, sample.read(table.keep(kept)).normalize(), dropped)
