"""Comparing every thread with the index: the first import, and what polling cannot see."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import msgspec

from threadgate_proxy.common.logs import log
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import upkeep
from threadgate_proxy.store.database import Notes
from threadgate_proxy.store.index import Index

# A gateway may have pointed at an empty Runtime, so what was found absent is looked for again.
SECOND_LOOK_SECONDS = (4, 20)

Look = Callable[[], Awaitable[int]]


@dataclass
class Sweeper:
    index: Index
    search: Search
    sync: Sync
    every_seconds: float

    def __post_init__(self) -> None:
        self._started_at = time.time()
        self._second_looks: list[tuple[float, Look]] = []
        start = canonical.ago(upkeep.OWNERLESS_KEPT_SECONDS)
        self._missing_checked_up_to = dict.fromkeys(SECOND_LOOK_SECONDS, start)

    async def fetch_ahead(self, owner: Owner) -> None:
        """While the first import is under way, an owner's own threads are fetched ahead of it."""
        if not await self.index.note(Notes.SWEPT_AT):
            fetch = partial(self._fetch, {"metadata": self.sync.ownership.filter(owner)})
            await fetch()
            self._look_again_with(fetch)

    async def sweep_if_due(self) -> None:
        """Due after a start too, for what happened meanwhile. Carries on where it was stopped."""
        swept_at = await self.index.note(Notes.SWEPT_AT)
        if swept_at and float(swept_at) > max(self._started_at, time.time() - self.every_seconds):
            return
        progress = await self.index.note(Notes.SWEEP_PROGRESS)
        await self.sweep(*(msgspec.json.decode(progress) if progress else ()))

    async def sweep(
        self,
        offset: int = 0,
        after: str = "",
        *,
        force: bool = False,
        advance: Callable[[int], object] = lambda count: None,
    ) -> None:
        """With `force`, even threads whose `updated_at` is unchanged are read."""
        self.search.ask_again_for_select()
        await self.search.newest()
        last_page = next_page = (offset, after)
        async for page, next_offset in self.search.walk(offset=offset, after=after):
            await self.sync.compare(page, force=force)
            up_to = max(thread.created_at for thread in page)
            await self._check_unlisted(after, up_to, {thread.thread_id for thread in page})
            after = up_to
            last_page, next_page = next_page, (next_offset, after)
            if not force:
                await self.index.save_note(
                    Notes.SWEEP_PROGRESS, msgspec.json.encode(next_page).decode()
                )
            advance(len(page))
        await self._check_unlisted(after, None, set())
        self._look_again_with(partial(self._fetch, None, *last_page))
        await upkeep.forget_what_is_old(self.index)
        await self.index.save_note(Notes.SWEEP_PROGRESS, "")
        await self.index.save_note(Notes.SWEPT_AT, str(time.time()))

    def look_for_unseen(self) -> None:
        self._second_looks.append((0, self._fetch))

    async def look_again(self) -> None:
        """Every replica does this for its own walks."""
        for due_at, look in list(self._second_looks):
            if due_at < time.monotonic():
                if found := await look():
                    log.warning("The Runtime now shows %d threads that it did not before.", found)
                self._second_looks.remove((due_at, look))

    async def look_for_missing(self) -> None:
        for seconds, after in self._missing_checked_up_to.items():
            up_to = canonical.ago(seconds)
            await self.sync.refresh_many(await upkeep.went_missing(self.index, after, up_to))
            self._missing_checked_up_to[seconds] = up_to

    def _look_again_with(self, look: Look) -> None:
        self._second_looks += [(time.monotonic() + wait, look) for wait in SECOND_LOOK_SECONDS]

    async def _fetch(self, filters: Json | None = None, offset: int = 0, after: str = "") -> int:
        """Returns how many of the threads were old, and yet new to the index."""
        found, old = 0, canonical.ago(min(SECOND_LOOK_SECONDS))
        async for page, _ in self.search.walk(filters, offset=offset, after=after):
            found += sum(f.is_new and f.updated_at < old for f in await self.sync.compare(page))
        return found

    async def _check_unlisted(self, after: str, up_to: str | None, listed: set[str]) -> None:
        """Missing from a page proves nothing, so each such thread is asked for by its id."""
        async for ids in upkeep.created_between(self.index, after, up_to):
            await self.sync.refresh_many([id_ for id_ in ids if id_ not in listed])
