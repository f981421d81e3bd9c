"""What a client remembers, and its form on disk. It holds randomized reports and never a true value."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from ..mechanisms.fingerprints import compute_fingerprint
from .errors import StateError

VERSION = 2


class Queued(TypedDict):
    collection: str
    fingerprint: str
    expires: str  # a date: the state keeps no time of day for a report
    direct: list[str]  # the answers that carry no noise
    report: dict[str, Any]  # exactly what is sent


class Sent(TypedDict):
    collection: str
    outcome: str  # "delivered", "rejected" or "expired"
    report: dict[str, Any]


class Membership(TypedDict):
    """The questions that were first answered under one fingerprint, and the epsilon reserved for them."""

    name: str
    period: str
    epsilon_one: float
    epsilon_lifetime: float
    # Shared by a collection's revisions. Format 1 kept neither this nor the questions, so it is None until
    # that definition is seen again, and empty if the collector no longer has it.
    series: str | None
    questions: dict[str, str]  # each one's identity
    slots: dict[str, list[str]]  # by question: the values that it has spent
    reported: list[str]  # the latest periods


class Part(TypedDict):
    """What a draft knows about one of its answers."""

    membership: str
    rank: str  # an offer of lower rank replaces the answer
    slots: list[str]  # the question's slots, should this be the answer that is sent


class Draft(TypedDict):
    """A report that has never been sent, so that its answers can still be replaced."""

    membership: str
    queued: Queued
    parts: dict[str, Part]  # by question
    waits: bool  # for its period to end. Otherwise `record` makes it due.
    is_due: bool


class Backoff(TypedDict):
    collection: str
    failures: int
    until: int  # Unix time
    problem: str
    waited: float  # the timeout that ran out, if the collector was silent


class Refusal(TypedDict):
    day: str
    reason: str


class State(TypedDict):
    consent: bool | None
    secret_check: str | None
    memberships: dict[str, Membership]  # by fingerprint
    refusals: dict[str, Refusal]  # by collection
    fetched: dict[str, str]  # by collection: the fingerprint of the definition in the folder
    wanted: dict[str, str]  # by collection: the fingerprint to fetch, or nothing for the latest
    drafts: list[Draft]
    outbox: list[Queued]
    history: list[Sent]
    backoff: dict[str, Backoff]  # by collection for fetching, and by fingerprint for sending


# Ranks are compared as text. An event's is random hex digits, which sort between these.
RECORDED = ""
UNANSWERED = "none"


def new_state() -> State:
    return State(
        consent=None,
        secret_check=None,
        memberships={},
        refusals={},
        fetched={},
        wanted={},
        drafts=[],
        outbox=[],
        history=[],
        backoff={},
    )


def to_bytes(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def dump_state(state: State) -> bytes:
    return to_bytes({"version": VERSION, "checksum": compute_fingerprint(state), "state": state})


def load_state(data: bytes, where: object) -> State:
    """A damaged state is never replaced: starting again would forget what has been spent."""
    try:
        stored = json.loads(data)
        if stored["version"] not in (1, VERSION):
            raise StateError(f"{where} has format {stored['version']!r}, but this client reads {VERSION}")
        state: State = stored["state"]
        if stored["checksum"] == compute_fingerprint(state):
            return state if stored["version"] == VERSION else _migrate(stored["state"])
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise StateError(f"{where} is damaged. Restore it, or delete its folder to start as a new install")


def _migrate(old: dict[str, Any]) -> State:
    """From format 1, in which a membership held its own draft, with one rank for all the answers."""
    state = new_state()
    state.update(old)  # type: ignore[typeddict-item]
    state["backoff"] = {}
    for fingerprint, membership in old["memberships"].items():
        membership.update(series=None, questions={})
        if draft := membership.pop("draft"):
            report = draft["queued"]["report"]
            membership["reported"].append(report["period"])
            parts = {
                name: Part(membership=fingerprint, rank=draft["rank"], slots=draft["slots"].get(name, []))
                for name in report["answers"]
            }
            state["drafts"].append(
                Draft(membership=fingerprint, queued=draft["queued"], parts=parts, waits=True, is_due=False)
            )
    return state
