"""How benchmarks time things. The peers' environment imports this too, so it needs no other library."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence

REPEATS = 5


def measure_rate(items: int, work: Callable[[], object], repeats: int = REPEATS) -> float:
    """Items a second in the best of several runs, which leaves out compiling and other programs' load."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return items / best


def measure_process(command: Sequence[object], repeats: int = 1) -> tuple[float, float]:
    """A whole process's best seconds, and its peak memory in MB."""
    runs = []
    for _ in range(repeats):
        start, process = (
            time.perf_counter(),
            subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL),
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise RuntimeError(f"{command} failed")
        runs.append((time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6))
    return min(runs)


def format_rate(rate: float) -> str:
    return f"{rate / 1e6:,.3g} M/s" if rate >= 1e6 else f"{float(f'{rate:.3g}'):,.0f}/s"
