"""What a respondent reads: a design's own procedure, or else coin or die steps with the same chances."""

import calendar
from fractions import Fraction
from typing import Any

from deniable.mechanisms.channel import Channel
from deniable.survey.designs.instructions import write_instructions, write_lottery
from deniable.survey.designs.specs import name_design

_TITLE = "For the respondent"
_MADE_WITH_COINS = ("two-coin", "coin", "forced", "flip", "replace", "k-ary")


def write_script(channel: Channel, device: str | None) -> dict[str, Any]:
    channel.require_noise()
    name = name_design(channel)
    if name == "crosswise" and device is None:
        steps = [
            "Think of your answers to two questions, and tell them to nobody.",
            f"A: {_ask_harmlessly(channel.yes_rates[1])}",
            "B: the survey's question.",
            'If both answers are yes, or both are no, choose "Same". Otherwise choose "Different".',
        ]
    elif name == "warner":
        choices = "answer the survey's question", "answer its opposite: say yes if your true answer is no"
        steps = write_lottery(channel.yes_rates[1], choices, device)
    elif name == "unrelated":
        if_no, if_yes = channel.yes_rates
        harmless = _ask_harmlessly(if_no / (1 - if_yes + if_no))
        steps = write_lottery(
            if_yes - if_no, ("answer the survey's question", f"answer this: {harmless}"), device
        )
    else:
        title = _TITLE + f", with the same chances as {name}" * (name not in _MADE_WITH_COINS)
        return {"title": title, **write_instructions(channel, device).to_dict()}
    return {"title": _TITLE, "steps": steps}


def _ask_harmlessly(rate: Fraction) -> str:
    months = 12 * rate
    if months.denominator > 1:
        return f"[a harmless question, whose answer you cannot know, to which {float(rate):.1%} say yes]"
    span = f"in January to {calendar.month_name[int(months)]}" if months > 1 else "in January"
    return f"Was your mother born {span}? If you do not know, think of someone whose birthday you do know."
