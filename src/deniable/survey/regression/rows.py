"""The rows of a regression's tables."""

from dataclasses import dataclass

INTERCEPT = "Intercept"
ALL_PREDICTORS = "All predictors"
VERSUS = "Beyond the smaller model"


@dataclass(frozen=True, kw_only=True)
class ModelEstimate:
    """A fitted quantity with its confidence interval.

    Attributes:
        estimate: The fitted value.
        std_error: Its standard error. It is NaN, like the interval, where no clusters can be compared.
        ci_low: The lower end of the confidence interval.
        ci_high: The upper end of the confidence interval.
    """

    estimate: float
    std_error: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True, kw_only=True)
class Term(ModelEstimate):
    """One coefficient. In a logistic model it is in log-odds of the true answer.

    Attributes:
        term: Its name, such as `age`, or `year[Third]` for a level of a factor.
        p_value: For its being zero.
    """

    term: str
    p_value: float


@dataclass(frozen=True, kw_only=True)
class ModelParameter(ModelEstimate):
    """Something that is fitted besides the coefficients, such as a design's unknown rate.

    Attributes:
        name: What it is.
    """

    name: str


@dataclass(frozen=True, kw_only=True)
class TermTest:
    """The test of leaving out all the coefficients of a term, or of several terms.

    Attributes:
        term: What is left out.
        statistic: The χ² statistic: a likelihood ratio's, or Wald's in a fit by least squares.
        df: The number of coefficients that are left out.
        p_value: For their all being zero. It is NaN where no test is possible.
    """

    term: str
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True, kw_only=True)
class MarginalEffect(ModelEstimate):
    """An average marginal effect: how the prevalence changes with one variable, averaged over the sample.

    Attributes:
        variable: The variable that changes.
        change: "per unit", or which of its levels is set against which.
        p_value: For the effect being zero.
    """

    variable: str
    change: str
    p_value: float


@dataclass(frozen=True, kw_only=True)
class Prediction(ModelEstimate):
    """The prevalence if everyone had some given values, and kept their others.

    Attributes:
        at: The values, such as "year = Third".
    """

    at: str
