"""Reports from the moment they are randomized until the collector has answered for them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from ..mechanisms import coins
from ..mechanisms.collection.definition import Definition
from ..mechanisms.collection.periods import Period, period_at
from . import limits
from .state import Membership, Queued, Sent, State, to_bytes

ID_BYTES = 16


def wrap_report(
    definition: Definition, period: Period, answers: Mapping[str, object], now: datetime
) -> Queued:
    expires = period.expires or now + timedelta(days=limits.ONCE_EXPIRY_DAYS)
    return Queued(
        collection=definition.name,
        fingerprint=definition.fingerprint,
        expires=period_at("day", expires).label,
        direct=[name for name in definition.direct_questions if name in answers],
        report={"id": coins.random_bytes(ID_BYTES).hex(), "period": period.label, "answers": answers},
    )


def list_drafts(state: State) -> list[Queued]:
    return [each["draft"]["queued"] for each in state["memberships"].values() if each["draft"]]


def has_room(state: State, queued: Queued) -> bool:
    waiting = [*state["outbox"], *list_drafts(state), queued]
    return len(waiting) <= limits.MAX_QUEUED_REPORTS and len(to_bytes(waiting)) <= limits.MAX_QUEUED_BYTES


def enqueue(state: State, membership: Membership, queued: Queued, slots: dict[str, list[str]]) -> None:
    """From here on the report may be sent, so its period and its values count as spent."""
    state["outbox"].append(queued)
    membership["reported"] = [*membership["reported"], queued["report"]["period"]][
        -limits.REMEMBERED_PERIODS :
    ]
    membership["slots"], membership["draft"] = slots, None


def close_draft(state: State, membership: Membership, moment: datetime) -> None:
    """Queue the draft if its period is not this moment's."""
    draft = membership["draft"]
    if draft and draft["queued"]["report"]["period"] != period_at(membership["period"], moment).label:
        enqueue(state, membership, draft["queued"], draft["slots"])


def advance_to(state: State, now: datetime) -> None:
    """Queue the drafts whose period is over, and give up the reports that have expired."""
    for membership in state["memberships"].values():
        close_draft(state, membership, now)
    today = period_at("day", now).label
    settle(state, [each["report"]["id"] for each in state["outbox"] if each["expires"] <= today], "expired")


def settle(state: State, ids: Collection[str], outcome: str) -> None:
    """Move reports from the outbox to the history. Answers without noise are not kept there."""
    settled = [each for each in state["outbox"] if each["report"]["id"] in ids]
    if not settled:
        return
    state["outbox"] = [each for each in state["outbox"] if each["report"]["id"] not in ids]
    for queued in settled:
        answers = {**queued["report"]["answers"], **dict.fromkeys(queued["direct"])}
        report = {**queued["report"], "answers": answers}
        state["history"].append(Sent(collection=queued["collection"], outcome=outcome, report=report))
    kept = count_fitting(state["history"][::-1], limits.MAX_HISTORY_REPORTS, limits.MAX_HISTORY_BYTES)
    del state["history"][:-kept]


def discard_unsent(state: State) -> None:
    """What has been reserved stays reserved: a queued report may already have reached the collector."""
    state["outbox"] = []
    for membership in state["memberships"].values():
        membership["draft"] = None


def count_fitting(items: Sequence[object], most: int, most_bytes: int) -> int:
    """How many of the first items fit both limits. The very first always does."""
    size = 0
    for count, item in enumerate(items):
        size += len(to_bytes(item))
        if count and (count >= most or size > most_bytes):
            return count
    return len(items)
