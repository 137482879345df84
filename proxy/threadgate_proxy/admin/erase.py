"""Removing all that the Runtime and the index hold of one owner."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched

from threadgate_proxy.admin.terminal import counted, progress
from threadgate_proxy.admin.walking import Walk, for_each
from threadgate_proxy.model.errors import Forbidden, NotFound, SetupError
from threadgate_proxy.model.namespaces import root_of
from threadgate_proxy.model.owner import Owner, is_allowed
from threadgate_proxy.runtime import catalog
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.service import streams
from threadgate_proxy.service.deletion import Deletion
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import texts, upkeep
from threadgate_proxy.store.index import Index

MAX_ROUNDS = 4


@dataclass
class Belongings:
    """Only names are held, never content."""

    threads: set[str] = field(default_factory=set)
    crons: set[str] = field(default_factory=set)
    items: set[tuple[tuple[str, ...], str]] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.threads or self.crons or self.items)

    def __str__(self) -> str:
        threads, crons = counted(len(self.threads)), counted(len(self.crons), "cron")
        return f"{threads}, {crons} and {counted(len(self.items), 'store item')}"


@dataclass
class Erasure:
    index: Index
    runtime: Runtime
    walk: Walk
    sync: Sync
    deletion: Deletion
    store_template: str
    owner: Owner
    erased: Belongings = field(default_factory=Belongings)
    # What could not be looked into.
    gaps: set[str] = field(default_factory=set)

    async def survey(self) -> Belongings:
        found = Belongings(
            {t.thread_id async for page in self.walk.pages(self.owner) for t in page}
        )
        if await catalog.has_crons(self.runtime):
            async for cron in catalog.scan(self.runtime, catalog.CRONS, {}):
                owner = self.walk.ownership.of(cron.get("metadata"))
                # A cron from before the proxy has no owner, and goes with its thread.
                if is_allowed(self.owner, owner) or (
                    not owner and cron.get("thread_id") in found.threads
                ):
                    found.crons.add(cron["cron_id"])
        else:
            self.gaps.add("The Runtime offers no crons.")
        try:
            found.items = await catalog.items_under(
                self.runtime, root_of(self.store_template, self.owner)
            )
        except Forbidden as closed:
            self.gaps.add(f"The store was left alone. {closed.detail}")
        return found

    async def run(self) -> None:
        """A cron or a run may write while it is being stopped, so it looks until it finds none."""
        for round_ in itertools.count():
            found = await self.survey()
            found.threads.update(await upkeep.ids_of(self.index, self.owner))
            if not found:
                break
            if round_ == MAX_ROUNDS:
                raise SetupError(
                    f"After {MAX_ROUNDS} rounds there were still {found} to erase. Something keeps "
                    "making them: end the user's sign-in, then run this again."
                )
            await for_each(found.crons, lambda id_: catalog.delete_cron(self.runtime, id_))
            await self._delete_threads(found.threads)
            await for_each(found.items, lambda item: catalog.delete_item(self.runtime, *item))
            self.erased.crons |= found.crons
            self.erased.items |= found.items
        if self.erased.threads:  # serving proxies cut streams once they see the deletions
            await asyncio.sleep(4 * streams.CHECK_SECONDS)
        await texts.erase(self.index, self.owner)
        await upkeep.forget_owner(self.index, self.owner)

    async def _delete_threads(self, thread_ids: set[str]) -> None:
        async def delete(thread_id: str) -> None:
            with suppress(NotFound):  # the next round looks for it again
                await self.deletion.delete(thread_id)
                self.erased.threads.add(thread_id)

        with progress("Erasing", len(thread_ids)) as bar:
            for batch in batched(thread_ids, self.sync.reader.batch_size):
                # The Runtime has the last word on whose each one is.
                threads = await self.sync.refresh_many(batch)
                await for_each(
                    [id_ for id_, t in threads.items() if is_allowed(self.owner, t.owner)], delete
                )
                bar.update(len(batch))
