"""The calls that differ between Linux, macOS and Windows: locking a file, and replacing one durably."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.002
# Windows cannot replace a file that is open, and a virus scanner opens each new one for a moment.
_REPLACE_SECONDS = 0.1 if sys.platform == "win32" else 0

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, locked: bool) -> None:
        # One byte from the file's position, which stays at 0. The region may lie past the file's end.
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(descriptor: int, locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def hold_lock(path: Path, wait: float) -> Iterator[None]:
    """Each holder opens the file itself, so threads exclude each other too. Death releases the lock."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        try:
            _keep_trying(lambda: _set_lock(descriptor, True), wait)
        except (BlockingIOError, PermissionError):
            raise TimeoutError(f"another process keeps {path.parent} locked") from None
        try:
            yield
        finally:
            _set_lock(descriptor, False)  # closing is not enough if a fork shares the descriptor
    finally:
        os.close(descriptor)


def replace_durably(path: Path, data: bytes, temporary: Path) -> None:
    try:
        with open(temporary, "wb", opener=open_private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _keep_trying(lambda: temporary.replace(path), _REPLACE_SECONDS)
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Windows cannot open a folder, and not every file system can sync one
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _keep_trying(action: Callable[[], object], seconds: float) -> None:
    """A file that someone else holds raises `BlockingIOError`, or on Windows `PermissionError`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            action()
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            return
