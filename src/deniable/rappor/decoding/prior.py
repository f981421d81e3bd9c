"""One prior for all the candidates' shares: a mass at zero, and smooth bumps on a log grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from deniable.stats.arrays import Codes, Floats

_GRID_RATIO = 1.5
_BUMP_WIDTH = 0.3  # of a bump's centre, so that neighbours overlap and little mass is negative
_LOWEST_BUMP = 0.5  # standard errors: smaller shares cannot be told from zero
_PSEUDO_CANDIDATES = 3.0  # spread over the grid, they keep a short list from fitting its own noise
_BLUR = 0.02  # what each step passes to neighbouring bumps
_EM_STEPS = 12
_BISECTIONS = 18
_MOST_UNBOUNDED = 500  # on a shorter list, the pseudo-candidates may well expect more than there is
_MOST_UNBINNED = 20_000
_BIN_WIDTH = 0.04  # in standard errors, and in the logarithm of the variance


@dataclass(frozen=True, eq=False)
class _Bins:
    """Readings that are nearly alike, as one. Among a million candidates, most are."""

    readings: Floats
    variances: Floats
    sizes: Floats
    places: Codes | slice  # each candidate's bin
    offsets: Floats  # from the bin's reading, over its variance

    @classmethod
    def gather(cls, readings: Floats, variances: Floats) -> "_Bins":
        if len(readings) <= _MOST_UNBINNED:
            return cls(readings, variances, np.ones(len(readings)), slice(None), np.zeros(len(readings)))
        steps = (readings / np.sqrt(variances) + 10) / _BIN_WIDTH  # within ten standard errors of zero
        levels, width = np.log(variances / variances.min()) / _BIN_WIDTH, int(20 / _BIN_WIDTH)
        is_near = (steps >= 0) & (steps < width) & (levels < width)
        keys = np.where(
            is_near, width * levels.astype(int) + steps.astype(int), width**2 + np.arange(len(steps))
        )
        places = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        sizes = np.bincount(places).astype(float)
        centres, spreads = (np.bincount(places, x) / sizes for x in (readings, variances))
        return cls(centres, spreads, sizes, places, (readings - centres[places]) / variances)


@dataclass(frozen=True, eq=False)
class Posterior:
    """For each bin (a row) a mixture of normals. The first column is the mass at zero."""

    bins: _Bins
    probabilities: Floats
    means: Floats
    variances: Floats

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        mean = np.einsum("ij,ij->i", self.probabilities, self.means)
        return mean, np.einsum(
            "ij,ij->i", self.probabilities, self.variances + (self.means - mean[:, None]) ** 2
        )

    @cached_property
    def mean(self) -> Floats:
        """Within a bin, its slope is the posterior's variance over the reading's."""
        return self._moments[0][self.bins.places] + self.variance * self.bins.offsets

    @cached_property
    def variance(self) -> Floats:
        return self._moments[1][self.bins.places]

    def quantile(self, level: float) -> Floats:
        quantiles = np.zeros(len(self.probabilities))
        rows = np.flatnonzero(self.probabilities[:, 0] < level)
        zero, probabilities, means = (
            self.probabilities[rows, 0],
            self.probabilities[rows, 1:],
            self.means[rows, 1:],
        )
        errors = np.sqrt(self.variances[rows, 1:])
        centre, variance = (x[rows] for x in self._moments)
        step = np.sqrt(variance / min(level, 1 - level))  # Chebyshev
        for _ in range(_BISECTIONS):
            below = zero + (probabilities * special.ndtr((centre[:, None] - means) / errors)).sum(axis=1)
            step /= 2
            centre += np.where(below < level, step, -step)
        quantiles[rows] = centre
        return quantiles[self.bins.places]


class Prior:
    """Learns from noisy readings of the shares, by EM. Each call starts from the last one's weights."""

    def __init__(self, smallest_error: float) -> None:
        lowest = min(_LOWEST_BUMP * smallest_error, 0.1)
        bumps = np.geomspace(lowest, 1, 2 + int(np.log(1 / lowest) / np.log(_GRID_RATIO)))
        self._centres = np.append(0, bumps)
        self._spreads = (_BUMP_WIDTH * self._centres) ** 2
        self._weights = np.append(0.5, np.full(len(bumps), 0.5 / len(bumps)))
        self._blur = (1 - 2 * _BLUR) * np.eye(len(bumps)) + _BLUR * (
            np.eye(len(bumps), k=1) + np.eye(len(bumps), k=-1)
        )
        self._blur[[0, -1], [0, -1]] += _BLUR

    def learn(self, readings: Floats, variances: Floats) -> Posterior:
        bins = _Bins.gather(readings, variances)
        likelihoods = self._likelihoods(bins)
        # No more than 1/x candidates can have a share of x each.
        room = 1 / np.maximum(len(readings) * self._centres, 1)
        room[0] = room[1:].sum()
        pseudo = _PSEUDO_CANDIDATES * room / room.sum()
        for _ in range(_EM_STEPS):
            members = self._weights * (bins.sizes / (likelihoods @ self._weights) @ likelihoods) + pseudo
            members[1:] = self._blur @ members[1:]
            self._weights = members / members.sum()
            if (
                len(readings) > _MOST_UNBOUNDED
                and (total := len(readings) * self._weights @ self._centres) > 2
            ):
                # Shares add up to 1. A prior that expects far more fits the noise, and the fit diverges.
                self._weights[1:] *= 2 / total
                self._weights[0] = 1 - self._weights[1:].sum()
        return self._combine(likelihoods, bins)

    def update(self, readings: Floats, variances: Floats) -> Posterior:
        bins = _Bins.gather(readings, variances)
        return self._combine(self._likelihoods(bins), bins)

    def _likelihoods(self, bins: _Bins) -> Floats:
        totals = bins.variances[:, None] + self._spreads
        exponents = (bins.readings[:, None] - self._centres) ** 2 / totals
        exponents -= exponents.min(axis=1, keepdims=True)
        return np.asarray(np.exp(-0.5 * exponents.clip(max=1000)) / np.sqrt(totals))

    def _combine(self, likelihoods: Floats, bins: _Bins) -> Posterior:
        probabilities = likelihoods * self._weights
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        trust = self._spreads / (bins.variances[:, None] + self._spreads)
        means = self._centres + trust * (bins.readings[:, None] - self._centres)
        return Posterior(bins, probabilities, means, trust * bins.variances[:, None])
