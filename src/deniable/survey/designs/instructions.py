"""What a respondent does with their own coin or die to give exactly a design's chances.

Every throw is made before the true answer matters, so the number of throws tells an onlooker nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise, product
from typing import Any

from deniable.mechanisms.channel import Channel
from deniable.mechanisms.errors import InputError

FACES = {"coin": ("heads", "tails"), "die": ("1", "2", "3", "4", "5", "6")}
_MOST_THROWS = {"coin": 12, "die": 5}
_MOST_NAMED_TOSSES = 3  # more tosses than this are written down as a number

_CLOSING = "Never show or say what you got. That way, your answer proves nothing about you."

Reports = tuple[str, ...]  # what to say for each of the design's true answers, in their order


@dataclass(frozen=True)
class Rule:
    """After one of `outcomes`, someone whose true answer is `truths[i]` says `reports[i]`."""

    outcomes: tuple[tuple[str, ...], ...]  # each holds one face for each throw
    reports: Reports | None  # None means: throw again
    when: str
    then: str

    @property
    def text(self) -> str:
        return f"If you got {self.when}, {self.then}."


@dataclass(frozen=True)
class Instructions:
    """Throw as `opening` says, follow the one rule that applies, and end with `closing`."""

    device: str
    throws: int
    truths: tuple[str, ...]
    opening: str
    rules: tuple[Rule, ...]
    closing: str

    @property
    def steps(self) -> tuple[str, ...]:
        return self.opening, *(rule.text for rule in self.rules), self.closing

    def to_dict(self) -> dict[str, Any]:
        rules = [{"when": rule.when, "then": rule.then, "reports": rule.reports} for rule in self.rules]
        return {"device": self.device, "throws": self.throws, "rules": rules, "steps": self.steps}


def write_instructions(channel: Channel, device: str | None = None) -> Instructions:
    """The steps for a `"coin"` or a `"die"`; by default, for whichever makes them simpler."""
    channel.require_noise()
    answers, chances = zip(*_split_into_actions(channel), strict=True)
    device, throws, lots = _deal_outcomes(chances, device)
    rules = tuple(
        Rule(tuple(own), reports, _say_outcomes(own, device), _say_action(reports, channel))
        for reports, own in zip([*answers, None], lots, strict=True)
        if own
    )
    return Instructions(device, throws, channel.truths, _say_throws(device, throws), rules, _CLOSING)


def write_lottery(chance: Fraction, choices: tuple[str, str], device: str | None) -> list[str]:
    """The steps that lead to the first choice with that chance, and else to the second."""
    device, throws, lots = _deal_outcomes([chance, 1 - chance], device)
    pairs = zip([*choices, "start again"], lots, strict=True)
    rules = [
        f"If you got {_say_outcomes(own, device)}, {then.removesuffix('.')}." for then, own in pairs if own
    ]
    return [_say_throws(device, throws), *rules, _CLOSING]


def _deal_outcomes(
    chances: Sequence[Fraction], device: str | None
) -> tuple[str, int, list[list[tuple[str, ...]]]]:
    """The device, its throws, the outcomes that make each chance, and last those that are left over."""
    if device is not None and device not in FACES:
        raise InputError(f"instructions are for a coin or a die, not {device[:40]!r}")
    parts = math.lcm(*(chance.denominator for chance in chances))
    devices = [device] if device else list(FACES)
    ways = [
        (name, throws)
        for name in devices
        for throws in range(1, _MOST_THROWS[name] + 1)
        if len(FACES[name]) ** throws >= parts
    ]
    if not ways:
        raise InputError(
            f"the design's chances are too fine to make with a {' or a '.join(devices)}. "
            "Use rounder numbers, such as sixths, eighths or hundredths."
        )
    device, throws = min(ways, key=lambda way: _effort(way[0], way[1], parts))
    outcomes = list(product(FACES[device], repeat=throws))
    used = len(outcomes) - len(outcomes) % parts
    edges = [0, *accumulate(int(chance * used) for chance in chances), len(outcomes)]
    return device, throws, [outcomes[start:stop] for start, stop in pairwise(edges)]


def _effort(device: str, throws: int, parts: int) -> float:
    """The throws that a respondent can expect to make. A rule to throw again counts as one and a half."""
    outcomes: int = len(FACES[device]) ** throws
    spare = outcomes % parts
    return throws * outcomes / (outcomes - spare) + (1.5 if spare else 0)


def _split_into_actions(channel: Channel) -> list[tuple[Reports, Fraction]]:
    """The table as a lottery over ways of answering."""
    # As often as the table allows, the respondent is told what to say whatever the truth.
    forced = [min(column) for column in zip(*channel.table, strict=True)]
    left = [list(accumulate(p - f for p, f in zip(row, forced, strict=True))) for row in channel.table]
    actions = [
        (tuple(channel.reports[sum(edge <= start for edge in row)] for row in left), stop - start)
        for start, stop in pairwise(sorted({Fraction(0)}.union(*left)))
    ]
    told = [((report,) * len(left), f) for report, f in zip(channel.reports, forced, strict=True) if f]
    return actions + (told[::-1] if channel.is_yes_no else told)


def _say_throws(device: str, throws: int) -> str:
    times = {1: "once", 2: "twice"}.get(throws, f"{throws} times")
    if device == "die":
        opening = f"Where nobody can see, roll a six-sided die {times}."
        example = "35241"[:throws]
        digits = f" Read the rolls in order as one number: {', then '.join(example)} makes {example}."
        return opening + (digits if throws > 1 else "")
    opening = f"Where nobody can see, toss a coin {times}."
    if throws > _MOST_NAMED_TOSSES:
        return f"{opening} Write 1 for heads and 2 for tails, in order, to make a {throws}-digit number."
    return opening + (" Remember the tosses in order." if throws > 1 else "")


def _say_outcomes(outcomes: Sequence[tuple[str, ...]], device: str) -> str:
    if device == "coin" and len(outcomes[0]) <= _MOST_NAMED_TOSSES:
        names = ["-".join(outcome) for outcome in outcomes]
    else:
        names = ["".join(str(FACES[device].index(face) + 1) for face in outcome) for outcome in outcomes]
        if len(names) > 4:
            return f"a number from {names[0]} to {names[-1]}"
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _say_action(reports: Reports | None, channel: Channel) -> str:
    if reports is None:
        return "start again"
    if reports == channel.truths:
        return "answer truthfully"
    if len(set(reports)) == 1:
        return f'answer "{reports[0]}", whatever the truth is'
    if channel.is_yes_no:
        return "give the opposite of your true answer"
    cases = zip(channel.truths, reports, strict=True)
    return "answer " + "; ".join(f'"{report}" if the truth is "{truth}"' for truth, report in cases)
