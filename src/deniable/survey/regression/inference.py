"""Standard errors, intervals and tests, from the likelihood or from the spread between rows or clusters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats
from deniable.survey.data.sampling import Sampling

Row = dict[str, Any]


@dataclass(frozen=True)
class Uncertainty:
    """How far the parameters may be off: by `influence`, row by row, if given, else by `model_based`."""

    sampling: Sampling
    model_based: Floats
    influence: Floats | None = None

    def measure(self, gradients: Floats, gaps: Floats | None = None) -> tuple[Floats, Floats]:
        """The covariance and degrees of freedom of estimates with these gradients, one to a row.

        An estimate that is a mean over the sample also varies with who was sampled: `gaps` holds each
        row's distance from that mean.
        """
        sampled = None if gaps is None else gaps * self.sampling.weights[:, None] / len(gaps)
        if self.influence is None:
            covariance = gradients @ self.model_based @ gradients.T
            extra = 0 if sampled is None else sampled.T @ sampled
            return covariance + extra, np.full(len(gradients), np.inf)
        influence = self.influence @ gradients.T + (0 if sampled is None else sampled)
        return self.sampling.covariance(influence), self.sampling.effective_df(influence)

    def describe(self, estimates: Floats, gradients: Floats, gaps: Floats | None = None) -> list[Row]:
        covariance, df = self.measure(gradients, gaps)
        return list(map(describe_estimate, estimates, np.sqrt(np.diag(covariance)), df))

    def test_ratio(self, zeros: Floats, cost: float) -> Row:
        """A likelihood-ratio test, with Rao and Scott's second-order correction in a complex sample."""
        count = len(zeros)
        if self.influence is None:
            return {"statistic": cost, "df": count, "p_value": special.chdtrc(count, cost)}
        zeros = self._standardize(zeros)
        covariance, df = self.measure(zeros)
        effects = np.linalg.eigvalsh(covariance)
        p_value = special.fdtrc(effects.sum() ** 2 / (effects**2).sum(), df.min(), cost / effects.sum())
        return {"statistic": cost / effects.mean(), "df": count, "p_value": p_value}

    def test_wald(self, zeros: Floats, point: Floats) -> Row:
        """Hotelling's form, which allows for a covariance that is itself estimated."""
        zeros = self._standardize(zeros)
        covariance, df = self.measure(zeros)
        count, left = len(zeros), df.min() - len(zeros) + 1
        if left <= 0 or np.linalg.matrix_rank(covariance) < count:
            return {"statistic": math.nan, "df": count, "p_value": math.nan}
        statistic = zeros @ point @ np.linalg.solve(covariance, zeros @ point)
        p_value = special.fdtrc(count, left, statistic * left / (count * df.min()))
        return {"statistic": statistic, "df": count, "p_value": p_value}

    def _standardize(self, zeros: Floats) -> Floats:
        """The same hypothesis, as contrasts that the model takes to be independent with variance 1."""
        zeros = np.linalg.qr(zeros.T)[0].T
        return np.linalg.solve(np.linalg.cholesky(zeros @ self.model_based @ zeros.T), zeros)


def critical_value(df: float, level: float = 0.95) -> float:
    """How many standard errors a confidence interval has on each side."""
    return float(special.stdtrit(df, (1 + level) / 2))


def describe_estimate(estimate: float, error: float, df: float) -> Row:
    margin = critical_value(df) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
        "p_value": 2 * special.stdtr(df, -abs(estimate) / error) if error > 0 else math.nan,
    }


def as_share(row: Row) -> Row:
    """The row with its interval taken on the log-odds scale, so that it stays between 0 and 1."""
    share = row["estimate"]
    margin = (row["ci_high"] - share) / max(share * (1 - share), 1e-300)
    low, high = special.expit(special.logit(share) + np.array([-margin, margin]))
    return {"estimate": share, "std_error": row["std_error"], "ci_low": low, "ci_high": high}
