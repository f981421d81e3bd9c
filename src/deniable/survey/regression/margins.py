"""A logistic fit on the scale of shares: predicted prevalence and average marginal effects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats
from deniable.survey.regression.fit import Fit
from deniable.survey.regression.formulas import ModelMatrix, name_level
from deniable.survey.regression.inference import Row, as_share

MAX_LEVELS = 60


@dataclass(frozen=True)
class _Average:
    """A value for each row, and the gradient of its weighted mean in the coefficients."""

    values: Floats
    gradient: Floats

    def __sub__(self, other: "_Average") -> "_Average":
        return _Average(self.values - other.values, self.gradient - other.gradient)


@dataclass(frozen=True)
class Margins:
    matrix: ModelMatrix
    fit: Fit

    @cached_property
    def _coefficients(self) -> Floats:
        return self.fit.basis.to_terms @ self.fit.point[: len(self.matrix.names)]

    @cached_property
    def _logits(self) -> Floats:
        return self.matrix.values @ self._coefficients

    @cached_property
    def _weights(self) -> Floats:
        return self.fit.uncertainty.sampling.weights / len(self._logits)

    def predict(self, settings: Mapping[str, Any]) -> Row:
        """The prevalence if everyone had these values and kept their others."""
        return as_share(self._describe(self._share(settings)))

    def contrast(self, name: str, level: object, base: object) -> Row:
        return self._describe(self._share({name: level}) - self._share({name: base}))

    def summarize(self, skipped: Collection[str] = ()) -> tuple[list[Row], list[Row]]:
        """Each variable's average marginal effect, and the prevalence at each level of those with levels."""
        effects, predictions, predictors = [], [], self.matrix.predictors
        for name in (name for name in predictors.aliases if name not in skipped):
            column = self.matrix.column(name)
            if column.dtype != "category" and name not in predictors.factors and column.nunique() > 2:
                if name not in predictors.compared:  # a step, such as I(age > 30), has no slope
                    effects.append(
                        {"variable": name, "change": "per unit", **self._describe(self._slope(name))}
                    )
                continue
            levels = column.drop_duplicates().sort_values().tolist()
            if len(levels) > MAX_LEVELS:
                continue
            levels.sort(key=lambda level: name_level(level) != predictors.references.get(name))
            base = self._share({name: levels[0]})
            for level in levels:
                share = base if level == levels[0] else self._share({name: level})
                predictions.append({"at": f"{name} = {name_level(level)}", **as_share(self._describe(share))})
                if share is not base:
                    change = f"{name_level(level)} against {name_level(levels[0])}"
                    effects.append({"variable": name, "change": change, **self._describe(share - base)})
        return effects, predictions

    def _share(self, settings: Mapping[str, Any]) -> _Average:
        places, columns = self.matrix.recode(settings)
        shift = (columns - self.matrix.values[:, places]) @ self._coefficients[places]
        shares = special.expit(self._logits + shift)
        slopes = self._weights * shares * (1 - shares)
        gradient = slopes @ self.matrix.values
        gradient[places] = slopes @ columns
        return _Average(shares, gradient)

    def _slope(self, name: str) -> _Average:
        """The derivative through every term that holds the variable, such as its square or an interaction."""
        values = self.matrix.column(name).to_numpy()
        sizes = np.where(values == 0, np.inf, np.abs(values))
        step = np.maximum(1e-5 * np.minimum(values.std(), sizes), 4 * np.spacing(np.abs(values)))
        low, high = ((values + sign * step).clip(values.min(), values.max()) for sign in (-1, 1))
        (places, below), (_, above) = (self.matrix.recode({name: side}) for side in (low, high))
        change = (above - below) / (high - low)[:, None]
        by_logit, shares = change @ self._coefficients[places], special.expit(self._logits)
        density = shares * (1 - shares)
        gradient = (self._weights * density * (1 - 2 * shares) * by_logit) @ self.matrix.values
        gradient[places] += (self._weights * density) @ change
        return _Average(density * by_logit, gradient)

    def _describe(self, average: _Average) -> Row:
        mean = self._weights @ average.values
        gradients = self.fit.spread((average.gradient @ self.fit.basis.to_terms)[None])
        return self.fit.uncertainty.describe(np.array([mean]), gradients, (average.values - mean)[:, None])[0]
