"""Work on every core that threads cannot share, since Python holds its lock through a short hash."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def spread_rows(processes: int, work: Callable[..., NDArray[Any]], *columns: Any) -> NDArray[Any]:
    """`work(*columns)`, with a part of the rows for each process."""
    if processes == 1:
        return work(*columns)
    from joblib import Parallel, delayed

    edges = np.unique(np.linspace(0, len(columns[0]), processes + 1, dtype=int))
    tasks = (delayed(work)(*(column[start:end] for column in columns)) for start, end in pairwise(edges))
    # Without max_nbytes=None, large arrays would reach the workers through files, and these hold secrets.
    return np.concatenate(Parallel(processes, backend="loky", max_nbytes=None)(tasks))
