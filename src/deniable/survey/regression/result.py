"""A regression's result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from deniable.report.result import Presentation, Result
from deniable.report.serialization import OPTIONAL, flatten
from deniable.survey.estimation.rows import Privacy
from deniable.survey.regression.rows import (
    GoodnessOfFit,
    MarginalEffect,
    ModelEstimate,
    ModelParameter,
    Prediction,
    RandomEffect,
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
        level: The confidence level of every interval.
        reference_arm: The arm that the prevalences and the formula's own terms describe, if arms differ.
        clusters: The number of clusters, if a column of them was given.
        robust: Whether standard errors come from the spread between rows or clusters, and not from the model.
        penalized: Whether Jeffreys' penalty was added, because the maximum or an interval was not finite.
        log_likelihood: The log-likelihood at the estimates, without the penalty. None for least squares.
        aic: Akaike's information criterion. In a complex sample, each parameter counts as its design effect.
        bic: The Bayesian information criterion, with `n` as the sample size.
        goodness_of_fit: A test of the fit, if the outcome is yes/no and the model leaves something to test.
        terms: The coefficients.
        covariance: Their covariance matrix, with rows and columns in the order of `terms`.
        random_effects: The variance of the random intercepts, if the formula has them.
        parameters: Whatever was fitted besides coefficients.
        tests: A test of each term of the formula, of all predictors together, and against `versus`.
        trait_terms: The coefficients of the model for the randomized predictors.
        anchor_terms: The coefficients of the model for answering with care, if there is an anchor.
        prevalence: The mean fitted probability of the trait.
        mean_posterior: The mean probability of the trait once each person's answer is taken into account.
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
    level: float
    reference_arm: str | None
    clusters: int | None
    robust: bool
    penalized: bool
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    goodness_of_fit: GoodnessOfFit | None
    terms: tuple[Term, ...]
    covariance: tuple[tuple[float, ...], ...]
    random_effects: tuple[RandomEffect, ...]
    parameters: tuple[ModelParameter, ...]
    tests: tuple[TermTest, ...]
    trait_terms: tuple[Term, ...] | None = field(default=None, metadata=OPTIONAL)
    anchor_terms: tuple[Term, ...] | None = field(default=None, metadata=OPTIONAL)
    prevalence: ModelEstimate | None = field(default=None, metadata=OPTIONAL)
    mean_posterior: float | None = field(default=None, metadata=OPTIONAL)
    marginal_effects: tuple[MarginalEffect, ...] = ()
    predictions: tuple[Prediction, ...] = ()

    def _list_rows(self) -> Sequence[object]:
        return [{"term": term.term} | flatten(term) for term in self.terms]

    def _present(self) -> Presentation:
        from deniable.survey.regression.wording import present

        return present(self)
