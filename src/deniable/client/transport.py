"""One HTTP exchange, with a deadline that holds whatever the network does."""

from __future__ import annotations

import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import TypeVar
from urllib.parse import urlsplit

from .limits import MAX_RESPONSE_BYTES
from .retries import Response

# The same for every install: the default names the version of Python.
_HEADERS = {"User-Agent": "deniable", "Content-Type": "application/json"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_Result = TypeVar("_Result")


def exchange(url: str, body: bytes | None, deadline: float) -> Response:
    """POST the body, or GET if there is none. `deadline` is on the clock of `time.monotonic`."""
    return finish_by(deadline, lambda: _request(url, body, deadline)) or Response(0)


def finish_by(deadline: float, job: Callable[[], _Result]) -> _Result | None:
    """A socket's timeout covers neither a name lookup nor a reply that drips, so a thread does the job."""
    results: list[_Result] = []
    thread = threading.Thread(target=lambda: results.append(job()), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # some versions of Python start no threads in an atexit handler
        return job()
    thread.join(max(deadline - time.monotonic(), 0))
    return results[0] if results else None


def _request(url: str, body: bytes | None, deadline: float) -> Response:
    # No handler for redirects or cookies: a report goes to the app's address only, with nothing attached.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if urlsplit(url).scheme == "https":
        opener.add_handler(urllib.request.HTTPSHandler())
    if urlsplit(url).hostname not in _LOOPBACK:
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    try:
        request = urllib.request.Request(url, body, _HEADERS)
        with opener.open(request, timeout=max(deadline - time.monotonic(), 0.001)) as reply:
            data = bytearray()
            while chunk := reply.read1(65_536):
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES:
                    return Response(0, cause="its reply was too long")
                if time.monotonic() > deadline:
                    return Response(0)
            return Response(reply.status, bytes(data), reply.headers.get("Retry-After", ""))
    except (OSError, HTTPException, ValueError) as error:
        # Such as an untrusted certificate. It may quote the collector, so it is cut and made printable.
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return Response(0, cause=ascii(str(cause))[1:-1][:200])
