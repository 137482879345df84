"""Noticing what changed behind the proxy's back."""

from dataclasses import dataclass, field
from functools import partial

from threadgate_proxy.common.background import Background
from threadgate_proxy.model import canonical
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.runtime.budget import Kind, pace
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.runtime.threads import RuntimeThread
from threadgate_proxy.service.sweep import Sweeper
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.index import Index

# Writes become visible a little out of the order of their times.
OVERLAP_SECONDS = 3
# If a search takes so long to pay for, one large page is cheaper than a look at one row and more.
SLOW_PACE_SECONDS = 10
LEAST_LARGE_PAGE = 50


@dataclass
class Poller:
    index: Index
    search: Search
    sync: Sync
    sweeper: Sweeper
    title_copies: TitleCopies
    background: Background
    _last_newest: list[tuple[str, str] | None] = field(default_factory=list)
    _limit: int = 1

    async def poll(self) -> None:
        """While nothing changes, this costs the Runtime one request."""
        started = canonical.now()
        page = await self.search.latest(self._limit)
        newest, changed = page[0] if page else None, 0
        version = (newest.thread_id, newest.updated_at) if newest else None
        if newest and self._last_newest[-1:] == [None]:
            self.sweeper.look_for_unseen()  # what seemed empty may not have been this Runtime
        # A time from the future would hide every change below it.
        now = canonical.now()
        is_ahead = newest is not None and canonical.ago(1, newest.updated_at) > now
        if is_ahead or self._last_newest != [version, version]:
            up_to = min(newest.updated_at, now) if newest and not is_ahead else started
            noted = await self.index.note(Notes.POLLED_UP_TO)
            if newest:
                since = canonical.ago(OVERLAP_SECONDS, min(noted or up_to, up_to))
                changed = await self._read_changes(since, page)
            if newest or not noted:
                await self.index.save_note(Notes.POLLED_UP_TO, up_to)
        self._last_newest = [*self._last_newest[-1:], version]
        self._limit = self._next_limit(changed)
        await self.index.save_note(Notes.POLLED_AT, str(canonical.to_seconds(started)))

    async def find_start(self) -> None:
        """Before a sweep: only once polling has a starting point can nothing fall between them."""
        if not await self.index.note(Notes.POLLED_UP_TO):
            await self.poll()

    def _next_limit(self, changed: int) -> int:
        """It shrinks to what is needed, in case the page's own size made the search slow."""
        if pace(Kind.SCAN) <= SLOW_PACE_SECONDS or not self.search.has_light_rows:
            return 1
        if self._limit == 1:
            return MAX_PAGE
        return min(max(self._limit * 3 // 4, LEAST_LARGE_PAGE, 2 * changed), MAX_PAGE)

    async def _read_changes(self, since: str, first: list[RuntimeThread]) -> int:
        count = 0
        async for page in self.search.changed_since(since, first, self._limit):
            count += len(page)
            for finding in await self.sync.compare(await self.sync.unexplained(page)):
                if finding.needs_title_copy:
                    copy = partial(self.title_copies.copy, finding.thread_id)
                    self.background.spawn("A title copy", copy)
        return count
