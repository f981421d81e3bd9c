"""The profile likelihood: the most that the likelihood can be when a combination of parameters is fixed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.regression.columns import invert
from deniable.survey.regression.evidence import Evidence
from deniable.survey.regression.likelihoods import Logit
from deniable.survey.regression.maximum import Problem, is_sharp
from deniable.survey.regression.newton import Evaluation, Objective, Optimum, limit_step, newton

_TOLERANCE = 2e-4  # in twice the log-likelihood; the step that it leaves out is extrapolated
_NEAR = 0.03  # in the root of the deviance, from where one more step of Newton's method is enough
_HIGHER = 0.01  # a gain in log-likelihood that marks another maximum
_MOST_TRIES, _MOST_STEPS = 20, 60
_INVOLVED = 0.04  # the correlation with a coefficient from which a row's log-odds must be followed exactly


@dataclass(frozen=True, eq=False)
class Curve:
    """The profile of `direction @ point`."""

    objective: Objective
    optimum: Optimum
    covariance: Floats
    direction: Floats
    rates: Sequence[int] = ()
    other_start: Floats | None = None  # where else to look, if there may be several maxima
    higher: list[Floats] = field(default_factory=list)  # takes any point that beats the optimum
    _ends: dict[float, float] = field(default_factory=dict, init=False)

    @cached_property
    def _held(self) -> Floats:
        return np.asarray(self.direction[None] / np.linalg.norm(self.direction))

    @cached_property
    def _estimate(self) -> float:
        return float(self.direction @ self.optimum.point)

    @cached_property
    def _path(self) -> Floats:
        """How the parameters move with this combination, near the maximum."""
        pull = self.covariance @ self.direction
        return np.asarray(pull / (self.direction @ pull))

    def _climb(self, start: Floats, information: Floats) -> Optimum:
        found = newton(self.objective, start, self.rates, self._held, information, _TOLERANCE, _MOST_STEPS)
        if found.value > self.optimum.value + _HIGHER:
            self.higher.append(found.point)
        return found

    @cached_property
    def deviance(self) -> float:
        """Twice the log-likelihood that it costs to make the combination zero."""
        best = self._climb(self.optimum.point - self._estimate * self._path, self.optimum.information).value
        if self.other_start is not None and self.optimum.value - best > 1:
            start = self.other_start - self._held[0] * (self._held[0] @ self.other_start)
            best = max(best, self._climb(start, self.optimum.information).value)
        return max(2 * (self.optimum.value - best), 0.0)

    def find_end(self, root: float, farthest: float) -> float:
        """Where the deviance's signed root is `root`. Infinity, if not within a distance of `farthest`."""
        if root not in self._ends:
            self._ends[root] = self._search(root, farthest)
        return self._ends[root]

    def _search(self, root: float, farthest: float) -> float:
        """The root is nearly straight, so Newton's method on it is quick. A bracket keeps that safe."""
        sign, wanted = math.copysign(1, root), abs(root)
        if farthest < 1e-8 * math.sqrt(self.direction @ self.covariance @ self.direction):
            return sign * math.inf
        last, path = self.optimum, sign * self._path
        distance, reached, inside, outside = 0.0, 0.0, 0.0, math.inf
        slope = 1 / math.sqrt(self.direction @ self.covariance @ self.direction)
        for _ in range(_MOST_TRIES):
            move = min((wanted - reached) / slope, farthest - distance)
            move *= limit_step(move * path, last.point)
            if not inside < distance + move < outside:
                move = (inside + outside) / 2 - distance
            found = self._climb(last.point + move * path, last.information)
            found_root = math.sqrt(max(2 * (self.optimum.value - found.value), 1e-12))
            if found_root < wanted:
                inside = distance + move
            else:
                outside = distance + move
            if inside >= farthest * (1 - 1e-9):
                return sign * math.inf
            if outside - inside < 1e-4 * inside:
                break
            if found_root < 2 * wanted:  # a point far outside is a poor place to go on from
                path, last = (found.point - last.point) / move, found
                distance, reached = distance + move, found_root
                descent = -sign * float(found.gradient @ self.direction / (self.direction @ self.direction))
                slope = max(descent / max(reached, wanted / 4), 1e-3 * wanted / distance)
                if abs(reached - wanted) < _NEAR and abs(wanted - reached) / slope < _NEAR * distance:
                    return self._estimate + sign * (distance + (wanted - reached) / slope)
        return self._estimate + sign * outside


