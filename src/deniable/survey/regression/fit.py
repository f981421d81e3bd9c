"""A fitted model's intervals and tests: Wald's for least squares, and the likelihood's for the rest."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from deniable.stats.arrays import Floats
from deniable.survey.regression.basis import Basis, FitError
from deniable.survey.regression.columns import Matrix, cross, invert, scale_rows
from deniable.survey.regression.inference import Sample, Spread, Uncertainty, rao_scott
from deniable.survey.regression.likelihoods import Rows, split_chances
from deniable.survey.regression.maximum import Problem, is_finite, maximize
from deniable.survey.regression.newton import MAX_STEPS, Optimum, make_definite
from deniable.survey.regression.profile import Profile
from deniable.survey.regression.random_intercepts import find_shortfall
from deniable.survey.regression.rows import GoodnessOfFit, ModelEstimate, ModelParameter, RandomEffect, Term

_DECIDING_LEVEL = 0.95  # whether to penalize does not depend on the level that is asked for
_FARTHEST = 10  # an end this many times as far out as Wald's is as good as infinite
_FARTHEST_PENALIZED = 1e4
_MOST_RESTARTS = 4
_FEWEST_DF = 4
_UNBOUNDED = (-math.inf, math.inf)
Bounds = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Fit:
    """`point` holds the parameters in the fit's own coordinates; those of `basis` come first."""

    basis: Basis
    point: Floats
    uncertainty: Uncertainty
    level: float

    def pad(self, gradients: Floats, first: int = 0) -> Floats:
        """Gradients in some parameters, from `first` on, as gradients in all of them."""
        padded = np.zeros((*gradients.shape[:-1], len(self.point)))
        padded[..., first : first + gradients.shape[-1]] = gradients
        return padded

    def describe(self, direction: Floats, bounds: Bounds = _UNBOUNDED) -> ModelEstimate:
        estimate, spread = float(direction @ self.point), self.uncertainty.measure(direction)
        low, high = self._find_interval(direction, spread, bounds) if spread.widened >= 0 else (math.nan,) * 2
        if abs(estimate) < 1e-12 * np.linalg.norm(direction) * np.linalg.norm(self.point):  # rounding
            estimate = 0.0
        estimate, low, high = np.clip([estimate, low, high], *bounds).tolist()
        return ModelEstimate(estimate=estimate, std_error=spread.variance**0.5, ci_low=low, ci_high=high)

    def _find_interval(self, direction: Floats, spread: Spread, bounds: Bounds) -> Bounds:
        estimate, margin = float(direction @ self.point), spread.find_margin(self.level)
        return estimate - margin, estimate + margin

    def test(self, zeros: Floats) -> tuple[float, float]:
        """The χ² statistic and p-value for `zeros @ point` being zero. NaN, if there is no test."""
        return self._test(zeros) if self.uncertainty.can_measure(zeros) else (math.nan, math.nan)

    def _test(self, zeros: Floats) -> tuple[float, float]:
        """Hotelling's form, which allows for a covariance that is itself estimated."""
        zeros = self.uncertainty.standardize(zeros)
        covariance, df = self.uncertainty.measure_effects(zeros)
        count, left = len(zeros), df - len(zeros) + 1
        if left <= 0 or np.linalg.matrix_rank(covariance) < count:
            return math.nan, math.nan
        statistic = float(zeros @ self.point @ np.linalg.solve(covariance, zeros @ self.point))
        return statistic, float(special.fdtrc(count, left, statistic * left / (count * df)))

    def describe_terms(self, basis: Basis, first: int = 0, *, is_logit: bool = True) -> tuple[Term, ...]:
        terms = []
        for name, direction in zip(basis.names, self.pad(basis.to_terms, first), strict=True):
            term = Term(term=name, **asdict(self.describe(direction)), p_value=self.test(direction[None])[1])
            ratio, low, high = np.exp([term.estimate, term.ci_low, term.ci_high]).tolist()
            odds = replace(term, odds_ratio=ratio, odds_ratio_ci_low=low, odds_ratio_ci_high=high)
            terms.append(odds if is_logit else term)
        return tuple(terms)

    def describe_parameter(self, name: str, place: int, bounds: Bounds = _UNBOUNDED) -> ModelParameter:
        return ModelParameter(name=name, **asdict(self.describe(np.eye(len(self.point))[place], bounds)))

    def describe_rate(self, name: str, place: int) -> ModelParameter:
        rate = self.describe_parameter(name, place, (0.0, 1.0))
        return replace(rate, estimate=round(rate.estimate, 9))


