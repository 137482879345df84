"""Changing, copying and deleting a caller's threads."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec

from threadgate_proxy.common import large_json
from threadgate_proxy.common.background import Background
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.merge import facts_for_copy, unstored_facts
from threadgate_proxy.model.owner import Caller, is_allowed
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.client import Answer, Runtime
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.deletion import Deletion
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.service.runs import Runs
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.service.titles import Titles
from threadgate_proxy.store import leases, text_queue
from threadgate_proxy.store.index import Index

PATCH_SECONDS = 30
COPY_SECONDS = 300


@dataclass
class Threads:
    index: Index
    runtime: Runtime
    search: Search
    sync: Sync
    access: Access
    checks: BodyChecks
    facts: Facts
    deletion: Deletion
    runs: Runs
    titles: Titles
    background: Background

    async def patch(self, caller: Caller, thread_id: str, body: Json) -> Answer:
        """Patches take turns, so that together they cannot pass the limit on metadata."""
        async with leases.holding(self.index, f"metadata of {thread_id}", PATCH_SECONDS):
            thread = await self.access.thread(caller, thread_id)
            metadata = await self.checks.metadata(caller, body.get("metadata"), thread.metadata)
            rename = self.titles.rename_in(metadata, thread)
            body = {**body, "metadata": unstored_facts(thread) | rename | metadata}
            target = f"/threads/{thread_id}"
            answer = await self.runtime.send("PATCH", target, body, caller=caller.headers)
            if answer.outcome is Outcome.DONE:
                thread = await self.sync.after_write(thread_id, body["metadata"])
        if rename and answer.outcome is Outcome.DONE:
            await self.titles.follow_rename(thread)
        return answer

    async def copy(self, caller: Caller, original: Thread) -> Json:
        async def copy() -> Json:
            target = f"/threads/{original.thread_id}/copy"
            raw = await self.runtime.call(
                "POST", target, answer=msgspec.Raw, caller=caller.headers, seconds=COPY_SECONDS
            )
            made = await large_json.members(raw)
            thread = await self.access.thread(caller, msgspec.json.decode(made["thread_id"]))
            thread = await self.facts.write(thread, facts_for_copy(original))
            await text_queue.hurry(self.index.database, thread)
            return {**made, "metadata": thread.metadata}

        return await self.background.to_the_end(copy())

    async def delete(self, caller: Caller, thread_id: str) -> None:
        async def delete() -> None:
            # Polling cannot see a deletion. Admitted, it is looked at again if it breaks off.
            async with self.runs.admit_write(caller, thread_id, is_turn=False):
                await self.deletion.delete(thread_id, caller, self.runs.look_again)

        await self.background.to_the_end(delete())

    async def own_among(self, caller: Caller, thread_ids: Sequence[str]) -> list[str]:
        """Others' threads are passed over, as absent ones are."""
        known = await self.index.versions(thread_ids)
        await self.sync.refresh_many([id_ for id_ in thread_ids if not known.get(id_, [None])[0]])
        own = []
        for thread_id in thread_ids:
            with suppress(NotFound):
                if await self.access.thread_or_free(caller, thread_id, ask=False):
                    own.append(thread_id)
        return own

    async def own_runs(self, caller: Caller, thread_id: str, run_ids: Sequence[str]) -> list[str]:
        await self.access.thread(caller, thread_id)
        if own := [id_ for id_ in run_ids if await runs.find(self.runtime, thread_id, id_)]:
            return own
        raise NotFound("Run")

    async def cancel_runs(self, caller: Caller, status: str, action: str) -> list[str]:
        """The Runtime's own cancel by status would take everyone's. Gives their threads."""
        ownership, headers = self.access.ownership, caller.headers
        statuses = runs.ACTIVE if status == "all" else [status]
        busy = {"status": "busy", "metadata": ownership.filter(caller.owner)}
        own = [
            thread.thread_id
            async for page, _ in self.search.walk(busy, caller=headers)
            for thread in page
            if is_allowed(caller.owner, ownership.of(thread.metadata))
        ]
        for thread_id in own:
            for run in await runs.active(self.runtime, thread_id, statuses, headers):
                query = urlencode({"action": action})
                await runs.cancel(self.runtime, thread_id, run.run_id, headers, query)
        return own
