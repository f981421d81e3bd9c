"""Every word on the survey page. A definition's `[page.wording]` replaces any of them."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from deniable.mechanisms.collection.definition import Definition
from deniable.mechanisms.errors import InputError

DEFAULTS = {
    "intro": "Chance decides whether a protected answer is sent as it is or changed. Nobody can tell which "
    "happened to yours, yet many answers together still show how common something is.",
    "choose_mode": "Who flips the coins?",
    "device_mode": "This device",
    "device_hint": "Answer truthfully. Your true answers to protected questions never leave this page.",
    "own_mode": "My own coin or die",
    "own_hint": "Follow the steps. You need not trust any script.",
    "own_only": "This browser cannot flip the coins safely here, so use your own coin or die.",
    "no_mode": "This survey needs JavaScript and a secure (https) connection.",
    "practice": "First, a practice question",
    "practice_question": "Did you drink any water yesterday?",
    "practice_hint": "Nothing here is sent. Choose an answer, and flip a few times.",
    "practice_button": "Flip the coins",
    "practice_kept": 'The coins kept your answer. "{sent}" would be sent.',
    "practice_changed": 'The coins changed your answer. "{sent}" would be sent.',
    "practice_tally": "Changed {changed} of {flips} times so far.",
    "practice_own": (
        'Suppose that your true answer is "{truth}". Try the steps, then check what you would answer.'
    ),
    "practice_check": "Check my answer",
    "practice_rule": 'If you got {when}, you answer "{sent}".',
    "practice_steps": "",  # these two, one a line, replace what is derived from the design
    "practice_answers": "",
    "protected": "Protected",
    "unprotected": "Not protected",
    "direct_hint": "This answer is sent exactly as you give it.",
    "reveals": "What can my answer reveal?",
    "reveals_text": "The answer that is sent differs from the true one {changed} of the time, so it proves "
    "nothing. Someone with no idea which of two answers is yours can become at most {belief} sure.",
    "own_question": "Your answer, after following the steps",
    "yes": "Yes",
    "no": "No",
    "skip": "Skip",
    "confirm": "I followed the steps for each protected question.",
    "unconfirmed": (
        "Follow the steps for each protected question, and confirm that you did. Nothing was counted."
    ),
    "unanswered": "Answer at least one question.",
    "submit": "Submit",
    "submit_hint": "You can change your answers until you submit. The coins are then flipped, once.",
    "sending": "Sending…",
    "waiting": "Your randomized answers are saved on this device, but are not sent yet. Keep this page "
    "open, or come back to it later.",
    "retry": "Try again",
    "not_saved": "This browser would not save the answers, so nothing was sent. Use your own coin or die.",
    "thanks": "Thank you. Your response has been counted.",
    "continue": "Continue",
    "closed": "This survey is closed, and takes no more responses.",
    "limits": "What this cannot protect",
    "limit_operator": "This page is only as honest as whoever runs it. They could change its script. Your "
    "own coin or die does not depend on that.",
    "limit_learning": "An answer still shifts the odds a little, and the results say something about "
    "everyone in the group.",
    "limit_visible": "Taking part, and skipping a question, are visible. The network sees your address "
    "and the time, although this survey stores neither.",
    "statement": "Full privacy statement",
}
STEPS_PREFIX = "steps_"  # and a question's name: its coin or die steps, one a line


class Wording:
    def __init__(self, own: Mapping[str, str]) -> None:
        self.texts = {**DEFAULTS, **own}

    def __call__(self, key: str, **values: object) -> str:
        """Only plain `{name}` is filled in: the text is the survey owner's, and is not a template."""
        return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), self.texts[key])


def require_known_wording(definition: Definition) -> None:
    """A definition never changes, so a mistyped key would leave the English there for good."""
    known = [*DEFAULTS, *(STEPS_PREFIX + name for name in definition.questions)]
    for key in definition.page.wording:
        if key not in known:
            hint = "".join(f" Did you mean {match}?" for match in get_close_matches(key, known, 1))
            raise InputError(f"the page has no wording called {key}.{hint}")
