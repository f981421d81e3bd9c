"""How benchmarks time things. The peers' environment imports this too, so it needs no other library."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

REPEATS = 5
# A process's peak memory starts from its parent's, so a small parent starts it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    compiling = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    runs = [subprocess.check_output(launch, env=compiling).split() for _ in range(repeats)]
    return min((float(seconds), int(kibibytes) * 1024 / 1e6) for seconds, kibibytes in runs)


def measure_in_turns(commands: Sequence[Sequence[object]], repeats: int) -> list[tuple[float, float]]:
    """Each command's best run. They take turns, so that a slow spell of the machine slows them all.

    A turn is two runs, since a virtual machine gives memory far sooner if it has just been freed.
    """
    runs = [[measure_process(command, 2) for command in commands] for _ in range(repeats)]
    return [*map(min, zip(*runs, strict=True))]


def format_rate(rate: float) -> str:
    return f"{rate / 1e6:,.3g} M/s" if rate >= 1e6 else f"{float(f'{rate:.3g}'):,.0f}/s"
