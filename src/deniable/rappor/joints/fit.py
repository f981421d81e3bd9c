"""The joint table that makes two questions' reports most likely.

With λ[a, b] people in each cell, a pair of reports has likelihood Σ first[a] λ[a, b] second[b]. Maximising
Σ ln(likelihood) − Σ λ needs no constraint on the total, and its inverse information is λ's covariance.

Imagined people are added to every cell and taken off afterwards, as in Agresti and Coull's interval. Under
heavy noise they change nothing. Under light noise they keep an empty cell from looking certain.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from deniable.bulk.threads import run_on_threads
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats

Singles = NDArray[np.float32]

IMAGINED_PEOPLE = 2.0  # in each cell
_SAMPLE_ROWS = 20_000  # enough to steer Newton's method; the gradient always comes from every row
_CHUNK_ROWS = 2048  # keeps the work in the processor's cache
_TASK_ROWS = 8 * _CHUNK_ROWS
_CLOSE = 0.05  # in log likelihood: a third of a standard error, which the last step then removes
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Pairs:
    """A row a person: the likelihood of each question's report under each of its classes, up to a factor."""

    first: Singles
    second: Singles
    weight: float = 1.0

    def thin(self, rows: int) -> "Pairs":
        step = max(1, len(self.first) // rows)
        first, second = self.first[::step].copy(), self.second[::step].copy()
        return Pairs(first, second, self.weight * len(self.first) / len(first))


@dataclass(frozen=True, eq=False)
class TableFit:
    people: Floats  # the most likely table, never negative
    unbounded: Floats  # the same without the bound at zero, and so close to normal
    covariance: Floats  # of `unbounded`, flattened


def split_rows(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_ROWS) for start in range(0, count, _CHUNK_ROWS))


def fit_table(real: Pairs, imagined: Pairs) -> TableFit:
    shape, count = (real.first.shape[1], real.second.shape[1]), len(real.first)
    everyone = [real, imagined]
    sample = [real.thin(max(_SAMPLE_ROWS, 50 * shape[0] * shape[1])), imagined]
    table = _newton(np.full(shape, IMAGINED_PEOPLE + count / (shape[0] * shape[1])), sample, sample)
    if len(sample[0].first) < count:
        table = _newton(table, everyone, sample)

    _, gradient = _evaluate(table, everyone)
    curvatures, axes = _decompose(_information(table, everyone), table)
    covariance = (axes / curvatures) @ axes.T
    return TableFit(
        people=table + _bounded_step(table, gradient, curvatures, axes) - IMAGINED_PEOPLE,
        unbounded=table + (covariance @ gradient.ravel()).reshape(shape) - IMAGINED_PEOPLE,
        covariance=covariance,
    )


def _newton(table: Floats, pairs: Sequence[Pairs], guide: Sequence[Pairs]) -> Floats:
    """Newton's method, with the curvature of `guide` for as long as that makes good progress."""
    value, gradient = _evaluate(table, pairs)
    last_gain = np.inf
    for _ in range(_MOST_STEPS):
        if np.abs(gradient[table > IMAGINED_PEOPLE]).max(initial=0) > 0.2 or gradient.max() > 0.2:
            # Far from the top, Newton's method can only double a cell. A step of EM gets there at once.
            table = np.maximum(table * (1 + gradient), IMAGINED_PEOPLE)
            value, gradient = _evaluate(table, pairs)
        step = _bounded_step(table, gradient, *_decompose(_information(table, guide), table))
        gain = float(np.vdot(gradient, step)) / 2
        if gain < _CLOSE:
            return table + step
        if gain > last_gain / 2:
            guide = pairs
        last_gain = gain
        while (trial := _evaluate(table + step, pairs))[0] < value and np.abs(step).max() > 1e-6:
            step /= 2
        table, (value, gradient) = table + step, trial
    raise InputError("no table fits these reports. Were they made with these parameters?")


def _add_up(measure: Callable[[Floats, Floats], Floats], pairs: Sequence[Pairs]) -> Floats:
    """The weighted sum over chunks of rows, in an order that does not depend on the threads."""

    def add_chunks(task: tuple[Pairs, int]) -> Floats:
        part, start = task
        first, second = (side[start : start + _TASK_ROWS] for side in (part.first, part.second))
        terms = (measure(first[x].astype(float), second[x].astype(float)) for x in split_rows(len(first)))
        return np.asarray(part.weight * sum(terms))

    tasks = [(part, start) for part in pairs for start in range(0, len(part.first), _TASK_ROWS)]
    return np.asarray(sum(run_on_threads(add_chunks, tasks)))


def _evaluate(table: Floats, pairs: Sequence[Pairs]) -> tuple[float, Floats]:
    def measure(first: Floats, second: Floats) -> Floats:
        likelihoods = np.einsum("nb,nb->n", first @ table, second)
        return np.append(np.log(likelihoods).sum(), first.T @ (second / likelihoods[:, None]))

    sums = _add_up(measure, pairs)
    return float(sums[0] - table.sum()), sums[1:].reshape(table.shape) - 1


def _information(table: Floats, pairs: Sequence[Pairs]) -> Floats:
    def measure(first: Floats, second: Floats) -> Floats:
        second /= np.einsum("nb,nb->n", first @ table, second)[:, None]
        scores = (first.T.copy()[:, None] * second.T.copy()).reshape(table.size, -1)
        return np.asarray(scores @ scores.T)

    return _add_up(measure, pairs)


def _decompose(information: Floats, table: Floats) -> tuple[Floats, Floats]:
    """A direction that the reports say nothing about gets an error far larger than the whole table."""
    curvatures, axes = np.linalg.eigh(information)
    return np.maximum(curvatures, (100 * table.sum()) ** -2), axes


def _bounded_step(table: Floats, gradient: Floats, curvatures: Floats, axes: Floats) -> Floats:
    """The step to the top of the quadratic that leaves every cell its imagined people."""
    room, roots = (table - IMAGINED_PEOPLE).ravel(), np.sqrt(curvatures)
    target = roots * (axes.T @ room) + axes.T @ gradient.ravel() / roots
    people, _ = optimize.nnls(roots[:, None] * axes.T, target, maxiter=30 * table.size)
    step: Floats = (people - room).reshape(table.shape)
    return step
