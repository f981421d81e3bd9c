"""Work on every core. NumPy and Arrow let other threads run while they compute."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

_MAX_THREADS = 8  # one thread hands the tasks out, and cannot feed more

_Task = TypeVar("_Task")
_Outcome = TypeVar("_Outcome")


def count_cores() -> int:
    return min(os.cpu_count() or 1, _MAX_THREADS)


def run_on_threads(work: Callable[[_Task], _Outcome], tasks: Iterable[_Task]) -> Iterator[_Outcome]:
    """Like `Executor.map`, but reads only a few tasks ahead."""
    threads = count_cores()
    running: deque[Future[_Outcome]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(copy_context().run, work, task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
