"""What a client remembers, and its form on disk. It holds randomized reports and never a true value."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from ..mechanisms.fingerprints import compute_fingerprint
from .errors import StateError

VERSION = 1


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


class Draft(TypedDict):
    """The event that a period will report unless one of lower rank replaces it."""

    rank: str
    queued: Queued
    slots: dict[str, list[str]]  # the membership's slots, should this be the event that is sent


class Membership(TypedDict):
    name: str
    period: str
    epsilon_one: float
    epsilon_lifetime: float
    reported: list[str]  # the latest periods
    slots: dict[str, list[str]]  # by question: see budget.py
    draft: Draft | None


class Backoff(TypedDict):
    failures: int
    until: int  # Unix time


class State(TypedDict):
    consent: bool | None
    secret_check: str | None
    memberships: dict[str, Membership]  # by fingerprint
    fetched: dict[str, str]  # the fingerprint first fetched under each name
    outbox: list[Queued]
    history: list[Sent]
    backoff: dict[str, Backoff]  # by collection name


def new_state() -> State:
    return State(
        consent=None, secret_check=None, memberships={}, fetched={}, outbox=[], history=[], backoff={}
    )


def to_bytes(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def dump_state(state: State) -> bytes:
    return to_bytes({"version": VERSION, "checksum": compute_fingerprint(state), "state": state})


def load_state(data: bytes, where: object) -> State:
    """A damaged state is never replaced: starting again would forget what has been spent."""
    try:
        stored = json.loads(data)
        if stored["version"] != VERSION:
            raise StateError(f"{where} has format {stored['version']!r}, but this client reads {VERSION}")
        state: State = stored["state"]
        if stored["checksum"] == compute_fingerprint(state):
            return state
    except (ValueError, LookupError, TypeError):
        pass
    raise StateError(f"{where} is damaged. Restore it, or delete its folder to start as a new install.")
