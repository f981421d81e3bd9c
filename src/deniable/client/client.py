"""What an app calls."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from ..mechanisms.collection.definition import Definition
from ..mechanisms.collection.fields import read_name
from ..mechanisms.collection.periods import period_at, utc_now
from ..mechanisms.errors import InputError
from ..mechanisms.rappor.encoder import MIN_SECRET_BYTES
from . import limits, outbox
from .answers import Respondent
from .budget import Ceilings, join_collection
from .consent import find_environment_objection, find_user_objection
from .delivery import Delivery, Flushed
from .entries import Entry, enter
from .errors import BudgetError, StateError, warn
from .folder import Folder
from .secret import load_secret
from .state import State
from .status import Status, build_status

_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")


class Client:
    """Randomizes answers, keeps them in `state_dir`, and sends them to the collector at `url`.

    Any number of threads and processes may share one folder.

    - `definitions` are those that the app ships. Any other is fetched by the first `flush` that needs it.
    - `max_epsilon` caps one report, and `max_lifetime_epsilon` all that this install ever sends.
    - `secret` lets an account's devices share their permanent noise. It is not stored.
    - `allow_direct` lists, as "collection.question", the questions that may be answered without noise.
    - With `require_consent` the client is off until `set_consent(True)`.
    - With `off_in_ci` it is off on CI machines, where each job would count as a new person.
    """

    def __init__(
        self,
        url: str,
        state_dir: str | os.PathLike[str],
        *,
        definitions: Iterable[Definition | Mapping[str, object]] = (),
        max_epsilon: float = 2,
        max_lifetime_epsilon: float = 20,
        secret: bytes | None = None,
        allow_direct: Iterable[str] = (),
        require_consent: bool = False,
        off_in_ci: bool = False,
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        if not isinstance(url, str) or not _URL.fullmatch(url):
            raise InputError("url must be the collector's address, such as https://stats.example.org")
        for ceiling in (max_epsilon, max_lifetime_epsilon):
            if not isinstance(ceiling, int | float) or not ceiling > 0:
                raise InputError("max_epsilon and max_lifetime_epsilon must be numbers above 0")
        if secret is not None and (not isinstance(secret, bytes) or len(secret) < MIN_SECRET_BYTES):
            raise InputError(f"secret must be at least {MIN_SECRET_BYTES} random bytes")
        self._url, self._folder, self._secret, self._clock = url.rstrip("/"), Folder(state_dir), secret, clock
        self._ceilings = Ceilings(max_epsilon, max_lifetime_epsilon)
        self._allow_direct = _read_allow_direct(allow_direct)
        self._require_consent, self._off_in_ci = require_consent, off_in_ci
        self._shipped = _read_definitions(definitions)
        self._fetched: dict[str, Definition] = {}  # by fingerprint
        self._held: dict[tuple[str, str], Entry] = {}  # by collection and day

    def record(self, collection: str, /, **answers: object) -> bool:
        """Randomize this period's answers and queue them. It never touches the network.

        False if the call does not count: the period has its report, the client is off, a ceiling refuses
        the collection, or the disk does not take it. The logger `deniable.client` tells of the last two.
        """
        return self._take(collection, answers, is_event=False)

    def observe(self, collection: str, /, **answers: object) -> bool:
        """Offer one event. Each of a period's events is equally likely to be the one sent when it ends.

        With no answers it notes only that the app ran: the period then sends "no value" unless an event
        comes, so that the arrival of a report does not prove an event. Returns as `record` does.
        """
        return self._take(collection, answers, is_event=True)

    def flush(self, timeout: float = 2, *, force: bool = False) -> Flushed:
        """Send what is due, within `timeout` seconds. It returns its problems and never raises them.

        After repeated failures a collection is not due for a while. `force` tries it anyway.
        """
        delivery = Delivery(self._url, self._folder, self._clock(), min(timeout, 86_400), force)
        if find_environment_objection(self._off_in_ci):
            return delivery.result
        try:
            state = self._folder.peek(delivery.lock_seconds)
            if self._find_objection(state):
                self._held.clear()
            elif state["memberships"] or self._held:
                for name in dict.fromkeys(name for name, _ in self._held.copy()):
                    self._release_held(name, state, delivery)
                delivery.send_outbox()
        except (OSError, StateError) as error:
            delivery.note(str(error))
        return delivery.result

    def join(self, collection: str) -> None:
        """Reserve a shipped collection's epsilon now, or raise `BudgetError`. Recording joins by itself."""
        if collection not in self._shipped:
            raise InputError(f"{collection!r} is not among the definitions that this client was given")
        with self._folder.transaction() as state:
            join_collection(state, self._shipped[collection], self._ceilings)

    def set_consent(self, given: bool) -> None:
        """Store the user's choice. Refusing also discards all that has not been sent."""
        if not isinstance(given, bool):
            raise InputError("consent must be True or False")
        with self._folder.transaction() as state:
            state["consent"] = given
            if not given:
                outbox.discard_unsent(state)
                self._held.clear()

    def status(self) -> Status:
        """Whether reporting is on, the epsilon reserved, and the latest reports exactly as they are sent."""
        state = self._folder.peek()
        return build_status(state, self._find_objection(state), self._ceilings.lifetime)

    def _find_objection(self, state: State) -> str | None:
        user = find_user_objection(state["consent"], self._require_consent)
        return find_environment_objection(self._off_in_ci) or user

    def _take(self, name: str, answers: Mapping[str, object], is_event: bool) -> bool:
        read_name(name, "the collection's name")
        if find_environment_objection(self._off_in_ci):
            return False
        try:
            with self._folder.transaction() as state:
                if self._find_objection(state):
                    return False
                # The clock is read under the lock, so that no caller enters a period that another has closed.
                entry = Entry(answers, self._clock(), is_event)
                secret = load_secret(self._folder, state, self._secret)
                outbox.advance_to(state, entry.moment)
                if definition := self._find_definition(state, name):
                    return self._enter(state, definition, secret, entry)
                return self._hold(name, entry)
        except (BudgetError, OSError) as error:
            warn(f"nothing is recorded for {name}: {error}")
            return False

    def _enter(self, state: State, definition: Definition, secret: bytes, entry: Entry) -> bool:
        membership = join_collection(state, definition, self._ceilings)
        outbox.close_draft(state, membership, entry.moment)  # its own only: a held entry's moment is past
        respondent = Respondent(definition, definition.name in self._shipped, secret, self._allow_direct)
        return enter(state, membership, respondent, entry)

    def _hold(self, name: str, entry: Entry) -> bool:
        """With no definition there is no way to randomize, and a true value may not go to disk."""
        key = (name, period_at("day", entry.moment).label)
        rival = self._held.get(key)
        if rival is None and len(self._held) >= limits.MAX_HELD:
            del self._held[next(iter(self._held))]
        if rival is None or entry.outranks(rival.rank):
            self._held[key] = entry
        return rival is None or None not in (entry.rank, rival.rank)

    def _release_held(self, name: str, before: State, delivery: Delivery) -> None:
        """Enter the answers that waited for this definition. The first one fetched is kept for good."""
        definition = self._find_definition(before, name)
        if definition is None and delivery.is_due(before, name):
            definition = delivery.fetch_definition(name)
        if definition is None:
            return
        try:
            with self._folder.transaction(delivery.lock_seconds) as state:
                entries = [self._held.pop(key) for key in sorted(self._held) if key[0] == name]
                if self._find_objection(state):
                    return
                definition = self._find_definition(state, name) or definition
                secret = load_secret(self._folder, state, self._secret)
                for entry in entries:
                    self._enter(state, definition, secret, entry)
                self._folder.write(f"{definition.fingerprint}.json", definition.to_json().encode())
                state["fetched"][name] = definition.fingerprint
        except BudgetError as error:
            delivery.back_off(name, str(error))

    def _find_definition(self, state: State, name: str) -> Definition | None:
        if name in self._shipped or name not in state["fetched"]:
            return self._shipped.get(name)
        fingerprint = state["fetched"][name]
        if fingerprint not in self._fetched:
            try:
                definition = Definition.from_mapping(
                    json.loads(self._folder.read(f"{fingerprint}.json") or "")
                )
            except ValueError:
                definition = None
            if definition is None or definition.fingerprint != fingerprint:
                raise StateError(f"the definition of {name} in {self._folder.path} is missing or damaged")
            self._fetched[fingerprint] = definition
        return self._fetched[fingerprint]


def _read_definitions(given: Iterable[Definition | Mapping[str, object]]) -> dict[str, Definition]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InputError("definitions must be a list, each item the table that TOML or JSON gives")
    definitions = [each if isinstance(each, Definition) else Definition.from_mapping(each) for each in given]
    by_name = {definition.name: definition for definition in definitions}
    if len(by_name) < len(definitions):
        raise InputError("two of the definitions have the same name")
    return by_name


def _read_allow_direct(given: Iterable[str]) -> frozenset[str]:
    names = frozenset(given) if isinstance(given, Iterable) else None
    if names is None or not all(isinstance(name, str) and name.count(".") == 1 for name in names):
        raise InputError('allow_direct must be a list of names such as "exams.age"')
    return names
