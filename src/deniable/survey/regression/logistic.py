"""Logistic regression of a randomized yes/no answer: alone, with random intercepts, or with an anchor."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from deniable.survey.data.responses import Responses
from deniable.survey.regression.averages import Average, describe_share
from deniable.survey.regression.basis import Basis
from deniable.survey.regression.evidence import Evidence, Trait
from deniable.survey.regression.fit import Fitted, LikelihoodFit, fit_likelihood
from deniable.survey.regression.goodness import check_fit
from deniable.survey.regression.inference import Sample
from deniable.survey.regression.likelihoods import Anchored, Logit, Outcome, split_chances
from deniable.survey.regression.maximum import Problem
from deniable.survey.regression.penalty import LogisticPart
from deniable.survey.regression.random_intercepts import RandomIntercepts
from deniable.survey.regression.rows import ModelParameter, RandomEffect


@dataclass(frozen=True, eq=False)
class Logistic:
    """What the three models share. `trait` and `basis` have a row for each of the sample's cells."""

    basis: Basis
    trait: Trait
    sample: Sample
    level: float

    @property
    def _rates(self) -> list[int]:
        return [] if self.trait.unknown is None else [len(self.basis.names)]

    def _fit(
        self, outcome: Outcome, others: list[float], *parts: LogisticPart, is_discrete: bool = False
    ) -> LikelihoodFit:
        start = np.append(np.zeros(len(self.basis.names)), [0.5] * len(self._rates) + others)
        main = LogisticPart(self.basis.columns, self.trait.table, self.sample.cell_weights)
        problem = Problem(outcome, self.sample.unit_weights, start, [main, *parts], self._rates)
        return fit_likelihood(problem, self.basis, self.sample, self.level, is_discrete=is_discrete)

    def _describe_rates(self, fit: LikelihoodFit) -> tuple[ModelParameter, ...]:
        return tuple(fit.describe_rate(str(self.trait.unknown), place) for place in self._rates)

    def fit(self, *, is_discrete: bool) -> Fitted:
        outcome = Logit(self.basis.columns, self.trait.evidence)
        fit = self._fit(outcome, [], is_discrete=is_discrete)
        # The chance of the trait once each answer is taken into account, by Bayes' rule.
        if_no, if_yes = outcome.evidence.at(fit.point[-1]) * split_chances(outcome.columns.times(fit.point))
        posterior = float(np.average(if_yes / (if_no + if_yes), weights=self.sample.cell_weights))
        goodness = check_fit(fit, outcome, self.trait)
        return Fitted(fit, self._describe_rates(fit), goodness_of_fit=goodness, mean_posterior=posterior)

    def fit_random_intercepts(self, column: str) -> Fitted:
        outcome = RandomIntercepts(self.basis.columns, self.trait.evidence, self.sample.counts)
        fit = self._fit(outcome, [1.0])
        # The likelihood is the same at −σ as at σ.
        direction = math.copysign(1, fit.point[-1]) * np.eye(len(fit.point))[-1]
        sd = fit.describe(direction, (0.0, math.inf))
        effect = RandomEffect(
            group=column,
            groups=outcome.counts.shape[0],
            variance=sd.estimate**2,
            std_error=2 * sd.estimate * sd.std_error,
            ci_low=sd.ci_low**2,
            ci_high=sd.ci_high**2,
            p_value=fit.test(direction[None])[1] / 2,  # zero is the edge of a variance's range
        )
        goodness = check_fit(fit, outcome, self.trait)
        return Fitted(fit, self._describe_rates(fit), random_effects=(effect,), goodness_of_fit=goodness)

    def fit_anchored(self, responses: Responses, anchor: Responses, care: Basis) -> Fitted:
        is_asked = np.array([design.takes_anchor for design in responses.designs], float)[responses.kinds]
        is_answered, first = ~anchor.is_blank, len(self.basis.names)
        if_careful = anchor.likelihood()[:, 0]
        if_careless = np.where(is_answered, 0.5, 1.0)
        seen = Evidence(if_careless * np.ones((2, 1)), (if_careful - if_careless) * np.ones((2, 1)))
        outcome = Anchored(self.basis.columns, self.trait.evidence, care.columns, is_asked, seen)
        chances = np.array([design.chances[0, 0] for design in anchor.designs])[anchor.kinds].T
        table = np.stack([np.full_like(chances, 0.5), chances], axis=1)
        weights = self.sample.cell_weights
        part = LogisticPart(care.columns, table, weights * is_answered, first)
        fit = self._fit(outcome, [0.0] * len(care.names), part)

        careless, careful = split_chances(care.columns.times(fit.point[first:]))
        weights = weights * is_asked / (weights @ is_asked)
        mean = weights @ careful
        values = mean + (careful - mean) * is_asked / np.average(is_asked, weights=self.sample.cell_weights)
        gradient = fit.pad(care.columns.total(weights * careless * careful), first)
        share = describe_share(fit, Average(values, gradient))
        return Fitted(
            fit,
            (ModelParameter(name="careful", **asdict(share)),),
            anchor_terms=fit.describe_terms(care, first),
            goodness_of_fit=check_fit(fit, outcome, self.trait),
        )
