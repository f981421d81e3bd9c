"""Finds the highest point of a likelihood that need not be concave, or says why there is none.

Nothing here is random, so the same data give the same answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from deniable.stats.arrays import Floats
from deniable.survey.regression.basis import Basis, FitError
from deniable.survey.regression.likelihoods import Likelihood

MAX_STEPS = 200
EDGE = 1e-10  # how near an unknown rate may come to 0 or 1, where some reports are impossible
_SETTLED = 1e-9  # twice the gain in log-likelihood that one more step promises
_BETTER = 1e-6  # a gain that marks another maximum, and not rounding
_SHARP = 0.1  # standard errors below this, in log-odds per standard deviation, leave no room for a rival
_CERTAIN = 8  # log-odds past which a row is fitted as all but certain


@dataclass(frozen=True)
class Problem:
    likelihood: Likelihood
    weights: Floats
    start: Floats
    logits: Sequence[tuple[Basis, slice]]  # the parameters that can run off to infinity
    rates: Sequence[int] = field(default_factory=list)  # the parameters that lie between 0 and 1


@dataclass(frozen=True)
class Optimum:
    point: Floats
    value: float
    information: Floats
    converged: bool


def newton(problem: Problem, start: Floats, zeros: Floats | None = None) -> Optimum:
    """Newton's method, uphill wherever it starts. The rows of `zeros` are held as they are at `start`."""
    weights, rates, size = problem.weights, list(problem.rates), len(start)
    held = np.empty((0, size)) if zeros is None else zeros

    def confine(point: Floats) -> Floats:
        point = point.copy()
        point[rates] = point[rates].clip(EDGE, 1 - EDGE)
        return point

    point = confine(start)
    rows, settled = problem.likelihood(point), False
    for steps in range(MAX_STEPS + 1):
        value, information = float(weights @ rows.values), -rows.hessian(weights)
        if settled or steps == MAX_STEPS or not np.isfinite(information).all():
            break
        gradient = weights @ rows.scores()
        step = _aim(gradient, information, held)
        # A rate on its bound that the step would push further out stays where it is.
        if stuck := [i for i in rates if point[i] == (EDGE if step[i] < 0 else 1 - EDGE)]:
            step = _aim(gradient, information, np.vstack([held, np.eye(size)[stuck]]))
            step[stuck] = 0
        settled = bool(gradient @ step < _SETTLED)
        step /= max(1.0, float(np.linalg.norm(step) / (2 + np.linalg.norm(point))))
        for halvings in range(50):
            trial = confine(point + step / 2**halvings)
            rows = problem.likelihood(trial)
            if weights @ rows.values >= value - 1e-14 * abs(value):
                break
        else:
            break
        point = trial
    return Optimum(point, value, information, bool(settled))


def _aim(gradient: Floats, information: Floats, held: Floats) -> Floats:
    free = linalg.null_space(held) if len(held) else np.eye(len(gradient))
    curvatures, axes = np.linalg.eigh(free.T @ information @ free)
    axes = free @ axes
    step: Floats = axes @ (gradient @ axes / _floor(curvatures))
    return step


def _floor(curvatures: Floats) -> Floats:
    return np.abs(curvatures).clip(min=1e-15 * float(np.abs(curvatures).max(initial=1.0)))


def _invert(information: Floats) -> Floats:
    curvatures, axes = np.linalg.eigh(information)
    inverse: Floats = (axes / _floor(curvatures)) @ axes.T
    return inverse


def _is_sharp(optimum: Optimum) -> bool:
    return optimum.converged and bool(np.linalg.eigvalsh(optimum.information)[0] > _SHARP**-2)


def _other_starts(problem: Problem, optimum: Optimum) -> Iterator[Floats]:
    """Where a higher maximum tends to be: steeper, along the flattest axes, or clear of outlying rows."""
    for factor in (4, 16):
        steeper = optimum.point.copy()
        for _, place in problem.logits:
            steeper[place] *= factor
        yield steeper
    curvatures, axes = np.linalg.eigh(optimum.information)
    for curvature, axis in zip(_floor(curvatures)[:2], axes.T, strict=False):
        for distance in (-4, 4):
            yield optimum.point + distance * axis / np.sqrt(max(curvature, 1e-2))
    for rate in (0.1, 0.9) if problem.rates else ():
        start = problem.start.copy()
        start[list(problem.rates)] = rate
        yield start
    columns = problem.logits[0][0].columns[: len(problem.weights)]
    usual = (columns**2).mean(axis=1) < 10
    if not usual.all():
        trimmed = Problem(problem.likelihood, problem.weights * usual, problem.start, (), problem.rates)
        yield newton(trimmed, problem.start).point


