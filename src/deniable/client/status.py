"""What an install has sent and spent, for its user to see."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..mechanisms.epsilon import format_epsilon
from .budget import reserved_epsilon
from .outbox import list_drafts
from .state import State


class Status(NamedTuple):
    """`print` it for people. `_asdict()` is ready for JSON."""

    off_because: str | None
    consent: bool | None
    reserved_epsilon: float
    max_lifetime_epsilon: float
    collections: list[dict[str, Any]]  # name, fingerprint, period, epsilon_one, epsilon_lifetime
    reports: list[dict[str, Any]]  # collection, outcome, report; oldest first

    def __str__(self) -> str:
        lines = [
            f"Reporting is off: {self.off_because}." if self.off_because else "Reporting is on.",
            f"Privacy loss (epsilon) reserved: {format_epsilon(self.reserved_epsilon)} "
            f"of at most {self.max_lifetime_epsilon}.",
        ]
        lines += (
            f"  {each['name']}: {format_epsilon(each['epsilon_one'])} a report, "
            f"{format_epsilon(each['epsilon_lifetime'])} in all"
            for each in self.collections
        )
        lines.append("Latest reports:" if self.reports else "No reports.")
        lines += (
            f"  {each['collection']}, {each['outcome']}: {json.dumps(each['report'])}"
            for each in self.reports
        )
        return "\n".join(lines)


def build_status(state: State, off_because: str | None, max_lifetime_epsilon: float) -> Status:
    collections = [
        {
            "name": membership["name"],
            "fingerprint": fingerprint,
            "period": membership["period"],
            "epsilon_one": membership["epsilon_one"],
            "epsilon_lifetime": membership["epsilon_lifetime"],
        }
        for fingerprint, membership in state["memberships"].items()
    ]
    unsent = [
        {"collection": queued["collection"], "outcome": outcome, "report": queued["report"]}
        for outcome, reports in (("queued", state["outbox"]), ("draft", list_drafts(state)))
        for queued in reports
    ]
    reports: list[dict[str, Any]] = [*(dict(sent) for sent in state["history"]), *unsent]
    return Status(
        off_because, state["consent"], reserved_epsilon(state), max_lifetime_epsilon, collections, reports
    )
