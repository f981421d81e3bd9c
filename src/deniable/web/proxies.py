"""A sender's address and scheme, as a proxy forwards them. uvicorn's reader would cache addresses."""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError

Network = IPv4Network | IPv6Network
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([^:]*):\d+")


def parse_proxies(given: Sequence[str]) -> list[Network]:
    """Addresses, networks and host names, alone or in lists. A name is looked up once, now."""
    return [network for name in " ".join(given).replace(",", " ").split() for network in _resolve(name)]


def _resolve(name: str) -> set[Network]:
    with suppress(ValueError):
        return {ip_network(name, strict=False)}
    if re.fullmatch(r"[\w.-]*[A-Za-z][\w.-]*", name):  # the resolver would take 10.1 for an address
        with suppress(OSError, ValueError):
            return {ip_network(found[4][0]) for found in socket.getaddrinfo(name, None)}
    raise InputError(
        f"{argument('proxy', name)} is not an address, a network such as 10.0.0.0/8, or a known host's name"
    )


class BehindProxies:
    def __init__(self, app: ASGIApp, proxies: Sequence[Network]) -> None:
        self._app = app
        self._proxies = proxies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("client") and self._is_proxy(scope["client"][0]):
            headers = Headers(scope=scope)
            if (scheme := headers.get("x-forwarded-proto")) in ("http", "https"):
                scope["scheme"] = scheme
            # Each proxy appends its own client, so whatever comes before the last stranger may be made up.
            for hop in reversed(",".join(headers.getlist("x-forwarded-for")).replace(",", " ").split()):
                address = (found[1] or found[2] or "") if (found := _WITH_PORT.fullmatch(hop)) else hop
                scope["client"] = address, 0
                if not self._is_proxy(address):
                    break
        await self._app(scope, receive, send)

    def _is_proxy(self, text: str) -> bool:
        try:
            address = ip_address(text)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._proxies)
