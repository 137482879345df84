"""Making threads. The Runtime decides between racing creators: it is told to refuse a taken id."""

from dataclasses import dataclass
from uuid import uuid4

import msgspec
from msgspec import Raw

from threadgate_contracts import keys
from threadgate_proxy.common.background import Background, logged
from threadgate_proxy.model import canonical, rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Conflict, Invalid, NotFound
from threadgate_proxy.model.owner import Caller, Ownership
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Answer, Runtime
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.runtime.threads import RuntimeThread
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.deletion import Deletion
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import freed_ids, leases, text_queue
from threadgate_proxy.store.index import Index

LOOK_SECONDS = 25


@dataclass
class Creation:
    index: Index
    runtime: Runtime
    sync: Sync
    access: Access
    checks: BodyChecks
    deletion: Deletion
    background: Background
    ownership: Ownership

    async def create(self, caller: Caller, body: Json) -> Raw | Answer:
        """The new thread, or else the Runtime's answer to pass on."""
        thread_id = canonical.uuid(body.get("thread_id") or str(uuid4()), "thread_id")
        if body.get("if_exists") not in (None, "raise", "do_nothing"):
            raise Invalid("`if_exists` must be `raise` or `do_nothing`.")
        new = rewrite.only(body, ["ttl"]) | await self._new(caller, thread_id, body.get("metadata"))
        try:
            made = await self._claim(caller, new)
            if not made and body.get("if_exists") != "do_nothing":
                raise NotFound
        except NotFound:
            raise Conflict("A thread with this id already exists.") from None
        if made and not body.get("supersteps"):
            return made
        # Only now that the thread is known to be the caller's may `supersteps` write into it.
        new |= rewrite.state_writes(rewrite.only(body, ["supersteps"])) | {
            "if_exists": "do_nothing"
        }
        answer = await self.runtime.send("POST", "/threads", new, caller=caller.headers)
        if answer.outcome is Outcome.DONE:
            await text_queue.hurry(self.index.database, await self.sync.after_write(thread_id, {}))
        elif made:
            await self.take_back(caller, thread_id)
        return answer

    async def claim(self, caller: Caller, thread_id: str, metadata: Json) -> bool:
        """For a run that creates its thread. Returns whether the thread is new."""
        if await self.access.thread_or_free(caller, thread_id, ask=False):
            await self.access.thread(caller, thread_id)
            return False
        return bool(await self._claim(caller, await self._new(caller, thread_id, metadata)))

    async def take_back(self, caller: Caller, thread_id: str) -> None:
        """Removes a thread that was made for a request that the Runtime then refused."""
        with logged("Removing an unused thread"):
            thread = await self.access.authorize(caller, await self.sync.refresh(thread_id))
            if thread.status == "idle" and not thread.title and not thread.values:
                await self.deletion.delete(thread_id)

    async def _claim(self, caller: Caller, new: Json) -> Raw | None:
        await self._check_nothing_is_left(new["thread_id"])
        made: Raw | None = await self.runtime.call(
            "POST", "/threads", new, answer=Raw, caller=caller.headers, unless=[Outcome.TAKEN]
        )
        if made:
            await self.sync.take_new(msgspec.json.decode(made, type=RuntimeThread))
        else:
            await self.access.authorize(caller, await self.sync.refresh(new["thread_id"]))
        return made

    async def _check_nothing_is_left(self, thread_id: str) -> None:
        """A Runtime may keep a deleted thread's checkpoints for a while. They are looked for
        through a thread that no one owns."""
        if not (graph_id := await freed_ids.graph_of(self.index, thread_id)):
            return

        async def look() -> bool:
            probe = {
                "thread_id": thread_id,
                "if_exists": "raise",
                "metadata": {"graph_id": graph_id},
            }
            if not await self.runtime.call("POST", "/threads", probe, unless=[Outcome.TAKEN]):
                return True
            try:
                state = await threads.state_if_loadable(self.runtime, thread_id)
                return bool(state) and not state.checkpoint_id
            finally:
                await threads.delete(self.runtime, thread_id)

        async with leases.holding(self.index, f"creation of {thread_id}", LOOK_SECONDS):
            if not await self.background.to_the_end(look()):
                raise Conflict("This id was in use until lately, and is not free yet.")

    async def _new(self, caller: Caller, thread_id: str, metadata: object) -> Json:
        ours = {**self.ownership.metadata_for(caller.owner), keys.LAST_MESSAGE_AT: canonical.now()}
        metadata = await self.checks.metadata(caller, metadata) | ours
        return {"thread_id": thread_id, "if_exists": "raise", "metadata": metadata}
