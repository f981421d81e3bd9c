"""A regression's result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from deniable.report.result import Presentation, Result
from deniable.report.serialization import OPTIONAL, flatten
from deniable.survey.estimation.rows import Privacy
from deniable.survey.regression.rows import (
    MarginalEffect,
    ModelEstimate,
    ModelParameter,
    Prediction,
    Term,
    TermTest,
)


@dataclass(frozen=True, kw_only=True)
class RegressionResult(Result):
    """A regression of the true answers. `tidy()` gives its `terms`.

    Attributes:
        n: The number of rows that were fitted.
        missing: The number of rows that were dropped for a blank or a weight of zero.
        excluded: The number of rows that `where` left out.
        dropped: The dropped rows, counted by their first cause.
        outcome: The outcome's column.
        model: "logistic" for a yes/no outcome, and "linear" for a number.
        design: The outcome's design.
        randomized: The design of each randomized predictor.
        privacy: The privacy loss of one answer to the outcome.
        clusters: The number of clusters, if a column of them was given.
        robust: Whether standard errors come from the spread between rows or clusters, and not from the model.
        log_likelihood: The log-likelihood at the estimates, or None for a fit by least squares.
        terms: The coefficients.
        parameters: Whatever was fitted besides coefficients.
        tests: A test of each term of the formula, of all predictors together, and against `versus`.
        trait_terms: The coefficients of the model for the randomized predictors.
        prevalence: The mean fitted chance of the trait.
        mean_posterior: The mean chance of the trait once each person's answer is taken into account.
        marginal_effects: The average marginal effects, for a yes/no outcome.
        predictions: The prevalence at each of `predict`, and at each level of each factor.
    """

    n: int
    missing: int
    excluded: int
    dropped: Mapping[str, int]
    outcome: str
    model: Literal["logistic", "linear"]
    design: str
    randomized: Mapping[str, str]
    privacy: Privacy
    clusters: int | None
    robust: bool
    log_likelihood: float | None
    terms: tuple[Term, ...]
    parameters: tuple[ModelParameter, ...]
    tests: tuple[TermTest, ...]
    trait_terms: tuple[Term, ...] | None = field(default=None, metadata=OPTIONAL)
    prevalence: ModelEstimate | None = field(default=None, metadata=OPTIONAL)
    mean_posterior: float | None = field(default=None, metadata=OPTIONAL)
    marginal_effects: tuple[MarginalEffect, ...] = ()
    predictions: tuple[Prediction, ...] = ()

    def _list_rows(self) -> Sequence[object]:
        return [{"term": term.term} | flatten(term) for term in self.terms]

    def _present(self) -> Presentation:
        from deniable.survey.regression.wording import present

        return present(self)
