"""How often a value that nobody holds would score as high, if its bits fell at random.

Unlisted values make the residual lopsided, so a normal tail would understate this. A decoy's score is a
sum of draws from each cohort's residuals, and its tail is Lugannani and Rice's saddlepoint formula (1980).
"""

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats

_TILTS = np.geomspace(0.02, 40, 48)


def compute_decoy_tail(cells: Floats, hashes: int, z: Floats) -> Floats:
    """The chance of `z` or more standard errors. `cells` is what each bit of each cohort adds to a score."""
    cells = cells - cells.mean(axis=1, keepdims=True)
    spread = np.sqrt(hashes * cells.var(axis=1).sum())
    if not spread:
        return np.zeros_like(z)
    cells, points = cells / spread, [(0.0, np.log(0.5))]
    tops = cells.max(axis=1, keepdims=True)
    for tilt in _TILTS:
        chances = np.exp(tilt * (cells - tops))
        cumulant = hashes * (np.log(chances.mean(axis=1, keepdims=True)) + tilt * tops).sum()
        chances /= chances.sum(axis=1, keepdims=True)
        means = (chances * cells).sum(axis=1, keepdims=True)
        score, variance = hashes * means.sum(), hashes * (chances * (cells - means) ** 2).sum()
        if variance < 0.05:  # near the highest score there is, the formula breaks down
            break
        root = np.sqrt(2 * (tilt * score - cumulant))
        points.append((score, special.log_ndtr(-root - np.log(tilt * np.sqrt(variance) / root) / root)))
    scores, logs = np.transpose(points)
    beyond = (z - scores[-1]).clip(0) * _TILTS[len(points) - 2]
    return np.where(z > 0, np.exp(np.interp(z, scores, np.minimum.accumulate(logs)) - beyond), 0.0)
