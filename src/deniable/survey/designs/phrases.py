"""The phrases that a respondent's steps are made of, so that a hosted survey can translate them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_IF_UNKNOWN = "If you do not know, think of someone whose birthday you do know."


@dataclass(frozen=True)
class Phrases:
    texts: Mapping[str, str]

    def __call__(self, key: str, /, **values: object) -> str:
        """Only plain `{name}` is filled in: the text may be a survey owner's, and is not a template."""
        return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), self.texts[key])


ENGLISH = Phrases(
    {
        "yes": "yes",
        "no": "no",
        "step_coin": "Where nobody can see, toss a coin {times}.",
        "step_die": "Where nobody can see, roll a six-sided die {times}.",
        "step_once": "once",
        "step_twice": "twice",
        "step_times": "{throws} times",
        "step_remember_tosses": "Remember the tosses in order.",
        "step_write_tosses": "Write 1 for heads and 2 for tails, in order, to make a {throws}-digit number.",
        "step_read_rolls": "Read the rolls in order as one number: {rolls} makes {number}.",
        "step_then": "then",
        "step_heads": "heads",
        "step_tails": "tails",
        "step_or": "{others} or {last}",
        "step_range": "a number from {first} to {last}",
        "step_rule": "If you got {when}, {then}.",
        "step_again": "start again",
        "step_truth": "answer truthfully",
        "step_forced": 'answer "{sent}", whatever the truth is',
        "step_opposite": "give the opposite of your true answer",
        "step_cases": "answer {cases}",
        "step_case": '"{sent}" if the truth is "{truth}"',
        "step_closing": "Never show or say what you got. That way, your answer proves nothing about you.",
        "birth_in_month": "Was your mother born in {month}? " + _IF_UNKNOWN,
        "birth_in_months": "Was your mother born in {first} to {last}? " + _IF_UNKNOWN,
        "birth_months": "January, February, March, April, May, June, July, August, September, October, "
        "November, December",
    }
)
