"""Noticing what changed behind the proxy's back."""

import time
from dataclasses import dataclass
from functools import partial

from threadgate_proxy import canonical
from threadgate_proxy.background import Background
from threadgate_proxy.index.index import Index
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.sync.mirror import Mirror
from threadgate_proxy.titles.state import StateCopier, title_for_state

# Writes become visible a little out of the order of their stamps.
OVERLAP_SECONDS = 3
SEEN_UP_TO = "seen_up_to"
POLLED_AT = "polled_at"


@dataclass
class Poller:
    index: Index
    search: Search
    mirror: Mirror
    copier: StateCopier
    background: Background

    def __post_init__(self) -> None:
        self._last_tops: list[tuple[str, str] | None] = []

    async def poll(self) -> None:
        """While nothing changes, this costs the Runtime one one-row request."""
        started = canonical.now()
        newest = await self.search.newest()
        top = (newest.thread_id, newest.updated_at) if newest else None
        # A stamp from the future would hide every change below it.
        is_ahead = newest is not None and canonical.earlier(newest.updated_at, 1) > started
        if is_ahead or self._last_tops != [top, top]:
            seen_up_to = min(newest.updated_at, started) if newest else started
            noted = await self.index.note(SEEN_UP_TO)
            if newest:
                since = min(noted or seen_up_to, seen_up_to)
                await self._read_changes(canonical.earlier(since, OVERLAP_SECONDS))
            if newest or not noted:
                await self.index.save_note(SEEN_UP_TO, seen_up_to)
        self._last_tops = [*self._last_tops[-1:], top]
        await self.index.save_note(POLLED_AT, str(time.time()))

    async def _read_changes(self, since: str) -> None:
        async for page in self.search.changed_since(since):
            for before, row in await self.mirror.compare(page):
                has_run = before is not None and before.last_message_id != row.last_message_id
                has_ended = before is not None and before.runtime_status != row.runtime_status
                if (has_run or has_ended) and title_for_state(row):
                    self.background.spawn("A title copy", partial(self.copier.copy, row.thread_id))