def _search(problem: Problem, start: Floats) -> Optimum:
    best = newton(problem, start)
    if np.isfinite(best.information).all() and not _is_sharp(best):
        for other in _other_starts(problem, best):
            rival = newton(problem, other)
            if rival.value > best.value + (_BETTER if best.converged else -_BETTER):
                best = rival
    return best


def _maximize_without(problem: Problem, optimum: Optimum, zeros: Floats) -> Optimum:
    """The maximum among the points at which `zeros @ point` is zero."""
    zeros = linalg.orth((zeros / np.linalg.norm(zeros, axis=1, keepdims=True)).T).T
    pull = _invert(optimum.information) @ zeros.T
    near = optimum.point - pull @ np.linalg.solve(zeros @ pull, zeros @ optimum.point)
    best = newton(problem, near, zeros)
    if _is_sharp(optimum) and _is_sharp(best):
        return best
    afresh = newton(problem, problem.start - zeros.T @ (zeros @ problem.start), zeros)
    return max(best, afresh, key=lambda found: found.value)


def maximize(problem: Problem, hypotheses: Sequence[Floats] = ()) -> tuple[Optimum, list[float]]:
    """The maximum, and for each hypothesis twice the log-likelihood that it costs (NaN if not found)."""
    start = problem.start
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then refused as no better
        while True:
            optimum = _search(problem, start)
            _refuse_unless_maximum(problem, optimum)
            nested = [_maximize_without(problem, optimum, zeros) for zeros in hypotheses]
            higher = [found for found in nested if found.value > optimum.value + _BETTER]
            if not higher:
                costs = [max(2 * (optimum.value - f.value), 0.0) if f.converged else np.nan for f in nested]
                return optimum, costs
            start = higher[0].point


def _refuse_unless_maximum(problem: Problem, optimum: Optimum) -> None:
    if np.isfinite(optimum.information).all():
        for basis, place in problem.logits:
            _refuse_separation(basis, optimum.point[place], _invert(optimum.information)[place, place])
    if not optimum.converged:
        raise FitError(
            f"the fit did not converge in {MAX_STEPS} steps, so there are no estimates. "
            "Use fewer terms, or check that the design is the one that was used."
        )
    inside = [i for i in range(len(optimum.point)) if i not in rates_on_edge(problem, optimum)]
    curvatures = np.linalg.eigvalsh(optimum.information[np.ix_(inside, inside)])
    if curvatures[0] <= 1e-13 * curvatures[-1]:
        raise FitError(
            "the model is not identified: different coefficients fit these answers equally well. "
            "Use fewer terms; in a two-group design, leave the group out of the formula."
        )


def rates_on_edge(problem: Problem, optimum: Optimum) -> list[int]:
    return [i for i in problem.rates if not EDGE < optimum.point[i] < 1 - EDGE]


def _refuse_separation(basis: Basis, point: Floats, covariance: Floats) -> None:
    """Separation leaves directions that move only rows fitted as certain, and that nothing holds back."""
    logits = basis.columns @ point
    certain = np.abs(logits) > _CERTAIN
    if not certain.any():
        return
    rest = np.vstack([basis.columns[~certain], np.zeros(len(point))])
    loose = linalg.null_space(np.linalg.qr(rest, mode="r"), rcond=1e-9)
    variances = ((basis.columns[certain] @ covariance) * basis.columns[certain]).sum(axis=1)
    if loose.size and (variances > (30 * logits[certain]) ** 2).any():
        terms = basis.name_terms(loose)
        raise FitError(
            f"separation: the likelihood has no finite maximum, so there are no estimates. It keeps rising "
            f"as the coefficient{'s' * (len(terms) > 1)} of {', '.join(terms)} "
            f"grow{'s' * (len(terms) == 1)} in size, which fits some rows at exactly 0% or 100%. Their rate "
            "of yes is at or beyond what the design can produce. Merge small groups, use fewer terms or "
            "more rows, and check the design."
        )
