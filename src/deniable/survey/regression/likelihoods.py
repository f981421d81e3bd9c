"""Log-likelihoods with their exact first and second derivatives, row by row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from deniable.stats.arrays import Floats

_TINY = 1e-300


class Rows(NamedTuple):
    """A likelihood at one point. Derivatives cost more than values, so they wait until called."""

    values: Floats
    scores: Callable[[], Floats]
    hessian: Callable[[Floats], Floats]  # of the sum with these weights


class Likelihood(Protocol):
    def __call__(self, point: Floats, /) -> Rows: ...


@dataclass(frozen=True)
class Evidence:
    """For each row, the chance of its report from a true no and from a true yes: two columns.

    In a two-group design both depend on an unknown rate θ, as `chances + θ * slopes`.
    """

    chances: Floats
    slopes: Floats | None = None
    unknown: str = ""  # the name of θ

    def at(self, rate: float) -> Floats:
        return self.chances if self.slopes is None else self.chances + rate * self.slopes


@dataclass(frozen=True)
class Logit:
    """A trait that is logistic in `columns` and seen through a design. Any unknown rate comes last."""

    columns: Floats
    evidence: Evidence

    def __call__(self, point: Floats) -> Rows:
        x, slopes = self.columns, self.evidence.slopes
        odds = np.exp((x @ point[: x.shape[1]]).clip(-300, 300))
        no = 1 / (1 + odds)
        yes = odds * no
        if_no, if_yes = self.evidence.at(point[-1]).T
        chance = np.maximum(no * if_no + yes * if_yes, _TINY)
        by_logit = (if_yes - if_no) * yes * no / chance
        by_rate = None if slopes is None else (no * slopes[:, 0] + yes * slopes[:, 1]) / chance

        def scores() -> Floats:
            main = x * by_logit[:, None]
            return main if by_rate is None else np.column_stack([main, by_rate])

        def hessian(weights: Floats) -> Floats:
            main = (x.T * (weights * by_logit * (no - yes - by_logit))) @ x
            if slopes is None or by_rate is None:
                return np.asarray(main)
            mixed = x.T @ (weights * ((slopes[:, 1] - slopes[:, 0]) * yes * no / chance - by_logit * by_rate))
            return np.block([[main, mixed[:, None]], [mixed, -weights @ by_rate**2]])

        return Rows(np.log(chance), scores, hessian)


@dataclass(frozen=True)
class Normal:
    """An outcome that is linear in `columns`, with normal errors. The log of their SD comes last."""

    columns: Floats
    outcome: Floats

    def __call__(self, point: Floats) -> Rows:
        x, spread = self.columns, np.exp(point[-1].clip(-100, 100))
        errors = (self.outcome - x @ point[:-1]) / spread

        def hessian(weights: Floats) -> Floats:
            mixed = 2 * x.T @ (weights * errors) / spread
            main = (x.T * weights) @ x / spread**2
            return -np.block([[main, mixed[:, None]], [mixed, 2 * weights @ errors**2]])

        return Rows(
            -np.log(spread * np.sqrt(2 * np.pi)) - errors**2 / 2,
            lambda: np.column_stack([x * (errors / spread)[:, None], errors**2 - 1]),
            hessian,
        )


@dataclass(frozen=True)
class Membership:
    """The chance of one hidden state, by a multinomial logit with state 0 as the base."""

    columns: Floats
    state: int

    def __call__(self, point: Floats) -> Rows:
        x = self.columns
        logits = np.vstack([np.zeros(len(x)), point.reshape(-1, x.shape[1]) @ x.T])
        logs = special.log_softmax(logits, axis=0)
        shares = dict(enumerate(np.exp(logs[1:]), start=1))

        def hessian(weights: Floats) -> Floats:
            return np.block(
                [
                    [(x.T * (weights * a * (b - (i == j)))) @ x for j, b in shares.items()]
                    for i, a in shares.items()
                ]
            )

        return Rows(
            logs[self.state],
            lambda: np.hstack([x * ((i == self.state) - share)[:, None] for i, share in shares.items()]),
            hessian,
        )


@dataclass(frozen=True)
class Report:
    """The chance of each row's report from one truth. Its parameter is the unknown rate, if any."""

    evidence: Evidence
    truth: int

    def __call__(self, point: Floats) -> Rows:
        chance = np.maximum(self.evidence.at(point.sum())[:, self.truth], _TINY)
        slopes = self.evidence.slopes
        scores = np.empty((len(chance), 0)) if slopes is None else slopes[:, [self.truth]] / chance[:, None]
        return Rows(np.log(chance), lambda: scores, lambda weights: -(scores.T * weights) @ scores)


@dataclass(frozen=True)
class Mixture:
    """A sum over hidden states of a product of likelihoods, each with its own slice of the parameters."""

    states: Sequence[Sequence[Likelihood]]
    slices: Sequence[slice]

    def __call__(self, point: Floats) -> Rows:
        states = [
            [part(point[place]) for part, place in zip(parts, self.slices, strict=True)]
            for parts in self.states
        ]
        joint = np.array([sum(part.values for part in parts) for parts in states])
        values = np.logaddexp.reduce(joint, axis=0)
        posteriors = np.exp(joint - values)

        def score_state(state: int) -> Floats:
            return np.hstack([part.scores() for part in states[state]])

        def scores() -> Floats:
            total = np.zeros((len(values), len(point)))
            for state, posterior in enumerate(posteriors):
                total += posterior[:, None] * score_state(state)
            return total

        def hessian(weights: Floats) -> Floats:
            # Louis (1982): the mean Hessian given the state, plus the variance of the score over states.
            total, mean = np.zeros((len(point), len(point))), scores()
            for state, posterior in enumerate(posteriors):
                gap = score_state(state) - mean
                total += (gap.T * (weights * posterior)) @ gap
                for part, place in zip(states[state], self.slices, strict=True):
                    total[place, place] += part.hessian(weights * posterior)
            return total

        return Rows(values, scores, hessian)
