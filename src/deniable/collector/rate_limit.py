"""A token bucket for each address. The addresses stay in this process's memory, for a minute or so."""

import asyncio
import ipaddress
import math
import time
from collections import OrderedDict
from collections.abc import Callable

from deniable.collector.errors import RateLimited, TooLarge
from deniable.collector.limits import MAX_TRACKED_ADDRESSES

_MINUTE = 60


class RateLimiter:
    """An address may spend a minute's allowance at once. 0 means no limit. Call it from the event loop."""

    def __init__(self, per_minute: int, seconds: Callable[[], float] = time.monotonic) -> None:
        self._per_minute = per_minute
        self._seconds = seconds
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()  # what is left, and since when

    def spend(self, address: str, cost: int = 1, paid: int = 0) -> None:
        """`paid` is the part of the cost that an earlier call covered."""
        if not self._per_minute or cost <= paid:
            return
        if cost > self._per_minute:
            raise TooLarge(f"an upload may hold at most {self._per_minute:,} reports, the limit for a minute")
        now = self._seconds()
        key = _network_of(address)
        rate = self._per_minute / _MINUTE
        left, since = self._buckets.get(key, (self._per_minute, now))
        left = min(self._per_minute, left + (now - since) * rate) - (cost - paid)
        if left < 0:
            message = (
                f"one address may send {self._per_minute:,} reports or requests a minute; try again later"
            )
            raise RateLimited(message, math.ceil((paid - left) / rate))
        self._buckets[key] = left, now
        self._buckets.move_to_end(key)
        if len(self._buckets) > MAX_TRACKED_ADDRESSES:
            self._buckets.popitem(last=False)

    def forget_idle(self) -> None:
        """A bucket that has refilled says nothing but that the address was here."""
        refilled = self._seconds() - _MINUTE
        while self._buckets and next(iter(self._buckets.values()))[1] <= refilled:
            self._buckets.popitem(last=False)

    async def forget_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_MINUTE / 2)
            self.forget_idle()


def _network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return "unknown"
    return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
