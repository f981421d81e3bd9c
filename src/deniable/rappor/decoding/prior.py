"""One prior for all the candidates' shares: a mass at zero, and smooth bumps on a log grid."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats

_GRID_RATIO = 1.5
_BUMP_WIDTH = 0.3  # of a bump's centre, so that neighbours overlap and little mass is negative
_LOWEST_BUMP = 0.5  # standard errors: smaller shares cannot be told from zero
_PSEUDO_CANDIDATES = 3.0  # spread over the grid, they keep a short list from fitting its own noise
_BLUR = 0.02  # what each step passes to neighbouring bumps
_EM_STEPS = 12
_BISECTIONS = 18


@dataclass(frozen=True, eq=False)
class Posterior:
    """For each candidate (a row) a mixture of normals. The first column is the mass at zero."""

    chances: Floats
    means: Floats
    variances: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.chances, self.means))

    @property
    def variance(self) -> Floats:
        spread = self.variances + (self.means - self.mean[:, None]) ** 2
        return np.asarray(np.einsum("ij,ij->i", self.chances, spread))

    def quantile(self, level: float) -> Floats:
        quantiles = np.zeros(len(self.chances))
        rows = np.flatnonzero(self.chances[:, 0] < level)
        zero, chances, means = self.chances[rows, 0], self.chances[rows, 1:], self.means[rows, 1:]
        errors = np.sqrt(self.variances[rows, 1:])
        centre, step = self.mean[rows], np.sqrt(self.variance[rows] / min(level, 1 - level))  # Chebyshev
        for _ in range(_BISECTIONS):
            below = zero + (chances * special.ndtr((centre[:, None] - means) / errors)).sum(axis=1)
            step /= 2
            centre += np.where(below < level, step, -step)
        quantiles[rows] = centre
        return quantiles


class Prior:
    """Learns from noisy readings of the shares, by EM. Each call starts from the last one's weights."""

    def __init__(self, smallest_error: float) -> None:
        lowest = min(_LOWEST_BUMP * smallest_error, 0.1)
        bumps = np.geomspace(lowest, 1, 2 + int(np.log(1 / lowest) / np.log(_GRID_RATIO)))
        self._centres = np.append(0, bumps)
        self._spreads = (_BUMP_WIDTH * self._centres) ** 2
        self._weights = np.append(0.5, np.full(len(bumps), 0.5 / len(bumps)))

    def learn(self, readings: Floats, variances: Floats) -> Posterior:
        likelihoods, count = self._likelihoods(readings, variances), len(readings)
        # No more than 1/x candidates can have a share of x each.
        room = 1 / np.maximum(count * self._centres, 1)
        room[0] = room[1:].sum()
        pseudo = _PSEUDO_CANDIDATES * room / room.sum()
        for _ in range(_EM_STEPS):
            members = self._weights * (1 / (likelihoods @ self._weights) @ likelihoods) + pseudo
            members[1:] = np.convolve(np.pad(members[1:], 1, "edge"), [_BLUR, 1 - 2 * _BLUR, _BLUR], "valid")
            self._weights = members / members.sum()
        return self._combine(likelihoods, readings, variances)

    def update(self, readings: Floats, variances: Floats) -> Posterior:
        return self._combine(self._likelihoods(readings, variances), readings, variances)

    def _likelihoods(self, readings: Floats, variances: Floats) -> Floats:
        totals = variances[:, None] + self._spreads
        exponents = (readings[:, None] - self._centres) ** 2 / totals
        exponents -= exponents.min(axis=1, keepdims=True)
        return np.asarray(np.exp(-0.5 * exponents.clip(max=1000)) / np.sqrt(totals))

    def _combine(self, likelihoods: Floats, readings: Floats, variances: Floats) -> Posterior:
        chances = likelihoods * self._weights
        chances /= chances.sum(axis=1, keepdims=True)
        trust = self._spreads / (variances[:, None] + self._spreads)
        means = self._centres + trust * (readings[:, None] - self._centres)
        return Posterior(chances, means, trust * variances[:, None])
