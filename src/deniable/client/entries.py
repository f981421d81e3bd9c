"""One call to `record` or `observe`, and how it becomes its period's report."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime

from ..mechanisms import coins
from ..mechanisms.errors import InputError
from . import outbox
from .answers import Respondent, copy_answers
from .errors import warn
from .state import Draft, Membership, State

RANK_BYTES = 16
# Sorts after every random rank, so that any event replaces it.
_NO_EVENT = "none"


class Entry:
    """It holds true answers, so it lives in memory only.

    Each event draws a random rank, and the period reports the lowest. That is a uniform choice which needs
    no count of events, and n events cause only about ln n writes.
    """

    def __init__(self, answers: Mapping[str, object], moment: datetime, is_event: bool) -> None:
        self.answers, self.moment = copy_answers(answers), moment
        self.rank: str | None = None
        if is_event:
            self.rank = coins.random_bytes(RANK_BYTES).hex() if answers else _NO_EVENT

    def outranks(self, rank: str | None) -> bool:
        return self.rank is not None and rank is not None and self.rank < rank


def enter(state: State, membership: Membership, respondent: Respondent, entry: Entry) -> bool:
    """Whether the entry counts for its period. The state must have been advanced to the entry's moment."""
    definition, draft = respondent.definition, membership["draft"]
    period = definition.period_at(entry.moment)
    if entry.rank is not None and period.end is None:
        if respondent.shipped:
            raise InputError(f"{definition.name} has no period that ends, so use record, not observe")
        warn(f"{definition.name} has no period that ends, so its events are dropped")
        return False
    if period.label in membership["reported"] or (draft and entry.rank is None):
        return False
    if draft and not entry.outranks(draft["rank"]):
        return True
    # A copy, since an event that is replaced is never sent and must not use up a slot.
    slots = {name: tags.copy() for name, tags in membership["slots"].items()}
    queued = outbox.wrap_report(definition, period, respondent.randomize(entry.answers, slots), entry.moment)
    if not draft and not outbox.has_room(state, queued):
        warn(f"the outbox is full, so nothing is recorded for {definition.name}")
        return False
    if entry.rank is None:
        outbox.enqueue(state, membership, queued, slots)
    else:
        membership["draft"] = Draft(rank=entry.rank, queued=queued, slots=slots)
    return True
