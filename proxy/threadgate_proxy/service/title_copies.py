"""Copying a manual or model title into thread state, when that can disturb nothing.

A state write on a paused or failed thread erases the approval or the error, and one as the wrong
node revives a finished thread. So metadata holds the title, and state follows when it is safe.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from threadgate_contracts import keys
from threadgate_proxy.common.background import Locks, logged
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import record_before_copy, title_for_state
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.assistants import END, Assistants
from threadgate_proxy.runtime.budget import paying_budget
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.service.sync import Sync
from threadgate_proxy.store import admissions, leases
from threadgate_proxy.store.index import Index

WRITE_SECONDS = 6
SMALL_STATE_BYTES = 512 * 1024


@dataclass
class TitleCopies:
    index: Index
    runtime: Runtime
    search: Search
    assistants: Assistants
    sync: Sync
    facts: Facts
    _locks: Locks = field(default_factory=Locks)

    async def has_title_channels(self, thread: Thread) -> bool:
        if keys.TITLE_SOURCE in (thread.values or {}):
            return True
        return bool(
            thread.graph_id and (await self.assistants.graph(thread.graph_id)).has_title_channels
        )

    async def copy(
        self, thread_id: str, on_read: Callable[[bool], object] = lambda _: None
    ) -> None:
        """Never fails: until it has worked, the title is put into the answers that lack it.

        `on_read` is told whether the thread's state is quick to write.
        """
        paying_budget.set(None)  # it holds up runs, so it must not wait for a budget
        with logged("Copying a title into state"):
            async with self._locks.of(thread_id):
                thread = await self.index.thread(thread_id)
                if not thread or not title_for_state(thread) or not await self._has_place(thread):
                    return
                state = await threads.state(self.runtime, thread_id)
                head, is_small = state.finished_head, len(state.values) <= SMALL_STATE_BYTES
                del state
                on_read(is_small)
                if head and await self._last_node(thread):
                    await self._copy(thread, head, {})

    async def store_and_copy(self, since: Thread, head: str | None, metadata: Json) -> None:
        """For one who has just read the head: the title and the record go in one patch."""
        async with self._locks.of(since.thread_id):
            thread = await self.index.thread(since.thread_id)
            if not thread or thread.owner != since.owner:
                raise NotFound
            is_still = _position(thread) == _position(since)
            if (
                head
                and is_still
                and await self._has_place(thread)
                and await self._last_node(thread)
            ):
                await self._copy(thread, head, metadata)
            else:
                await self.facts.write(thread, metadata)

    async def _has_place(self, thread: Thread) -> bool:
        return thread.status == "idle" and await self.has_title_channels(thread)

    async def _last_node(self, thread: Thread) -> str | None:
        return (await self.assistants.graph(thread.graph_id)).last_node if thread.graph_id else None

    async def _copy(self, thread: Thread, head: str, metadata: Json) -> None:
        """The record goes first, so that wherever this is cut, the next message makes no branch."""
        thread_id, node = thread.thread_id, await self._last_node(thread) or END
        if record := record_before_copy(thread, head):
            metadata = {**metadata, keys.TITLE_CHECKPOINTS: record}
        if metadata:
            await self.sync.assume(thread_id, await self.facts.send(thread, metadata))
        is_written = False
        with logged("Copying a title into state"):
            is_written = await self._write(thread, node)
        after = await self.facts.read_back(thread, {})
        # With `extract` come Runtimes whose status shows what a write has left to run.
        if is_written and (after.status != "idle" or not self.search.features.extract):
            with logged("Checking a title's copy"):
                is_revived = not (await threads.state(self.runtime, thread_id)).finished_head
                if is_revived and await self._write(thread, END):
                    self.assistants.distrust(str(thread.graph_id), node)
                    await self.sync.refresh(thread_id)

    async def _write(self, since: Thread, node: str) -> bool:
        """Only if nothing has run since. Runs wait for this one request, and for no read."""
        thread_id = since.thread_id
        async with leases.holding(self.index, thread_id, WRITE_SECONDS):
            now = await self.index.thread(thread_id)
            if not now or _position(now) != _position(since) or now.status == "busy":
                return False
            is_due = node == END or (now.status == "idle" and title_for_state(now))
            if not is_due or await admissions.threads_with_any(self.index, [thread_id]):
                return False
            title = {keys.TITLE: now.title, keys.TITLE_SOURCE: now.title_source}
            made = await threads.write_state(
                self.runtime, thread_id, None if node == END else title, node
            )
            async with self.index.editing(thread_id) as edit:
                edit.change(thread_id, title_copy_id=made)
        return True


def _position(thread: Thread) -> object:
    return thread.owner, thread.finished_turn_at, thread.admissions
