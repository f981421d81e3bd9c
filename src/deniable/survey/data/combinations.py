"""The distinct combinations of several coded columns, without a sort where the codes are few."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.stats.arrays import Codes


def number_combinations(columns: Iterable[NDArray[Any] | None], rows: int) -> tuple[Codes, Codes]:
    """Each row's combination, numbered in order from 0, and one row of each. A code may be −1."""
    keys, bound = np.zeros(rows, np.int64), 1
    for column in columns:
        if column is None or not rows or (least := int(column.min())) == (most := int(column.max())):
            continue
        keys *= most - least + 1
        keys += column
        keys -= least
        bound *= most - least + 1
        if bound > max(2 * rows, 2**16):
            distinct, keys = np.unique(keys, return_inverse=True)
            bound = len(distinct)
    examples = np.full(bound, -1)
    examples[keys] = np.arange(rows)
    is_used = examples >= 0
    return keys if is_used.all() else (np.cumsum(is_used) - 1)[keys], examples[is_used]
