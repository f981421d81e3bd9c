"""How often a value that nobody holds would score as high, if its bits fell at random.

Unlisted values make the residual lopsided, so a normal tail would understate this. A decoy's score is a
sum of draws from each cohort's residuals, and its tail is Lugannani and Rice's saddlepoint formula (1980).
"""

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats

_TILTS = np.geomspace(0.02, 40, 48)
_MOST_CELLS = 2**17
_BINS = 2**14


def _gather(cells: Floats) -> tuple[Floats, Floats]:
    """The mean of each bin of a histogram, as one row, and the part of the cells that it holds."""
    places = np.multiply(cells, _BINS / np.ptp(cells), out=np.empty(len(cells), np.intp), casting="unsafe")
    places -= places.min()
    sizes, sums = np.bincount(places), np.bincount(places, cells)
    return (sums[sizes > 0] / sizes[sizes > 0])[None], sizes[sizes > 0] / len(cells)


def compute_decoy_tail(cells: Floats, hashes: int, z: Floats) -> Floats:
    """The probability of `z` or more standard errors. `cells` is what each cell adds to a score."""
    cells = cells - cells.mean(axis=1, keepdims=True)
    spread = np.sqrt(hashes * np.vdot(cells, cells) / cells.shape[1])
    if not spread:
        return np.zeros_like(z)
    cells /= spread
    weights, points = np.full(cells.shape[1], 1 / cells.shape[1]), [(0.0, np.log(0.5))]
    if cells.size > _MOST_CELLS:
        # So many draws from one histogram of all cohorts have a slightly heavier tail.
        hashes *= len(cells)
        cells, weights = _gather(cells.ravel())
    tops = cells.max(axis=1)
    below = cells - tops[:, None]
    for tilt in _TILTS:
        tilted = np.exp(tilt * below)
        totals = tilted @ weights
        means = (tilted := tilted * below) @ weights / totals
        cumulant, score = hashes * (np.log(totals) + tilt * tops).sum(), hashes * (means + tops).sum()
        variance = hashes * ((tilted * below) @ weights / totals - means**2).sum()
        if variance < 0.05:  # near the highest score there is, the formula breaks down
            break
        root = np.sqrt(2 * (tilt * score - cumulant))
        points.append((score, special.log_ndtr(-root - np.log(tilt * np.sqrt(variance) / root) / root)))
    scores, logs = np.transpose(points)
    beyond = (z - scores[-1]).clip(0) * _TILTS[len(points) - 2]
    return np.where(z > 0, np.exp(np.interp(z, scores, np.minimum.accumulate(logs)) - beyond), 0.0)
