"""Work on every core that threads cannot share, since Python holds its lock through a short hash."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Outcome = TypeVar("_Outcome")


def run_in_processes(
    processes: int, work: Callable[..., _Outcome], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[_Outcome]:
    """Like `itertools.starmap`."""
    if processes == 1:
        yield from starmap(work, tasks)
        return
    from joblib import Parallel, delayed

    # Without max_nbytes=None, large arrays would reach the workers through files, and may be true values.
    parallel = Parallel(processes, backend="loky", max_nbytes=None, return_as="generator")
    outcomes = parallel(starmap(delayed(work), tasks))
    try:
        for outcome in outcomes:  # noqa: UP028  # `yield from` would close it out of turn
            yield outcome
    finally:
        with warnings.catch_warnings(action="ignore"):  # about tasks that the caller's error left unused
            outcomes.close()


def share_rows(rows: int, processes: int, most: int) -> list[slice]:
    """Equal parts of at most so many rows, and as many for each process."""
    parts = processes * -(-rows // (processes * most))
    return [*starmap(slice, pairwise(np.unique(np.linspace(0, rows, parts + 1, dtype=int)).tolist()))]


def spread_rows(processes: int, work: Callable[[Any], NDArray[Any]], rows: Sequence[Any]) -> NDArray[Any]:
    """`work(rows)`, with a part of them for each process."""
    tasks = [(rows[part],) for part in share_rows(len(rows), processes, len(rows))] if rows else [(rows,)]
    return np.concatenate([*run_in_processes(processes, work, tasks)])
