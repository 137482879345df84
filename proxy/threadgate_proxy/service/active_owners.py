"""Following the threads of those who are listing or listening, at any size of the Runtime."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from threadgate_proxy.common.background import logged
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.runtime.budget import Kind, pace
from threadgate_proxy.runtime.search import BARE_FIELDS, Search
from threadgate_proxy.service.activity import Activity
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.text_indexing import TextIndexing
from threadgate_proxy.store import upkeep
from threadgate_proxy.store.index import Index

POLLS_BETWEEN_CHECKS = 15
# Owners are too many if a round of them, one by one, would take longer.
POLLS_FOR_A_ROUND = 25
CATCH_UP_SECONDS = 2
# For this long after a sleep, an owner's first list waits for their check.
WAKING_SECONDS = 10
_IN_ORDER = {"select": BARE_FIELDS, "sort_by": "created_at", "sort_order": "asc"}


@dataclass
class ActiveOwners:
    index: Index
    search: Search
    sync: Sync
    activity: Activity
    indexing: TextIndexing | None
    # Then their threads are asked for by id, and it is left to the poll to find new ones.
    are_many: bool = False
    # Those who have listed since their last check, in the order in which they did.
    _waiting: dict[Owner, None] = field(default_factory=dict)
    _checked_at: dict[Owner, float] = field(default_factory=dict)
    _checked_by_id_at: float = 0
    # Of the latest searches by owner. One slow answer must not decide.
    _paces: deque[float] = field(default_factory=lambda: deque([0.0] * 3, maxlen=3))

    def note(self, owner: Owner) -> bool:
        """Returns whether their list should wait for `catch_up`."""
        self._waiting[owner] = None
        woke_at = self.activity.woke_at
        return time.time() < woke_at + WAKING_SECONDS and self._checked_at.get(owner, 0) < woke_at

    async def catch_up(self, owner: Owner) -> None:
        with logged("Catching up with an owner"):
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await self._check(owner)

    async def check_due(self) -> None:
        for owner in self.index.listeners.owners:
            self._waiting[owner] = None
        long_ago = time.time() - POLLS_BETWEEN_CHECKS * self.activity.poll_seconds
        if self._checked_by_id_at > long_ago:
            return
        self.are_many = False
        self._checked_at = {owner: at for owner, at in self._checked_at.items() if at > long_ago}
        for owner in [owner for owner in self._waiting if owner not in self._checked_at]:
            with logged("Checking an active owner"):
                await self._check(owner)
            self._paces.append(pace(Kind.BY_OWNER))
            active = len(self._waiting.keys() | self._checked_at.keys())
            is_slow = active * min(self._paces) > POLLS_FOR_A_ROUND * self.activity.poll_seconds
            if is_slow and self.search.features.select:
                self.are_many = True
                await self._check_by_id(list(self._waiting))
                return

    async def _check_by_id(self, owners: list[Owner]) -> None:
        """Each is noted once done, so that after a failure the others come first."""
        started, ids, ends, done = time.time(), list[str](), dict[Owner, int](), 0
        for owner in owners:
            ids += await self._ids_to_check(owner)
            ends[owner] = len(ids)
        for owner, end in ends.items():
            while done < end:
                await self._check_ids(ids[done : done + MAX_PAGE])
                done += MAX_PAGE
            self._note_checked(owner, started)
        self._checked_by_id_at = started

    async def _check_ids(self, ids: list[str]) -> None:
        page = await self.search({"ids": ids, "select": BARE_FIELDS, "limit": len(ids)})
        await self.sync.compare_times(page)
        await self.sync.refresh_many(list(set(ids) - {thread.thread_id for thread in page}))

    async def _check(self, owner: Owner) -> None:
        started, offset = time.time(), 0
        unlisted = set(await self._ids_to_check(owner))
        own, size = {"metadata": self.sync.ownership.filter(owner)}, self.search.page_size
        while page := await self.search({**own, **_IN_ORDER, "limit": size, "offset": offset}):
            await self.sync.compare_times(page)
            unlisted -= {thread.thread_id for thread in page}
            if len(page) != size:
                break
            offset += size
        await self.sync.refresh_many(list(unlisted))
        self._note_checked(owner, started)

    async def _ids_to_check(self, owner: Owner) -> list[str]:
        if self.indexing:
            await self.indexing.favour(owner)
        return await upkeep.ids_of(self.index, owner)

    def _note_checked(self, owner: Owner, at: float) -> None:
        self._checked_at[owner] = at
        self._waiting.pop(owner, None)
