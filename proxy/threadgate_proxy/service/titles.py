"""What a user does with a title: reading it, renaming, and asking for a new one."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from threadgate_contracts import keys
from threadgate_contracts.precedence import Title
from threadgate_contracts.rules import clean_title
from threadgate_proxy.common.background import Background, logged
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Conflict, Invalid
from threadgate_proxy.model.limits import MAX_TITLE_INPUT
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import (
    TitleKey,
    generation_of,
    takes_model_title,
    title_beyond_state,
    title_for_state,
)
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.service.facts import Facts
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.service.quotas import Rate
from threadgate_proxy.service.title_copies import TitleCopies
from threadgate_proxy.service.title_jobs import TitleJobs
from threadgate_proxy.store import jobs
from threadgate_proxy.store.index import Index

# A state counts as large unless it is read this soon after a rename began.
COPY_WAIT_SECONDS = 0.05


@dataclass
class Titles:
    index: Index
    search: Search
    assistants: Assistants
    facts: Facts
    lists: Lists
    copies: TitleCopies
    jobs: TitleJobs
    background: Background
    regenerations: Rate
    title_key: TitleKey
    max_length: int

    async def missing_from_state(self, thread: Thread) -> Title | None:
        """The title to put into an answer that holds the thread's state."""
        values = thread.values or {}
        # A run may have gone back to an older state, and with no `extract` a row may have none.
        if thread.status == "busy" or not self.search.features.extract:
            title = title_beyond_state(thread)
        else:
            title = title_for_state(thread)
        may_be_graphs_own = keys.TITLE in values and keys.TITLE_SOURCE not in values
        if title and may_be_graphs_own and not await self.copies.has_title_channels(thread):
            return None
        return title

    async def rename(
        self, caller: Caller, thread: Thread, text: object, wait_for_copy: bool = False
    ) -> str:
        """Metadata first, which works in every thread state. Returns the title as it was saved."""
        if not isinstance(text, str) or len(text) > MAX_TITLE_INPUT:
            raise Invalid(f"A title is a string, within the limit of {MAX_TITLE_INPUT} characters.")
        if not (title := clean_title(text, self.max_length)):
            raise Invalid("The title is empty.", "empty_title")
        metadata = self.title_key.rename(title, thread.metadata)
        if (generation := generation_of(thread)) and generation.error:
            metadata[keys.GENERATION] = None

        async def write() -> None:
            until = time.monotonic() + COPY_WAIT_SECONDS
            renamed = await self.facts.write(thread, metadata, caller)
            await self.follow_rename(renamed, None if wait_for_copy else until - time.monotonic())

        await self.background.to_the_end(write())
        return title

    async def reset(self, caller: Caller, thread: Thread) -> Thread:
        """Gives up a manual title."""

        async def write() -> Thread:
            metadata = self.title_key.rename(None, thread.metadata)
            await self.follow_rename(await self.facts.write(thread, metadata, caller))
            return await self.facts.sync.look_up(thread.thread_id)

        return (
            await self.background.to_the_end(write()) if thread.title_source == "manual" else thread
        )

    async def follow_rename(self, thread: Thread, seconds: float | None = 1) -> None:
        """A large state takes longer to write than a user should wait."""
        if thread.title_source == "manual":
            async with self.index.editing(thread.thread_id) as edit:
                await jobs.drop(edit, thread.thread_id)
        else:
            with logged("Queueing a title"):
                await self.facts.sync.queue_title(thread.thread_id)
        await self.lists.once_recorded(thread)  # a run that has just ended is no obstacle
        is_small = asyncio.Future[Any]()
        copying = self.background.to_the_end(
            self.copies.copy(thread.thread_id, is_small.set_result)
        )
        await asyncio.wait(
            [copying, is_small], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        if seconds is None or (is_small.done() and is_small.result()):
            await copying

    def rename_in(self, metadata: Json, thread: Thread) -> Json:
        """Our keys for a client's patch that changes the app's own title key."""
        key = self.title_key
        if not key.name or metadata.get(key.name, ...) in (..., thread.metadata.get(key.name)):
            return {}
        return key.rename(key.title_in(metadata) or None, thread.metadata)

    async def rename_by_state(self, caller: Caller, thread: Thread, values: object) -> Json | None:
        """A state write of only the title is a rename. Returns the head, or None to pass it on."""
        if not isinstance(values, dict) or values.keys() - {keys.TITLE_SOURCE} != {keys.TITLE}:
            return None
        is_ours = not thread.graph_id or await self.copies.has_title_channels(thread)
        # The graph's own `title` is the client's to write, but an older manual one would hide it.
        if is_ours or (thread.title_source == "manual" and isinstance(values[keys.TITLE], str)):
            await self.rename(caller, thread, values[keys.TITLE], wait_for_copy=True)
        if not is_ours:
            return None
        after = await self.index.thread(thread.thread_id)
        if after and after.title_copy_id != thread.title_copy_id:
            head: Json | None = {"checkpoint_id": after.title_copy_id}
        else:
            head = (await threads.state(self.facts.runtime, thread.thread_id)).checkpoint
        return {"thread_id": thread.thread_id, "checkpoint_ns": "", **(head or {})}

    async def regenerate(self, caller: Caller, thread: Thread) -> Thread:
        if not takes_model_title(thread):
            whose = "is manual" if thread.title_source == "manual" else "is the graph's own"
            raise Conflict(f"The title {whose}, so no model replaces it.", "title_is_fixed")
        if not await self.assistants.has_titler():
            raise Conflict(
                "The Runtime has no `threadgate_titler` graph to make titles with.", "no_titler"
            )
        self.regenerations.spend(caller.owner)
        if self.lists.views.applies_to(caller):
            await self.facts.write(thread, {}, caller)  # may this user change it?
        async with self.index.editing(thread.thread_id) as edit:
            edit.owned(thread.thread_id, caller.owner)
            await jobs.enqueue(edit, thread.thread_id, regenerate=True)
        self.jobs.wake.set()
        return edit.threads[thread.thread_id]
