"""Writing the proxy's own keys into a thread's metadata."""

from dataclasses import dataclass

from threadgate_contracts import keys
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import NotFound, Unavailable
from threadgate_proxy.model.merge import unstored_facts
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.service.sync import Sync


class DeniedYetThere(Unavailable):
    def __init__(self) -> None:
        super().__init__("The Runtime answered that it lacks a thread that it has.")


@dataclass
class Facts:
    runtime: Runtime
    sync: Sync

    async def write(self, thread: Thread, metadata: Json, caller: Caller | None = None) -> Thread:
        """Returns once the index shows it."""
        return await self.read_back(thread, await self.send(thread, metadata, caller))

    async def send(self, thread: Thread, metadata: Json, caller: Caller | None = None) -> Json:
        """Returns all that was written, which the index has yet to learn."""
        metadata = unstored_facts(thread) | metadata
        if await threads.patch(
            self.runtime, thread.thread_id, metadata, caller.headers if caller else None
        ):
            return metadata
        raise DeniedYetThere if (await self.sync.refresh(thread.thread_id)).owner else NotFound

    async def read_back(self, before: Thread, written: Json) -> Thread:
        after = await self.sync.after_write(before.thread_id, written)
        if after.owner != before.owner:
            raise NotFound
        # A patch that was overtaken on its way has written an older time over a newer one.
        is_undone = (
            after.finished_turn_at != before.finished_turn_at
            and keys.LAST_MESSAGE_AT in unstored_facts(after)
        )
        return await self.write(after, {}) if is_undone else after
