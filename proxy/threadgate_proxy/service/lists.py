"""An owner's list of previews, and what changed in it."""

import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cachetools import FIFOCache
from msgspec import json

from threadgate_proxy.common.background import Locks, logged, wait_for_event
from threadgate_proxy.common.pacing import in_steps
from threadgate_proxy.model.errors import NotFound, Unavailable
from threadgate_proxy.model.limits import MAX_PREVIEWS
from threadgate_proxy.model.owner import Caller, Owner
from threadgate_proxy.model.previews import Preview
from threadgate_proxy.model.revision import Revision, RevisionTooOld
from threadgate_proxy.model.search import ThreadSearch
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.service.active_owners import ActiveOwners
from threadgate_proxy.service.runs import RECORDING_SECONDS
from threadgate_proxy.service.sweep import Sweeper
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.views import Views
from threadgate_proxy.store import lists, revisions, upkeep
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.lists import Entry
from threadgate_proxy.store.revisions import Change

RECHECK_SECONDS = 0.02
HEARTBEAT_SECONDS = 15
REMEMBERED_COUNTS = 20_000


@dataclass
class Lists:
    index: Index
    sync: Sync
    sweeper: Sweeper
    views: Views
    active_owners: ActiveOwners
    # An owner's queries run one at a time, so that they leave the database to others.
    locks: Locks = field(default_factory=Locks)
    is_closing: bool = False
    _unread_counts: FIFOCache[Owner, tuple[object, int]] = field(
        default_factory=lambda: FIFOCache(REMEMBERED_COUNTS)
    )

    async def revision(self, owner: Owner) -> Revision:
        """Once the index has all the owner's threads and every finished turn."""
        if self.active_owners.note(owner):
            await self.active_owners.catch_up(owner)
        deadline = time.time() + RECORDING_SECONDS
        while True:
            revision = await revisions.current(self.index, owner)
            if revision is None:
                await self._complete(owner)
            elif not revision.wait_until or time.time() >= min(deadline, revision.wait_until):
                return revision
            else:
                with self.index.listeners.of(owner) as changed:
                    await wait_for_event(changed, RECHECK_SECONDS)

    async def once_recorded(self, thread: Thread) -> Thread:
        """With a turn that has just ended."""
        if not thread.open_turn_at:
            return thread
        await self.revision(thread.owner)
        now = await self.index.thread(thread.thread_id)
        if now is None or now.owner != thread.owner:
            raise NotFound
        return now

    async def previews(self, caller: Caller, limit: int, **filters: Any) -> Sequence[Entry]:
        async with self.locks.of(caller.owner):
            candidates = partial(lists.previews, self.index, caller.owner, **filters)
            return await self.views.first(caller, limit, candidates)

    async def count_unread(self, caller: Caller, revision: Revision) -> int:
        if self.views.applies_to(caller):
            return len(await self.previews(caller, lists.ALL, unread=True))
        counted_at, count = self._unread_counts.get(caller.owner, (None, 0))
        if counted_at != revision[:2]:
            count = await lists.count_unread(self.index, caller.owner)
            self._unread_counts[caller.owner] = revision[:2], count
        return count

    async def folders(self, caller: Caller) -> Counter[str]:
        """With the number of threads in each that are not archived."""
        await self.revision(caller.owner)
        async with self.locks.of(caller.owner):
            found = await lists.folders(
                self.index, caller.owner, one_by_one=self.views.applies_to(caller)
            )
            counts = Counter[str]()
            async for entry in in_steps(await self.views.visible(caller, found)):
                counts[json.decode(entry.encoded, type=Preview).folder or ""] += entry.size
        return counts

    async def changes(
        self, caller: Caller, since: str, now: Revision, limit: int
    ) -> tuple[list[Change], int]:
        """Also gives the number of the revision that they reach."""
        after = await revisions.number_of(self.index, since, now)
        found = await revisions.changes(self.index, caller.owner, after, now.number, limit + 1)
        up_to = now.number
        if len(found) > limit:
            found, up_to = found[:limit], found[limit - 1].number
        found = [change for change in found if change.thread_id]
        return await self.views.changes(caller, found, after, now.number), up_to

    async def follow(self, caller: Caller, since: str) -> AsyncGenerator[list[Change]]:
        """Changes as they come, and none now and then. It ends with the token."""
        if self.views.applies_to(caller):
            # Once a thread is deleted, it is too late to ask whether this token may hear of it.
            await self.views.visible(
                caller, await lists.search(self.index, caller.owner, ThreadSearch())
            )
        quiet_until, opened_at, expires_at = 0.0, 0, caller.identity.expires_at
        with self.index.listeners.of(caller.owner) as changed:
            while not quiet_until or (time.time() < expires_at and not self.is_closing):
                changed.clear()
                if not (now := await revisions.current(self.index, caller.owner)):
                    raise RevisionTooOld
                found, up_to = await self.changes(caller, since, now, MAX_PREVIEWS)
                since, opened_at = now.text(up_to), opened_at or now.number or 1
                if found or time.time() >= quiet_until:
                    yield found
                    quiet_until = time.time() + HEARTBEAT_SECONDS
                if opened_at < await revisions.signed_out_at(self.index, caller.owner) <= up_to:
                    return
                seconds = min(quiet_until, expires_at) - time.time() if up_to == now.number else 0
                await wait_for_event(changed, seconds)

    async def check_ready(self) -> None:
        """The Runtime is left out: lists are served without it."""
        if self.is_closing:
            raise Unavailable("The proxy is shutting down.")
        await self.index.note(Notes.SETTINGS)

    def close(self) -> None:
        self.is_closing = True
        self.index.listeners.wake(None)

    async def _complete(self, owner: Owner) -> None:
        async with self.locks.of(owner):
            if not await revisions.is_complete(self.index, owner):
                await self.sweeper.fetch_ahead(owner)
                await revisions.mark_complete(self.index, owner)
            doubtful = await upkeep.encode_again(self.index, owner)
        with logged("Reading paused threads again"):
            await self.sync.refresh_many(doubtful)
