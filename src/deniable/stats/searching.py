"""The smallest number that is enough."""

from bisect import bisect_left
from collections.abc import Callable


def find_smallest(is_enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """By bisection, so every larger number must be enough too. None if even `most` is not."""
    found = bisect_left(range(most + 1), True, lo=least, key=is_enough)
    return found if found <= most else None


def find_root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a function turns from negative, by bisection. It spares a quick command SciPy's optimizers."""
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return high
