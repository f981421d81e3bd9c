"""A logistic fit on the scale of shares: predicted prevalence and average marginal effects."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from deniable.stats.arrays import Floats
from deniable.survey.regression.averages import Average, describe_effect, describe_share
from deniable.survey.regression.fit import LikelihoodFit
from deniable.survey.regression.formulas import name_level
from deniable.survey.regression.likelihoods import split_chances
from deniable.survey.regression.model_matrix import ModelMatrix
from deniable.survey.regression.random_intercepts import place_nodes
from deniable.survey.regression.rows import MarginalEffect, ModelEstimate, Prediction

MAX_LEVELS = 60


@dataclass(frozen=True, eq=False)
class Margins:
    """Means over the cells of `matrix`, and over any random intercept."""

    matrix: ModelMatrix
    fit: LikelihoodFit

    @cached_property
    def _coefficients(self) -> Floats:
        return self.fit.basis.to_terms @ self.fit.point[: len(self.matrix.names)]

    @cached_property
    def _logits(self) -> Floats:
        return np.asarray(self.matrix.values @ self._coefficients)

    @cached_property
    def _weights(self) -> Floats:
        weights = self.fit.uncertainty.sample.cell_weights
        return np.asarray(weights / weights.sum())

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        """The values of a standardized random intercept, and their chances."""
        if self.fit.uncertainty.sample.groups is None:
            return np.zeros(1), np.ones(1)
        nodes, logs = place_nodes(self.fit.point[-1], len(self._logits))
        return nodes, np.exp(logs)

    def predict(self, settings: Mapping[str, object]) -> ModelEstimate:
        """The prevalence if everyone had these values and kept their others."""
        return describe_share(self.fit, self._share(settings))

    def contrast(self, name: str, change: str, level: object, base: object) -> MarginalEffect:
        return self._describe(name, change, self._share({name: level}) - self._share({name: base}))

    def summarize(self, observed: ModelMatrix) -> tuple[list[MarginalEffect], list[Prediction]]:
        """Each variable's average marginal effect, and the prevalence at each level of those with levels."""
        effects, predictions, predictors = [], [], self.matrix.predictors
        for name in predictors.aliases:
            if not observed.is_discrete(name):
                if name not in predictors.compared:  # a step, such as I(age > 30), has no slope
                    effects.append(self._describe(name, "per unit", self._slope(name)))
                continue
            levels = observed.list_levels(name)
            if len(levels) > MAX_LEVELS:
                continue
            base = self._share({name: levels[0]})
            for level in levels:
                share = base if level == levels[0] else self._share({name: level})
                found = describe_share(self.fit, share)
                predictions.append(Prediction(at=f"{name} = {name_level(level)}", **asdict(found)))
                if share is not base:
                    change = f"{name_level(level)} against {name_level(levels[0])}"
                    effects.append(self._describe(name, change, share - base))
        return effects, predictions

    def _split(self, logits: Floats) -> tuple[Floats, Floats]:
        return split_chances(logits + self.fit.point[-1] * self._nodes[0][:, None])

    def _average(self, values: Floats, by_logit: Floats, places: list[int], by_places: Floats) -> Average:
        """From values and their derivatives by [node, cell]. `by_places` adds to some terms' gradient."""
        nodes, chances = self._nodes
        by_terms = (self._weights * (chances @ by_logit)) @ self.matrix.values
        by_terms[places] += by_places
        gradient = self.fit.pad(by_terms @ self.fit.basis.to_terms)
        gradient[-1] += (chances * nodes) @ by_logit @ self._weights
        return Average(chances @ values, gradient)

    def _share(self, settings: Mapping[str, object]) -> Average:
        places, columns = self.matrix.recode(settings)
        shift = columns - self.matrix.values[:, places]
        no, yes = self._split(self._logits + shift @ self._coefficients[places])
        return self._average(yes, no * yes, places, (self._weights * (self._nodes[1] @ (no * yes))) @ shift)

    def _slope(self, name: str) -> Average:
        """The derivative through every term that holds the variable, such as its square or an interaction."""
        values = self.matrix.column(name).to_numpy()
        sizes = np.where(values == 0, np.inf, np.abs(values))
        step = np.maximum(1e-5 * np.minimum(values.std(), sizes), 4 * np.spacing(np.abs(values)))
        low, high = ((values + sign * step).clip(values.min(), values.max()) for sign in (-1, 1))
        (places, below), (_, above) = (self.matrix.recode({name: side}) for side in (low, high))
        change = above - below
        slopes = change @ self._coefficients[places] / (high - low)
        no, yes = self._split(self._logits)
        by_places = (self._weights * (self._nodes[1] @ (no * yes)) / (high - low)) @ change
        return self._average(no * yes * slopes, no * yes * (no - yes) * slopes, places, by_places)

    def _describe(self, name: str, change: str, average: Average) -> MarginalEffect:
        found, p_value = describe_effect(self.fit, average)
        return MarginalEffect(variable=name, change=change, **asdict(found), p_value=p_value)
