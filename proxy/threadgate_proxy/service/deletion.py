"""Deleting a thread, so that it stays deleted."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.merge import gone
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.runtime import runs, threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.service.facts import DeniedYetThere
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.views import Views
from threadgate_proxy.store import freed_ids, leases
from threadgate_proxy.store.index import Index

DELETE_SECONDS = 25
# How long an admitted run may take to reach the Runtime.
ARRIVAL_SECONDS = 5


@dataclass
class Deletion:
    index: Index
    runtime: Runtime
    sync: Sync
    views: Views

    async def delete(
        self,
        thread_id: str,
        caller: Caller | None = None,
        on_stopped: Callable[[str], None] = lambda thread_id: None,
    ) -> None:
        """Stops its runs first: one that outlives its thread writes the messages back."""
        headers, deadline = caller.headers if caller else None, time.monotonic() + ARRIVAL_SECONDS
        # A user who may not delete must not stop its runs.
        if caller and self.views.applies_to(caller):
            await self.runtime.call(
                "DELETE", f"/threads/{uuid4()}", caller=headers, unless=[Outcome.ABSENT]
            )
        async with leases.holding(self.index, thread_id, DELETE_SECONDS):
            while True:
                thread = await self.index.thread(thread_id)
                if await runs.stop_all(self.runtime, thread_id, headers):
                    on_stopped(thread_id)
                if not (thread and thread.open_turn_at) or time.monotonic() > deadline:
                    break
                await asyncio.sleep(runs.PAUSE_SECONDS)
            if thread and thread.graph_id:
                await freed_ids.add(self.index, thread_id, thread.graph_id)
            if not await threads.delete(self.runtime, thread_id, headers):
                raise DeniedYetThere if (await self.sync.refresh(thread_id)).exists else NotFound
            async with self.index.editing(thread_id) as edit:
                edit.put(gone(thread_id))