@dataclass(frozen=True, eq=False)
class Profile:
    """A problem around its maximum. The optimum's information must be positive definite."""

    problem: Problem
    optimum: Optimum
    higher: list[Floats] = field(default_factory=list)  # points met that beat the optimum
    _curves: dict[bytes, Curve] = field(default_factory=dict, init=False)

    @cached_property
    def covariance(self) -> Floats:
        return invert(self.optimum.information)

    @cached_property
    def _is_sharp(self) -> bool:
        return is_sharp(self.optimum)

    def find_deviance(self, zeros: Floats) -> float:
        """Twice the log-likelihood that it costs to make `zeros @ point` zero. NaN, if not found."""
        if len(zeros) == 1:
            return self.trace(zeros[0]).deviance
        held, point = np.linalg.qr(zeros.T)[0].T, self.optimum.point
        pull = self.covariance @ held.T
        starts = [self.problem.start - held.T @ (held @ self.problem.start)]
        starts.insert(0, point - pull @ np.linalg.solve(held @ pull, held @ point))
        found = [self.problem.climb(start, held) for start in starts[: 1 if self._is_sharp else 2]]
        best = max(found, key=lambda optimum: optimum.value)
        return max(2 * (self.optimum.value - best.value), 0.0) if best.converged else math.nan

    def trace(self, direction: Floats) -> Curve:
        if (key := direction.tobytes()) not in self._curves:
            start = None if self._is_sharp else self.problem.start
            whole = Curve(
                self.problem, self.optimum, self.covariance, direction, self.problem.rates, start, self.higher
            )
            self._curves[key] = self._localize(direction) or whole
        return self._curves[key]

    @cached_property
    def _row_errors(self) -> Floats:
        return np.sqrt(self.problem.logits[0].columns.variances(self.covariance))

    @cached_property
    def _expected_covariance(self) -> Floats:
        return invert(self.problem.logits[0].expect_information(self.optimum.point))

    def _localize(self, direction: Floats) -> Curve | None:
        """One level of a large factor moves few rows. The others' log-likelihood is taken as quadratic,
        which removes them and their coefficients, so the cost does not grow with the number of levels.
        """
        logit, problem = self.problem.likelihood, self.problem
        if not isinstance(logit, Logit) or logit.columns.thin is None or problem.rates:
            return None
        pull = self.covariance @ direction
        rows = np.flatnonzero(
            np.abs(logit.columns.times(pull)) > _INVOLVED * math.sqrt(direction @ pull) * self._row_errors
        )
        if not 0 < len(rows) < len(problem.weights) / 4:
            return None
        columns, places = logit.columns.take(rows)
        if np.count_nonzero(direction[places]) < np.count_nonzero(direction):
            return None
        block, centre, weights = np.ix_(places, places), self.optimum.point[places], problem.weights[rows]
        part = replace(
            problem.logits[0], columns=columns, table=problem.logits[0].table[..., rows], weights=weights
        )
        if problem.is_penalized:
            whole = invert(self._expected_covariance[block])
            part = replace(part, outside=whole - part.expect_information(centre))
        likelihood = Logit(columns, Evidence(logit.evidence.chances[:, rows]))
        near = replace(problem, likelihood=likelihood, weights=weights, logits=[part])
        at_centre, information = near(centre), invert(self.covariance[block])
        rest = information - at_centre.information()

        def objective(point: Floats) -> Evaluation:
            at, shift = near(point), point - centre
            pull = rest @ shift
            value = at.value - float(shift @ (at_centre.gradient + pull / 2))
            return Evaluation(value, at.gradient - at_centre.gradient - pull, lambda: at.information() + rest)

        optimum = Optimum(centre, at_centre.value, 0 * centre, information, True)
        return Curve(objective, optimum, self.covariance[block], direction[places])
