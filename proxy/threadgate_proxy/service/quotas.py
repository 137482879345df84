"""What one user may take of one replica."""

import math
import time

from cachetools import FIFOCache

from threadgate_proxy.model.errors import TooMany
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.owner import Owner

TRACKED_USERS = 100_000
# How many bodies of the largest size one user may have in memory.
BODIES_AT_ONCE = 3
# Each may hold a whole frame in memory.
MAX_WEBSOCKETS = 32


class Rate:
    """A token bucket for each user. It holds a minute's worth, so bursts pass.

    With 20,000 users, `limits` costs half of the list rate.
    """

    def __init__(self, per_minute: int, setting: str) -> None:
        self._per_minute = per_minute
        self._detail = f"Over the limit of {per_minute} a minute (THREADGATE_{setting})."
        self._buckets: FIFOCache[Owner, list[float]] = FIFOCache(TRACKED_USERS)

    def spend(self, owner: Owner) -> None:
        now = time.monotonic()
        try:
            bucket = self._buckets[owner]
        except KeyError:
            bucket = self._buckets[owner] = [self._per_minute, now]
        left = min(self._per_minute, bucket[0] + (now - bucket[1]) * self._per_minute / 60)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            raise TooMany(self._detail, wait)
        bucket[:] = left - 1, now


class Holding:
    """An amount that a user holds for a while and then gives back."""

    def __init__(self, limit: int, detail: str) -> None:
        self._limit = limit
        self._detail = detail
        self._held: dict[Owner, int] = {}

    def take(self, owner: Owner, amount: int) -> int:
        held = self._held.get(owner, 0) + amount
        if held > self._limit:
            raise TooMany(self._detail)
        self._held[owner] = held
        return held

    def give_back(self, owner: Owner, amount: int) -> None:
        if held := self._held.pop(owner, 0) - amount:
            self._held[owner] = held


class Quotas:
    def __init__(self, per_minute: int, open_requests: int, max_body_bytes: int) -> None:
        self.requests = Rate(per_minute, "REQUESTS_PER_MINUTE")
        self.open_requests = Holding(
            open_requests,
            f"Over the limit of {open_requests} open streams and requests "
            "(THREADGATE_MAX_OPEN_STREAMS).",
        )
        self.websockets = Holding(MAX_WEBSOCKETS, f"Over the limit of {MAX_WEBSOCKETS} WebSockets.")
        memory = BODIES_AT_ONCE * max(max_body_bytes, 100 * MEGABYTE)
        self.memory = Holding(memory, f"Your open requests are over the limit of {memory} bytes.")
