"""One flush: the requests, their retries, and what is noted of them in the state."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple

from ..mechanisms.collection.definition import Definition
from ..mechanisms.errors import InputError
from . import limits, outbox
from .errors import warn
from .folder import Folder
from .retries import Response, backoff_seconds, choose_action, jitter, read_receipt
from .state import Backoff, Queued, State, to_bytes

# A receipt that arrives at the deadline is still worth writing down.
_LAST_LOCK_SECONDS = 0.1


class Flushed(NamedTuple):
    delivered: int = 0
    rejected: int = 0
    queued: int = 0  # still in the outbox
    problems: tuple[str, ...] = ()


class Delivery:
    """The lock is never held during a request. Two flushes may send one report; its id counts once."""

    def __init__(self, url: str, folder: Folder, now: datetime, timeout: float, force: bool) -> None:
        self._url, self._folder, self._now, self._force = url, folder, now, force
        self._deadline = time.monotonic() + timeout
        self._delivered = self._rejected = self._queued = 0
        self._problems: list[str] = []

    @property
    def result(self) -> Flushed:
        return Flushed(self._delivered, self._rejected, self._queued, tuple(self._problems))

    @property
    def lock_seconds(self) -> float:
        return max(self._deadline - time.monotonic(), _LAST_LOCK_SECONDS)

    def note(self, problem: str) -> None:
        warn(problem)
        self._problems.append(problem)

    def is_due(self, state: State, name: str) -> bool:
        backoff = state["backoff"].get(name)
        wait = backoff["until"] - self._now.timestamp() if backoff and not self._force else 0
        # A wait beyond the cap was set by a clock that has since been corrected.
        return not 0 < wait <= limits.MAX_BACKOFF_SECONDS and time.monotonic() < self._deadline

    def fetch_definition(self, name: str) -> Definition | None:
        """The collector's own fingerprint and epsilons are not even read."""
        response = self._request(name, None)
        try:
            definition = Definition.from_mapping(response.read_json()["definition"])
        except KeyError:
            self.back_off(name, response.describe(), response.requested_wait)
        except InputError as error:
            self.back_off(name, f"the collector's definition is not valid: {ascii(str(error))[1:-1]}")
        else:
            if definition.name == name:
                return definition
            self.back_off(name, "the collector sent the definition of another collection")
        return None

    def send_outbox(self) -> None:
        with self._transaction() as state:
            outbox.advance_to(state, self._now)
        self._queued = len(state["outbox"])
        waiting = dict.fromkeys((each["collection"], each["fingerprint"]) for each in state["outbox"])
        # Newest first, and all judged now: an outdated definition's reports must not hold up its successor's.
        for name, fingerprint in [key for key in reversed(waiting) if self.is_due(state, key[0])]:
            self._send_collection(name, fingerprint)

    def back_off(self, name: str, problem: str, requested_wait: float = 0) -> None:
        self.note(f"{name}: {problem}")
        with self._transaction() as state:
            failures = state["backoff"][name]["failures"] + 1 if name in state["backoff"] else 1
            wait = max(jitter(backoff_seconds(failures)), requested_wait)
            state["backoff"][name] = Backoff(failures=failures, until=int(self._now.timestamp() + wait))

    def _send_collection(self, name: str, fingerprint: str) -> None:
        most = limits.MAX_BATCH_REPORTS
        while time.monotonic() < self._deadline and (batch := self._next_batch(fingerprint, most)):
            reports = [queued["report"] for queued in batch]
            ids = {report["id"] for report in reports}
            response = self._request(name, to_bytes({"fingerprint": fingerprint, "reports": reports}))
            action = choose_action(response, ids)
            if action == "settle":
                self._settle(name, ids, read_receipt(response, ids) or {})
            elif action == "split":
                most = len(batch) // 2
            else:
                self.back_off(name, response.describe(), response.requested_wait)
                return

    def _next_batch(self, fingerprint: str, most: int) -> list[Queued]:
        """Read afresh each time, as another process may have sent them or withdrawn consent."""
        state = self._folder.peek(self.lock_seconds)
        waiting = [each for each in state["outbox"] if each["fingerprint"] == fingerprint]
        return waiting[: outbox.count_fitting(waiting, most, limits.MAX_BATCH_BYTES)]

    def _settle(self, name: str, ids: set[str], reasons: dict[str, object]) -> None:
        with self._transaction() as state:
            outbox.settle(state, reasons, "rejected")
            outbox.settle(state, ids, "delivered")
            state["backoff"].pop(name, None)
        self._queued = len(state["outbox"])
        self._delivered += len(ids) - len(reasons)
        self._rejected += len(reasons)
        for reason in reasons.values():
            self.note(f"{name}: the collector rejected a report: {ascii(reason)[:200]}")

    def _request(self, name: str, body: bytes | None) -> Response:
        from .transport import exchange

        url = f"{self._url}/v1/collections/{name}" + ("/reports" if body else "")
        response = exchange(url, body, self._deadline)
        for pause in limits.QUICK_RETRY_SECONDS:
            wait = max(jitter(pause), response.requested_wait)
            if not response.is_temporary or time.monotonic() + wait >= self._deadline:
                break
            time.sleep(wait)
            response = exchange(url, body, self._deadline)
        return response

    def _transaction(self) -> AbstractContextManager[State]:
        return self._folder.transaction(self.lock_seconds)
