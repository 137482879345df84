"""What one user may take of one replica."""

import asyncio
import math
import time

from cachetools import FIFOCache

from threadgate_proxy.errors import Refusal
from threadgate_proxy.settings import PREFIX, Settings

TRACKED_USERS = 100_000
# How many bodies of the largest size one user may have in memory.
BODIES_AT_ONCE = 3
# Each may hold a whole frame in memory.
MAX_WEBSOCKETS = 32


class Rate:
    """A token bucket for each user. It holds a minute's worth, so bursts pass."""

    def __init__(self, per_minute: int, setting: str) -> None:
        self._per_minute = per_minute
        self._detail = f"Over the limit of {per_minute} a minute ({PREFIX}{setting})."
        self._buckets: FIFOCache[str, list[float]] = FIFOCache(TRACKED_USERS)

    def spend(self, user: str) -> None:
        now = time.monotonic()
        try:
            bucket = self._buckets[user]
        except KeyError:
            bucket = self._buckets[user] = [self._per_minute, now]
        left = min(self._per_minute, bucket[0] + (now - bucket[1]) * self._per_minute / 60)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            raise Refusal(429, self._detail, {"Retry-After": str(wait)})
        bucket[:] = left - 1, now


class Holding:
    """An amount that a user holds for a while and then gives back."""

    def __init__(self, limit: int, detail: str) -> None:
        self._limit = limit
        self._detail = detail
        self._held: dict[str, int] = {}

    def take(self, user: str, amount: int) -> None:
        held = self._held.get(user, 0) + amount
        if held > self._limit:
            raise Refusal(429, self._detail, {"Retry-After": "1"})
        self._held[user] = held

    def give_back(self, user: str, amount: int) -> None:
        if held := self._held.pop(user, 0) - amount:
            self._held[user] = held


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self.requests = Rate(settings.requests_per_minute, "REQUESTS_PER_MINUTE")
        self.regenerates = Rate(settings.regenerates_per_minute, "REGENERATES_PER_MINUTE")
        self.open_requests = Holding(
            settings.max_open_streams,
            f"Over the limit of {settings.max_open_streams} open streams and requests "
            f"({PREFIX}MAX_OPEN_STREAMS).",
        )
        self.websockets = Holding(MAX_WEBSOCKETS, f"Over the limit of {MAX_WEBSOCKETS} WebSockets.")
        self.upload_turn = asyncio.Lock()
        self.body_bytes = Holding(
            BODIES_AT_ONCE * settings.max_body_bytes,
            f"Uploads under way are over {BODIES_AT_ONCE} times {PREFIX}MAX_BODY_BYTES.",
        )
