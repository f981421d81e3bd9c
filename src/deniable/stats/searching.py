"""Searches in one dimension."""

from bisect import bisect_left
from collections.abc import Callable


def find_smallest(is_enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """By bisection, so every larger number must be enough too. None if even `most` is not."""
    found = bisect_left(range(most + 1), True, lo=least, key=is_enough)
    return found if found <= most else None


def find_root(
    function: Callable[[float], float], start: float, end: float, tolerance: float = 1e-15
) -> float:
    """Where a function is zero, by Brent's method. It must not have the same sign at both ends."""
    from scipy.optimize import brentq  # slow to load

    return float(brentq(function, start, end, xtol=tolerance, maxiter=500))
