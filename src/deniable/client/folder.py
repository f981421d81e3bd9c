"""The state folder: private to its user, changed under one lock, and written whole or not at all."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .limits import LOCK_SECONDS
from .state import State, dump_state, load_state, new_state

STATE_FILE = "state.json"
_POLL_SECONDS = 0.002

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, locked: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(descriptor: int, locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    @contextmanager
    def transaction(self, wait: float = LOCK_SECONDS) -> Iterator[State]:
        """The state, locked against other threads and processes. Changes are saved if no error escapes."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock(wait):
            before = self.read(STATE_FILE)
            state = self._parse(before)
            yield state
            if (after := dump_state(state)) != before:
                self.write(STATE_FILE, after)

    def peek(self, wait: float = LOCK_SECONDS) -> State:
        """A copy of the state. It creates nothing."""
        if not (self.path / STATE_FILE).exists():
            return new_state()
        with self._lock(wait):  # Windows cannot replace a file that is being read
            return self._parse(self.read(STATE_FILE))

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        """Replace a file durably. Call it inside a transaction, whose lock guards the temporary file."""
        temporary = self.path / "partial"
        with open(temporary, "wb", opener=_open_private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(self.path / name)
        with suppress(OSError):  # not every system can sync a folder
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _parse(self, data: bytes | None) -> State:
        return new_state() if data is None else load_state(data, self.path / STATE_FILE)

    @contextmanager
    def _lock(self, wait: float) -> Iterator[None]:
        # Each holder opens the file itself, so threads exclude each other too. Death releases the lock.
        with open(self.path / "lock", "wb", opener=_open_private) as file:
            deadline = time.monotonic() + wait
            while True:
                try:
                    _set_lock(file.fileno(), True)
                    break
                except (BlockingIOError, PermissionError):
                    if time.monotonic() >= deadline:
                        raise TimeoutError(f"another process keeps {self.path} locked") from None
                    time.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                _set_lock(file.fileno(), False)  # closing is not enough if a fork shares the descriptor


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
