"""Telling a stalled Runtime from a slow request, which may rightly take any time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from threadgate_proxy.logs import log

T = TypeVar("T")

CHECK_SECONDS = 0.25
SLOW_SECONDS = 1


class Pulse:
    def __init__(self, probe: Callable[[], Awaitable[None]], stall_seconds: float) -> None:
        self.is_stalled = False
        self._probe = probe
        self._stall_seconds = stall_seconds
        self._waiting_since: dict[asyncio.Timeout, float] = {}
        self._answers = 0

    async def wait(self, answer: Awaitable[T]) -> T:
        """Times out if the Runtime is found stalled meanwhile."""
        async with asyncio.timeout(None) as timeout:
            self._waiting_since[timeout] = time.monotonic()
            try:
                result = await answer
            finally:
                del self._waiting_since[timeout]
        self._answers += 1
        return result

    async def check(self) -> None:
        """Costs the Runtime nothing while its answers are prompt."""
        now = time.monotonic()
        oldest = next(iter(self._waiting_since.values()), now)
        if not self.is_stalled and now - oldest < SLOW_SECONDS:
            return
        answers, is_stalled = self._answers, False
        try:
            await asyncio.wait_for(self._probe(), self._stall_seconds)
        except TimeoutError:
            is_stalled = answers == self._answers
        if is_stalled and not self.is_stalled:
            log.warning("The Runtime has stalled. Nothing is sent to it until it answers again.")
            for timeout in self._waiting_since:
                timeout.reschedule(0)
        self.is_stalled = is_stalled
        if not is_stalled:
            await asyncio.sleep(SLOW_SECONDS)
