"""Comparing every thread with the index: the first import, and what polling cannot see."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

import msgspec

from threadgate_proxy import canonical
from threadgate_proxy.index import revisions
from threadgate_proxy.index.index import Index
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync.mirror import Mirror

SWEPT_AT = "swept_at"
PROGRESS = "sweep_progress"
# Longer than any read can be under way.
OWNERLESS_ROW_SECONDS = 600
INDEX_PAGE = 1000


@dataclass
class Sweeper:
    index: Index
    search: Search
    mirror: Mirror
    settings: Settings

    def __post_init__(self) -> None:
        self._started_at = time.time()
        self._owner_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def complete_owner(self, owner: str) -> None:
        """While the first import is under way, an owner's own threads are fetched ahead of it."""
        async with self._owner_turns.setdefault(owner, asyncio.Lock()):
            if await revisions.standing(self.index.database, owner):
                return
            if not await self.index.note(SWEPT_AT):
                await self.fetch_owner(owner)
            await revisions.mark_complete(self.index, owner)

    async def fetch_owner(self, owner: str) -> None:
        async for page, _ in self.search.walk({"metadata": {self.settings.owner_key: owner}}):
            await self.mirror.compare(page)

    async def sweep_if_due(self) -> None:
        """Due after a start too, for what happened meanwhile. Carries on where it was stopped."""
        swept_at = await self.index.note(SWEPT_AT)
        due_before = max(self._started_at, time.time() - self.settings.sweep_seconds)
        if swept_at and float(swept_at) > due_before:
            return
        progress = await self.index.note(PROGRESS)
        offset, after = msgspec.json.decode(progress) if progress else (0, "")
        await self.sweep(offset=offset, after=after)

    async def sweep(
        self,
        *,
        offset: int = 0,
        after: str = "",
        force: bool = False,
        advance: Callable[[int], object] = lambda count: None,
    ) -> None:
        """With `force`, even threads whose stamp is unchanged are read."""
        self.search.ask_again_for_select()
        await self.search.newest()
        async for page, next_offset in self.search.walk(offset=offset, after=after):
            await self.mirror.compare(page, force=force)
            up_to = max(thread.created_at for thread in page)
            await self._check_unlisted(after, up_to, {thread.thread_id for thread in page})
            after = up_to
            if not force:
                await self.index.save_note(
                    PROGRESS, msgspec.json.encode([next_offset, after]).decode()
                )
            advance(len(page))
        await self._check_unlisted(after, "9999-12-31", set())
        await self._tidy()
        await self.index.save_note(PROGRESS, "")
        await self.index.save_note(SWEPT_AT, str(time.time()))

    async def _check_unlisted(self, after: str, up_to: str, listed: set[str]) -> None:
        """Missing from a page proves nothing, so each such thread is asked for by its id."""
        query = f"""
            SELECT created_at, thread_id FROM threads
            WHERE (created_at, thread_id) > ($1, $2) AND created_at <= $3 AND owner != ''
            ORDER BY created_at, thread_id LIMIT {INDEX_PAGE}
        """
        place = (after, "g")  # past every id of that time
        while records := await self.index.database.fetch(query, *place, up_to):
            await self.mirror.refresh_many([id_ for _, id_ in records if id_ not in listed])
            place = (records[-1][0], records[-1][1])

    async def _tidy(self) -> None:
        cutoff = canonical.earlier(canonical.now(), OWNERLESS_ROW_SECONDS)
        query = "DELETE FROM threads WHERE owner = '' AND temporary = 0 AND order_at < $1"
        await self.index.write(query, cutoff)
        await revisions.forget_old_deletions(self.index)
