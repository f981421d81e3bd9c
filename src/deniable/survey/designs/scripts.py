"""What a respondent reads: a design's own procedure, or else coin or die steps with the same chances."""

from dataclasses import dataclass, field
from fractions import Fraction

from deniable.mechanisms.channel import Channel, Procedure
from deniable.report.serialization import OPTIONAL
from deniable.survey.designs.instructions import ask_birth_month, write_instructions, write_lottery

_TITLE = "For the respondent"


@dataclass(frozen=True)
class ScriptRule:
    """What to do after some of the throws.

    Attributes:
        when: The throws that the rule is for.
        then: What the respondent does.
        reports: What is reported for each true answer, or None if the respondent throws again.
    """

    when: str
    then: str
    reports: tuple[str, ...] | None


@dataclass(frozen=True)
class Script:
    """A design's instructions.

    Attributes:
        title: Their heading.
        steps: The sentences that a respondent reads.
        device: "coin" or "die", where the throws alone decide what to do.
        throws: How often the device is thrown.
        rules: What follows from each outcome of the throws.
    """

    title: str
    steps: tuple[str, ...]
    device: str | None = field(default=None, metadata=OPTIONAL)
    throws: int | None = field(default=None, metadata=OPTIONAL)
    rules: tuple[ScriptRule, ...] | None = field(default=None, metadata=OPTIONAL)


def write_script(channel: Channel, device: str | None = None) -> Script:
    channel.require_noise()
    if channel.procedure is Procedure.CROSSWISE and device is None:
        steps = [
            "Think of your answers to two questions, and tell them to nobody.",
            f"A: {_ask_harmlessly(channel.yes_rates[1])}",
            "B: the survey's question.",
            'If both answers are yes, or both are no, choose "Same". Otherwise choose "Different".',
        ]
    elif channel.procedure is Procedure.WARNER:
        choices = "answer the survey's question", "answer its opposite: say yes if your true answer is no"
        steps = write_lottery(channel.yes_rates[1], choices, device)
    elif channel.procedure is Procedure.UNRELATED:
        if_no, if_yes = channel.yes_rates
        harmless = _ask_harmlessly(if_no / (1 - if_yes + if_no))
        choices = "answer the survey's question", f"answer this: {harmless}"
        steps = write_lottery(if_yes - if_no, choices, device)
    else:
        found = write_instructions(channel, device)
        is_own = channel.procedure is Procedure.COINS
        title = _TITLE if is_own else f"{_TITLE}, with the same chances as {channel.spec}"
        rules = tuple(ScriptRule(rule.when, rule.then, rule.reports) for rule in found.rules)
        return Script(title, found.steps, found.device, found.throws, rules)
    return Script(_TITLE, tuple(steps))


def _ask_harmlessly(rate: Fraction) -> str:
    blank = f"[a harmless question, whose answer you cannot know, to which {float(rate):.1%} say yes]"
    return ask_birth_month(rate) or blank
