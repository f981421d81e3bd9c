"""A small yes/no survey worked through in exact fractions, for teaching."""

from dataclasses import dataclass
from fractions import Fraction
from math import comb

from deniable.mechanisms.channel import Channel


@dataclass(frozen=True)
class ExactSurvey:
    channel: Channel
    share: Fraction
    respondents: int

    @property
    def gap(self) -> Fraction:
        """b − a. Where it is zero, no number of answers says anything about the share."""
        a, b = self.channel.yes_rates
        return b - a

    @property
    def yes_rate(self) -> Fraction:
        return self.channel.yes_rates[0] + self.gap * self.share

    @property
    def expected_yes(self) -> Fraction:
        return self.respondents * self.yes_rate

    @property
    def variance(self) -> Fraction:
        return self.yes_rate * (1 - self.yes_rate) / (self.respondents * self.gap**2)

    def estimate(self, yes: int) -> Fraction:
        return (Fraction(yes, self.respondents) - self.channel.yes_rates[0]) / self.gap

    def chance_of(self, yes: int) -> Fraction:
        return (
            comb(self.respondents, yes) * self.yes_rate**yes * (1 - self.yes_rate) ** (self.respondents - yes)
        )
