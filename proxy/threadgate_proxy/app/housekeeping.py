"""The work that a serving process does besides answering requests."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from threadgate_proxy.app.wiring import Parts
from threadgate_proxy.common.background import logged
from threadgate_proxy.common.logs import log
from threadgate_proxy.runtime import stalls
from threadgate_proxy.runtime.budget import SAVINGS_SECONDS, Budget
from threadgate_proxy.service import replica, streams, text_indexing
from threadgate_proxy.store import revisions, texts
from threadgate_proxy.store.database import Notes

RETRY_SECONDS = 1
# Of RUNTIME_SHARE_PERCENT. Each has its own, so that a slow scan of everyone starves no other.
POLL_PART, OWNERS_PART, SWEEP_PART = 0.3, 0.55, 0.1
ALL_PARTS = POLL_PART + OWNERS_PART + SWEEP_PART
# A small Runtime's polls save up for so long, so that one slow answer does not stop them.
POLL_SAVINGS_SECONDS = 600


class Housekeeping:
    def __init__(self, parts: Parts, has_checked_runtime: asyncio.Event) -> None:
        self._parts = parts
        self._has_checked_runtime = has_checked_runtime
        self._share = parts.settings.runtime_share_percent / 100
        # What the three parts leave is for reading messages for search.
        self._whole_budget = Budget(self._share * ALL_PARTS, lambda: parts.activity.is_awake)
        self._poll_budget = self._budget(POLL_PART, POLL_SAVINGS_SECONDS)
        self._sweep_budget = self._budget(SWEEP_PART)
        self._owners_budget = self._budget(OWNERS_PART)

    async def start(self) -> None:
        parts, settings, every = self._parts, self._parts.settings, self._parts.background.every
        await revisions.note_start(parts.index)
        await texts.switch(parts.index, settings.search_messages)
        beat = partial(parts.replica.beat, self._start_sync)
        await beat()
        every(replica.BEAT_SECONDS, "Renewing leases", beat)
        every(RETRY_SECONDS, "Listening to the index", parts.index.listen)
        every(stalls.CHECK_SECONDS, "Probing the Runtime", parts.runtime.stalls.check)
        every(RETRY_SECONDS, "Recovering runs", parts.runs.recover)
        every(RETRY_SECONDS, "Looking for paused crons", parts.cron_transfers.look_who_is_awaited)
        every(streams.CHECK_SECONDS, "Checking streams", parts.streams.cut_disowned)
        every(
            min(RETRY_SECONDS, settings.idle_seconds / 4), "Sharing activity", self._share_activity
        )
        self._while_awake("Looking again", parts.sweeper.look_again, self._sweep_budget)
        self._while_awake(
            "Checking active owners", parts.active_owners.check_due, self._owners_budget
        )
        self._while_awake("Confirming streams' owners", self._confirm_streams, None)
        every(streams.CHECK_SECONDS, "Forgetting messages", parts.messages.forget_lost)
        parts.title_jobs.start()
        if settings.notify_url:
            parts.notifier.start()

    async def leave(self) -> None:
        await self._parts.background.close()
        with logged("Releasing leases"):
            await self._parts.replica.leave()

    def _start_sync(self) -> list[asyncio.Task[None]]:
        parts = self._parts
        log.info("This replica now runs sync.")

        async def sweep() -> None:
            await parts.poller.find_start()
            # Only the first import may take more than its share.
            is_import = not await parts.index.note(Notes.SWEPT_AT)
            with (Budget(1) if is_import else self._sweep_budget).paying():
                await parts.sweeper.sweep_if_due()

        return [
            *self._start_indexing(),
            self._while_awake("Polling the Runtime", parts.poller.poll, self._poll_budget),
            self._while_awake("Sweeping the Runtime", sweep, None),
            # Lists lack them meanwhile, so this goes at once, and the sweep pays for it.
            self._while_awake(
                "Looking for missing threads",
                parts.sweeper.look_for_missing,
                Budget(1, part_of=self._sweep_budget),
            ),
        ]

    def _start_indexing(self) -> list[asyncio.Task[None]]:
        if not (indexing := self._parts.indexing):
            return []
        what, seconds = "Reading messages for search", text_indexing.TICK_SECONDS
        return [
            self._parts.background.every(seconds, what, indexing.read_users_changes, indexing.wake),
            self._parts.background.every(1, "Indexing words", indexing.index_sheets),
            self._while_awake(what, indexing.read_the_rest, self._whole_budget, seconds),
        ]

    def _budget(self, part: float, savings_seconds: float = SAVINGS_SECONDS) -> Budget:
        return Budget(
            self._share * part,
            lambda: self._parts.activity.is_awake,
            self._whole_budget,
            savings_seconds,
        )

    def _while_awake(
        self,
        what: str,
        work: Callable[[], Awaitable[None]],
        budget: Budget | None,
        seconds: float = 0,
    ) -> asyncio.Task[None]:
        async def step() -> None:
            await self._has_checked_runtime.wait()
            if self._parts.activity.is_awake:
                with (budget or Budget(1)).paying():
                    await work()

        return self._parts.background.every(
            seconds or self._parts.settings.sync_seconds, what, step
        )

    async def _share_activity(self) -> None:
        parts = self._parts
        if parts.index.listeners.owners or parts.streams.thread_ids:
            parts.activity.touch()
        await parts.activity.share()
        self._owners_budget.share = self._share * OWNERS_PART / await parts.replica.count_all()
        self._whole_budget.share = (
            self._share * (ALL_PARTS - OWNERS_PART) + self._owners_budget.share
        )
        if parts.active_owners.are_many:
            self._owners_budget.give_spare_to(self._poll_budget)

    async def _confirm_streams(self) -> None:
        await self._parts.access.confirm_owners(self._parts.streams.thread_ids)
