"""Moving all of an owner's threads and crons to another, as when a guest signs in."""

import itertools
from dataclasses import dataclass

from msgspec import Struct

from threadgate_proxy.model.errors import Invalid, Unavailable
from threadgate_proxy.model.merge import unstored_facts
from threadgate_proxy.model.owner import Owner, Ownership, is_allowed
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.cron_transfers import CronTransfers
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import jobs, revisions, upkeep
from threadgate_proxy.store.index import Index

MAX_ROUNDS = 4


class Moved(Struct):
    threads: int = 0
    crons: int = 0


@dataclass
class Transfers:
    """Each thread moves in one write, so a transfer that is cut can be run again."""

    index: Index
    runtime: Runtime
    search: Search
    sync: Sync
    crons: CronTransfers
    ownership: Ownership

    async def transfer(self, old: Owner, new: Owner) -> Moved:
        if old == new:
            raise Invalid("A transfer needs two different owners.")
        moved = Moved(crons=await self.crons.move(old, new))
        own = {"metadata": self.ownership.filter(old)}
        for round_ in itertools.count():  # the old owner may be making threads meanwhile
            async for page, _ in self.search.walk(own):
                await self.sync.compare(page)
            if not (thread_ids := await upkeep.ids_of(self.index, old)):
                break
            if round_ == MAX_ROUNDS:
                raise Unavailable("The old owner still has threads: run the transfer again.")
            for thread_id in thread_ids:
                moved.threads += await self._move_thread(thread_id, old, new)
        await revisions.end_streams(self.index, old)
        return moved

    async def _move_thread(self, thread_id: str, old: Owner, new: Owner) -> bool:
        thread = await self.sync.refresh(thread_id)
        if not is_allowed(old, thread.owner):
            return False
        metadata = unstored_facts(thread) | self.ownership.passed_on(thread.metadata, old, new)
        await threads.patch(self.runtime, thread_id, metadata)
        is_moved = is_allowed(new, (await self.sync.refresh(thread_id)).owner)
        if is_moved and thread.job:
            async with self.index.editing(thread_id) as edit:
                await jobs.enqueue(edit, thread_id)
        return is_moved
