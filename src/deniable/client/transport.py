"""One HTTP exchange, with a deadline that holds whatever the network does."""

from __future__ import annotations

import threading
import time
import urllib.request
from http.client import HTTPException
from urllib.parse import urlsplit

from .limits import MAX_RESPONSE_BYTES
from .retries import NO_RESPONSE, Response

# The same for every install: the default names the version of Python.
_HEADERS = {"User-Agent": "deniable", "Content-Type": "application/json"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def exchange(url: str, body: bytes | None, deadline: float) -> Response:
    """POST the body, or GET if there is none. `deadline` is on the clock of `time.monotonic`.

    A socket's timeout covers neither a name lookup nor a reply that drips, so a thread does the waiting.
    """
    responses: list[Response] = []
    thread = threading.Thread(target=lambda: responses.append(_request(url, body, deadline)), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # some versions of Python start no threads in an atexit handler
        return _request(url, body, deadline)
    thread.join(max(deadline - time.monotonic(), 0))
    return responses[0] if responses else NO_RESPONSE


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
                if len(data) > MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                    return NO_RESPONSE
            return Response(reply.status, bytes(data), reply.headers.get("Retry-After", ""))
    except (OSError, HTTPException, ValueError):
        return NO_RESPONSE
