"""Telling a stalled Runtime from a slow request, which may rightly take any time."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from threadgate_proxy.common.logs import log

CHECK_SECONDS = 0.25
SLOW_SECONDS = 1
# With no answer to a probe for so long, it is the Runtime that is slow and not one request.
PAUSE_SECONDS = 0.5


class StallDetector:
    def __init__(self, probe: Callable[[], Awaitable[None]], stall_seconds: float) -> None:
        self.is_stalled = False
        self._probe = probe
        self._stall_seconds = stall_seconds
        self._waiting_since: dict[asyncio.Timeout, float] = {}
        self._answers = 0
        self._paused_at = 0.0

    def has_paused(self, since: float) -> bool:
        return self._paused_at > since

    async def wait[T](self, answer: Awaitable[T]) -> T:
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
        pausing = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._note_pause)
        try:
            await asyncio.wait_for(self._probe(), self._stall_seconds)
        except TimeoutError:
            is_stalled = answers == self._answers
        finally:
            pausing.cancel()
        if is_stalled and not self.is_stalled:
            log.warning("The Runtime has stalled. Nothing is sent to it until it answers again.")
            for timeout in self._waiting_since:
                timeout.reschedule(0)
        self.is_stalled = is_stalled
        if not is_stalled:
            await asyncio.sleep(SLOW_SECONDS)

    def _note_pause(self) -> None:
        self._paused_at = time.monotonic()
