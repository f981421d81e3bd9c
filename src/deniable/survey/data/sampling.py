"""How the rows were sampled, and the variance that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from deniable.files.tables.reader import DataTable
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Floats, Mask


@dataclass(frozen=True, eq=False)
class Sampling:
    """Each row's weight, and its cluster and stratum, numbered from 0 without gaps."""

    weights: Floats
    clusters: Codes | None = None
    strata: Codes | None = None
    repeats: Floats | None = None  # how many people each row stands for, where rows are tallies
    is_finite: bool = False  # drawn without replacement, each row with chance 1 / weight

    @cached_property
    def is_complex(self) -> bool:
        return self.clusters is not None or self.strata is not None or bool(np.ptp(self.weights) > 0)

    @cached_property
    def people(self) -> Floats:
        return np.ones(len(self.weights)) if self.repeats is None else self.repeats

    @cached_property
    def _row_strata(self) -> Codes:
        return np.zeros(len(self.weights), np.int64) if self.strata is None else self.strata

    @cached_property
    def _unit_strata(self) -> Codes:
        if self.clusters is None:
            return self._row_strata
        return self._row_strata[np.unique(self.clusters, return_index=True)[1]]

    @cached_property
    def _stratum_sizes(self) -> Floats:
        sizes = np.asarray(np.bincount(self._unit_strata, self.repeats), float)
        if sizes.min() < 2 and self.is_complex and (self._unsampled[sizes < 2] > 1e-9).any():
            unit = "row" if self.clusters is None else "cluster"
            place = "the rows used hold" if self.strata is None else "a stratum holds"
            raise InputError(f"{place} only one {unit}, so there is no standard error. It needs two or more.")
        return sizes

    @cached_property
    def _unsampled(self) -> Floats:
        """Each stratum's finite-population factor."""
        chances = self.people * self.is_finite / self.weights
        return np.asarray(
            1 - np.bincount(self._row_strata, chances) / np.bincount(self._row_strata, self.people)
        )

    @property
    def units(self) -> int:
        return int(self._stratum_sizes.sum())

    @property
    def design_freedom(self) -> int:
        return max(self.units - len(self._stratum_sizes), 1)

    def covariance(self, influence: Any) -> Floats:
        """Of the column sums of `influence`, dense or sparse, from the spread between clusters in strata."""
        sizes, totals = self._stratum_sizes, _sum_by(self.clusters, influence)
        factors = self._unsampled * sizes / np.maximum(sizes - 1, 1)
        repeated = totals if self.repeats is None else totals * self.repeats[:, None]
        sums = _sum_by(self._unit_strata, repeated)
        spread = (repeated * factors[self._unit_strata, None]).T @ totals - (
            sums * (factors / sizes)[:, None]
        ).T @ sums
        return np.asarray(spread.toarray() if sparse.issparse(spread) else spread)

    def freedom(self, influence: Floats, rows: Codes | slice = slice(None)) -> Floats:
        """Satterthwaite's degrees of freedom for each column: fewer if a few clusters or rows decide it."""
        sizes = np.abs(influence).max(axis=0, initial=1e-300)
        shares = (
            _sum_by(None if self.clusters is None else self.clusters[rows], (influence / sizes) ** 2) + 1e-100
        )
        effective: Floats = shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0)
        # One row's square is itself noisy, which makes equal rows look a third as many.
        return (3 * effective if self.clusters is None else effective - 1).clip(1, self.design_freedom)

    def normalize(self) -> "Sampling":
        return replace(self, weights=self.weights / self.weights.mean())


def _sum_by(groups: Codes | None, values: Any) -> Any:
    if groups is None:
        return values
    rows = len(groups)
    return sparse.csc_array((np.ones(rows), groups, np.arange(rows + 1))) @ values


@dataclass(frozen=True)
class SampleColumns:
    """What the user said about how the sample was drawn."""

    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    probability: str | None = None
    population: int | None = None

    @property
    def names(self) -> list[str]:
        return [
            name for name in (self.weights, self.strata, self.cluster, self.probability) if name is not None
        ]

    def find_usable(self, table: DataTable, needed: Mask) -> Mask:
        """The rows that have a place in the sample. One that is `needed` must say where."""
        usable = np.ones(len(table), bool)
        for name in self.names:
            if name in (self.strata, self.cluster):
                blank = table.labels(name).codes < 0
            else:
                numbers = table.numbers(name)
                blank = np.isnan(numbers)
                usable &= numbers > 0
                if (
                    wrong := needed & ((numbers < 0) if name == self.weights else abs(numbers - 0.5) > 0.5)
                ).any():
                    kind = (
                        "a weight cannot be negative"
                        if name == self.weights
                        else "a probability is from 0 to 1"
                    )
                    raise table.error(kind, table.find(name), int(wrong.argmax()))
            if (blank & needed).any():
                cause = f'is blank. Fill it in, or leave such rows out: --where "`{name}` is not blank"'
                raise table.error(cause, table.find(name), int((blank & needed).argmax()))
            usable &= ~blank
        return usable

    def read(self, table: DataTable) -> Sampling:
        """From a table of usable rows."""
        if self.weights is not None and self.probability is not None:
            raise InputError("give --weights or --probability, not both: a weight is 1 / probability")
        weights = np.ones(len(table)) if self.weights is None else table.numbers(self.weights)
        if self.probability is not None:
            weights = 1 / table.numbers(self.probability)
        strata, clusters = (
            None if name is None else table.labels(name).codes for name in (self.strata, self.cluster)
        )
        if strata is not None and clusters is not None:  # cluster 1 of two strata is two clusters
            clusters = np.unique(strata * (clusters.max() + 1) + clusters, return_inverse=True)[1]
        return self.fit_population(Sampling(weights, clusters, strata))

    def fit_population(self, sampling: Sampling) -> Sampling:
        if self.population is None:
            return sampling
        weights, people = sampling.weights, sampling.people
        if self.population < people.sum():
            raise InputError(
                f"--population is {self.population:,}, fewer than the {people.sum():,.0f} sampled"
            )
        if self.probability is None:
            weights = weights * self.population / (weights @ people)
        if weights.min() < 1 - 1e-9:
            raise InputError("scaled to --population, a weight falls below 1: less than the person sampled")
        return replace(sampling, weights=weights, is_finite=True)
