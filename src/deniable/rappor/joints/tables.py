"""From two sides to a table of people with its covariance, and from that to shares with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from deniable.bulk.threads import run_on_threads
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.rappor.joints.background import measure_background
from deniable.rappor.joints.fit import IMAGINED_PEOPLE, Pairs, Singles, fit_table, split_rows
from deniable.rappor.joints.independence import assess_independence
from deniable.rappor.joints.result import Independence, TableShare
from deniable.rappor.joints.sides import BloomSide, Side
from deniable.stats.arrays import Floats
from deniable.stats.intervals import normal_quantile

MAX_JOINT_CELLS = 2_000
MAX_LIKELIHOODS = 10**8  # reports × (rows + columns), which fits in 4 GB
_IMAGINED_ROWS = 8_000
_ALARM = 1e-4  # how often sound reports are said to contradict their mechanism


@dataclass(frozen=True, eq=False)
class JointTable:
    people: Floats  # first labels by second labels
    unbounded: Floats
    covariance: Floats  # of `unbounded`, flattened
    independence: Independence
    uneven: tuple[str, ...]  # the sides on which a common value is unlisted

    @property
    def parts(self) -> tuple[Any, Any, Any]:
        """Sparse matrices that add up the flattened table: into its cells, its rows and its columns."""
        rows, columns = self.people.shape
        by_row = sparse.kron(sparse.eye_array(rows), np.ones((1, columns)), "csr")
        by_column = sparse.kron(np.ones((1, rows)), sparse.eye_array(columns), "csr")
        return sparse.eye_array(rows * columns, format="csr"), by_row, by_column

    @property
    def is_contradicted(self) -> bool:
        """Whether a cell, row or column holds fewer than no people, by more than chance allows."""
        sums = sparse.vstack(self.parts, "csr")
        errors = np.sqrt(self._vary(sums))
        return bool((sums @ self.unbounded.ravel() < special.ndtri(_ALARM / len(errors)) * errors).any())

    def estimate_shares(self, parts: Any, wholes: Any = None) -> list[TableShare]:
        """The share of each of `parts` in the one of `wholes` that holds it, or else in the table."""
        if wholes is None:
            wholes = sparse.csr_array(np.ones((1, self.people.size)))
        own = (parts @ wholes.T).toarray().argmax(axis=1)
        part, of_part = parts @ self.unbounded.ravel(), self._vary(parts)
        rest = (wholes @ self.unbounded.ravel())[own] - part
        between = (parts @ (wholes @ self.covariance).T)[np.arange(len(own)), own] - of_part
        of_rest = self._vary(wholes)[own] - 2 * between - of_part
        whole = (wholes @ self.people.ravel())[own]
        whole[whole < 1e-3] = np.nan  # a share of nobody
        share = np.clip(parts @ self.people.ravel() / whole, 0, 1)
        variance = (1 - share) ** 2 * of_part - 2 * share * (1 - share) * between + share**2 * of_rest
        error = np.sqrt(np.maximum(variance, 0)) / whole
        low = np.fmin(share, _lower_limit(part, rest, of_part, between, of_rest))
        high = np.fmax(share, 1 - _lower_limit(rest, part, of_rest, between, of_part))
        return [TableShare(*row) for row in np.transpose([share, error, low, high]).tolist()]

    def _vary(self, sums: Any) -> Floats:
        """The variance of each sum."""
        return np.asarray(sums.multiply(sums @ self.covariance).sum(axis=1)).ravel()


def _lower_limit(part: Floats, rest: Floats, of_part: Floats, between: Floats, of_rest: Floats) -> Floats:
    """Fieller's limit for part / (part + rest): the least odds that leave part − odds × rest plausible.

    The rest keeps its imagined people and is never negative, so no interval shrinks to a point at 0 or 1.
    """
    rest, z2 = np.maximum(rest, 0) + IMAGINED_PEOPLE, normal_quantile() ** 2
    a, b, c = rest**2 - z2 * of_rest, part * rest - z2 * between, part**2 - z2 * of_part
    divisor = c + b + np.sqrt(np.maximum(b**2 - a * c, 0))
    limits: Floats = np.divide(c, divisor, out=np.zeros_like(c), where=(part > 0) & (c > 0))
    return limits


def estimate_table(first: Side, second: Side) -> JointTable:
    shape = first.merger.shape[1], second.merger.shape[1]
    _require_room(first, second)
    one, two = run_on_threads(lambda side: side.compute_likelihoods(), (first, second))
    real = Pairs(one, two)
    imagined = _imagine_pairs(first, second, shape)
    fit = fit_table(real, imagined)

    padded = fit.people + IMAGINED_PEOPLE
    one, two = run_on_threads(
        lambda arguments: _score(*arguments),
        [
            (one, imagined.first, imagined.weight, padded.sum(axis=1), first.merger),
            (two, imagined.second, imagined.weight, padded.sum(axis=0), second.merger),
        ],
    )
    del real
    hashed = [
        (side, others)
        for side, others in ((first, two), (second, one))
        if isinstance(side, BloomSide) and side.is_hashed
    ]
    merger = np.kron(first.merger, second.merger)
    covariance, uneven = merger @ fit.covariance @ merger.T, []
    for (side, _), found in zip(
        hashed, run_on_threads(lambda x: measure_background(*x), hashed), strict=True
    ):
        factors = (found.own, found.across) if side is first else (found.across, found.own)
        covariance += len(side) ** 2 * np.kron(*factors)
        if found.is_uneven:
            uneven.append(side.name)
    return JointTable(
        people=first.merger @ np.maximum(fit.people, 0) @ second.merger.T,
        unbounded=first.merger @ fit.unbounded @ second.merger.T,
        covariance=covariance,
        independence=assess_independence((one, two), (first.cohorts, second.cohorts)),
        uneven=tuple(uneven),
    )


def _require_room(first: Side, second: Side) -> None:
    rows, columns = len(first.labels), len(second.labels)
    if rows * columns > MAX_JOINT_CELLS:
        raise InputError(
            f"a table of {rows:,} by {columns:,} values is past the limit of {MAX_JOINT_CELLS:,} cells. "
            f"List fewer values, or lower {argument('top')}."
        )
    if len(first) > (most := MAX_LIKELIHOODS // (rows + columns)):
        raise InputError(
            f"for a table of {rows:,} by {columns:,} values the limit is {most:,} reports, and there are "
            f"{len(first):,}. Lower {argument('top')}, or use a random sample of the reports."
        )


def _imagine_pairs(first: Side, second: Side, shape: tuple[int, int]) -> Pairs:
    """Each cell's imagined people, spread over many made-up reports. The seed makes results repeat."""
    cells, rng = shape[0] * shape[1], np.random.default_rng(0)
    repeats = max(16, _IMAGINED_ROWS // cells)
    rows, columns = np.divmod(np.repeat(np.arange(cells), repeats), shape[1])
    likelihoods = first.imagine_likelihoods(rows, rng), second.imagine_likelihoods(columns, rng)
    return Pairs(*likelihoods, IMAGINED_PEOPLE / repeats)


def _score(real: Singles, imagined: Singles, weight: float, people: Floats, merger: Floats) -> Singles:
    """For each person and label, the least noisy number whose mean is 1 for its holders and 0 for others."""

    def divide(likelihoods: Singles) -> Floats:
        ratios = likelihoods.astype(float)
        ratios /= (ratios @ people)[:, None]
        return ratios

    information = weight * divide(imagined).T @ divide(imagined)
    for rows in split_rows(len(real)):
        ratios = divide(real[rows])
        information += ratios.T @ ratios
    to_scores = np.linalg.pinv(information, rcond=1e-12, hermitian=True) @ merger.T
    scores = np.empty((len(real), len(merger)), np.float32)
    for rows in split_rows(len(real)):
        scores[rows] = divide(real[rows]) @ to_scores
    return scores