@dataclass(frozen=True, eq=False)
class LikelihoodFit(Fit):
    """In a complex sample, each deviance is divided by its design effect (Rao and Scott)."""

    profile: Profile
    rows: Rows  # the plain log-likelihood at `point`
    plain: "LikelihoodFit | None" = None  # the fit without the penalty, where its own tests are sound

    @property
    def problem(self) -> Problem:
        return self.profile.problem

    @property
    def log_likelihood(self) -> float:
        return float(self.problem.weights @ self.rows.values)

    @cached_property
    def scores(self) -> Matrix:
        return self.rows.scores()

    @cached_property
    def _moments(self) -> tuple[Matrix, Floats, Floats]:
        """Each unit's estimating functions, the inverse of their slope, and their variance by the model.

        They are the scores, unless the fit is so poorly determined that it needed the penalty.
        """
        if not (self.problem.is_penalized and self.problem.is_one_logit):
            return self.scores, self.uncertainty.model_based, invert(self.uncertainty.model_based)
        (part,) = self.problem.logits
        sizes, factors = part.find_moment_weights(self.point)
        slope, variance = (part.columns.gram(part.weights * sizes * factors**power) for power in (1, 2))
        return scale_rows(self.scores, factors), invert(make_definite(slope)), variance

    def find_influence(self, gradient: Floats) -> tuple[Floats, float]:
        """Each unit's influence on an estimate with this gradient, and its variance by the model."""
        functions, inverse, variance = self._moments
        direction = inverse @ gradient
        return functions @ direction, float(direction @ variance @ direction)

    def _find_ends(self, direction: Floats, margin: float, bounds: Bounds = _UNBOUNDED) -> Bounds:
        """The profile's counterpart of Wald's interval with this margin."""
        estimate = float(direction @ self.point)
        root = margin / math.sqrt(direction @ self.uncertainty.model_based @ direction)
        farthest = margin * (_FARTHEST_PENALIZED if self.problem.is_penalized else _FARTHEST)
        curve = self.profile.trace(direction)
        low = curve.find_end(-root, min(farthest, estimate - bounds[0]))
        return low, curve.find_end(root, min(farthest, bounds[1] - estimate))

    def _find_interval(self, direction: Floats, spread: Spread, bounds: Bounds) -> Bounds:
        low, high = (-math.inf, math.inf)
        if self.plain is not None:
            found = self.plain.describe(direction)
            low, high = found.ci_low, found.ci_high
            if math.isfinite(low + high):
                return low, high
        own_low, own_high = self._find_ends(direction, spread.find_margin(self.level), bounds)
        return low if math.isfinite(low) else own_low, high if math.isfinite(high) else own_high

    def has_finite_intervals(self) -> bool:
        for direction in self.pad(self.basis.to_terms):
            margin = self.uncertainty.measure(direction).find_margin(_DECIDING_LEVEL)
            if margin > 0 and not math.isfinite(sum(self._find_ends(direction, margin))):
                return False
        return True

    def _test(self, zeros: Floats) -> tuple[float, float]:
        if self.plain is not None:
            return self.plain.test(zeros)
        effects, df = self.uncertainty.measure_effects(self.uncertainty.standardize(zeros))
        return rao_scott(self.profile.find_deviance(zeros), effects, df)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fit, and what its kind of model reports besides the coefficients."""

    fit: Fit
    parameters: tuple[ModelParameter, ...] = ()
    trait_terms: tuple[Term, ...] | None = None
    anchor_terms: tuple[Term, ...] | None = None
    random_effects: tuple[RandomEffect, ...] = ()
    goodness_of_fit: GoodnessOfFit | None = None
    mean_posterior: float | None = None


def fit_likelihood(
    problem: Problem, basis: Basis, sample: Sample, level: float, *, is_discrete: bool = False
) -> LikelihoodFit:
    """The maximum, with Jeffreys' penalty if it or a coefficient's interval is not finite.

    The penalty favours no effect, which costs power. Where all predictors are discrete, the plain likelihood
    cannot fit noise with a steep slope, so if it has a maximum its tests and its finite ends are kept.
    """
    unreplicated = sample.find_unreplicated(basis.columns)

    def search(problem: Problem) -> tuple[LikelihoodFit | None, bool]:
        """The fit at a finite maximum, and whether its intervals are finite. They may meet a higher one."""
        start = problem.start
        for _ in range(_MOST_RESTARTS):
            optimum = maximize(problem, start)
            if not (optimum.converged if problem.is_penalized else is_finite(problem, optimum)):
                return None, False
            fit = _assess(problem, optimum, basis, sample, level, unreplicated)
            if problem.is_penalized and not is_discrete:
                fit = replace(fit, uncertainty=replace(fit.uncertainty, df=_find_penalized_df(fit)))
            is_bounded = fit.has_finite_intervals()
            higher = [point for point in fit.profile.higher if problem(point).value > optimum.value + 1e-3]
            if not higher:
                break
            start = higher[-1]
        return fit, is_bounded

    plain, is_bounded = search(problem)
    if plain is not None and is_bounded:
        return plain
    # Unequal weights leave fewer effective rows than their sum, by Kish's design effect.
    fit, _ = search(replace(problem, penalty=float(np.mean(sample.sampling.weights**2))))
    if fit is None:
        raise FitError(
            f"the fit did not converge in {MAX_STEPS} steps, so there are no estimates. "
            "Use fewer terms, or check that the design is the one that was used."
        )
    return replace(fit, plain=plain) if is_discrete else fit


def _assess(
    problem: Problem, optimum: Optimum, basis: Basis, sample: Sample, level: float, unreplicated: Floats
) -> LikelihoodFit:
    rows, information, bread = problem.likelihood(optimum.point), optimum.information, None
    # On a bound or under the penalty, the likelihood's curvature is not that of a maximum.
    is_regular = not problem.is_penalized and not problem.list_rates_on_edge(optimum.point)
    scores = None if is_regular and not sample.is_robust and not problem.rates else rows.scores()
    if problem.rates:
        _refuse_unidentified(cross(scores, scores, problem.weights))
    if not is_regular:
        seen = cross(scores, scores, problem.weights)
        expected = problem.logits[0].expect_information(optimum.point) if problem.is_one_logit else seen
        information = make_definite(expected)
        # The geometric mean of the two, so that a simple sample's sandwich is the model's variance.
        ratios, axes = linalg.eigh(seen, information)
        bread = (axes / np.sqrt(ratios.clip(min=1e-12))) @ axes.T
    model_based, scores = invert(make_definite(information)), scores if sample.is_robust else None
    uncertainty = Uncertainty(sample, model_based, unreplicated, scores, bread, least_effect=problem.penalty)
    if sample.groups is not None and not sample.is_robust:
        shortfall = find_shortfall(problem.logits[0], sample.counts, optimum.point, model_based)
        uncertainty = replace(uncertainty, shortfall=shortfall)
    profile = Profile(problem, replace(optimum, information=make_definite(optimum.information)))
    return LikelihoodFit(basis, optimum.point, uncertainty, level, profile, rows)


def _find_penalized_df(fit: LikelihoodFit) -> float:
    """A slope in log-odds is an effect over the prevalence, and χ² rejects too often if that is ill known.

    These are Satterthwaite's degrees of freedom for a scale with the prevalence's relative error.
    """
    variances = []
    for part in fit.problem.logits:
        weights, (no, yes) = (
            part.weights / part.weights.sum(),
            split_chances(part.columns.times(fit.point[part.place])),
        )
        gradient = (
            fit.pad(part.columns.total(weights * no * yes), part.first) / (weights @ no) / (weights @ yes)
        )
        variances.append(gradient @ fit.uncertainty.model_based @ gradient * fit.problem.penalty)
    return max(2 / float(max(variances)), _FEWEST_DF)


def _refuse_unidentified(information: Floats) -> None:
    sizes = np.sqrt(information.diagonal().clip(min=1e-300))
    if np.linalg.eigvalsh(information / np.outer(sizes, sizes))[0] < 1e-11:
        raise FitError(
            "the model is not identified: different coefficients fit these answers equally well. "
            "Use fewer terms; in a two-group design, leave the group out of the formula."
        )
