"""The privacy loss that a result states."""

from dataclasses import dataclass
from typing import Self

from deniable.mechanisms.epsilon import TwoSteps


@dataclass(frozen=True)
class Epsilons:
    """The privacy loss of a mechanism with a permanent and an instantaneous step, rounded up.

    Attributes:
        epsilon_one: The loss of one report.
        epsilon_infinity: The loss of any number of reports of one value.
    """

    epsilon_one: float
    epsilon_infinity: float

    @classmethod
    def of(cls, mechanism: TwoSteps) -> Self:
        return cls(mechanism.epsilon_one, mechanism.epsilon_infinity)
