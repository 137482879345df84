"""Whether anyone is using the deployment. Without users or work, the Runtime is left to sleep."""

import time
from dataclasses import dataclass, field

from threadgate_proxy.store import upkeep
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.index import Index

# A poll that is this many intervals late no longer shows a change of owner in time.
LATE_POLLS = 1.5


@dataclass
class Activity:
    index: Index
    idle_seconds: float
    poll_seconds: float
    is_awake: bool = True
    woke_at: float = 0
    # Set by each user's request, and by a stream of events for as long as it is open.
    is_used: bool = True
    _polled_at: float = field(default_factory=time.time)

    @property
    def poll_lag(self) -> float:
        return time.time() - self._polled_at

    @property
    def is_poll_late(self) -> bool:
        return self.poll_lag > LATE_POLLS * self.poll_seconds + 1

    def touch(self) -> None:
        self.is_used = True
        if not self.is_awake:
            self.is_awake, self.woke_at = True, time.time()

    async def share(self) -> None:
        """Replicas tell each other through the index."""
        now, is_used, self.is_used = time.time(), self.is_used, False
        active_at = float(await self.index.note(Notes.ACTIVE_AT) or 0)
        if is_used or await upkeep.has_open_work(self.index):
            await self.index.save_note(Notes.ACTIVE_AT, str(active_at := now))
        was_awake = self.is_awake
        self.is_awake = self.is_used or now - active_at < self.idle_seconds
        if self.is_awake and not was_awake:
            self.woke_at = now
        self._polled_at = float(await self.index.note(Notes.POLLED_AT) or self._polled_at)
