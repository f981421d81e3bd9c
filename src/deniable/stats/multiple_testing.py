"""P-values adjusted for the number of tests. Reject where the adjusted value is at most alpha."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def adjust_bonferroni(p_values: ArrayLike) -> NDArray[np.float64]:
    """Bounds the chance of any false rejection."""
    p = np.asarray(p_values, float)
    return np.asarray(np.minimum(p * p.size, 1.0))


def adjust_holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """The same bound as Bonferroni's, with more power."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(p, kind="stable"), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(p.size, 0, -1))
    return adjusted.clip(max=1.0)


def adjust_benjamini_hochberg(p_values: ArrayLike) -> NDArray[np.float64]:
    """Bounds the expected share of rejections that are false."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(-p, kind="stable"), np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * p.size / np.arange(p.size, 0, -1))
    return adjusted.clip(max=1.0)
