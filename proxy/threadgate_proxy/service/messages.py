"""Pages of a thread's messages. They are kept in bounded memory, and never on disk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cachetools import LRUCache
from msgspec import Raw, Struct

from threadgate_proxy.common import large_json
from threadgate_proxy.common.background import Locks
from threadgate_proxy.common.pacing import in_steps, paced
from threadgate_proxy.model import cursor as cursors
from threadgate_proxy.model.errors import Invalid, NotFound, Outdated
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.messages import for_page
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.service.transcript import (
    Branch,
    FindReplaced,
    Stretch,
    Transcript,
    digest,
    messages_in,
)
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.losses import Losses

# A page grows by at most so many, to keep a tool call with its results.
MAX_RESULTS = 200
MESSAGE_BYTES = MEGABYTE
INTERRUPTS_BYTES = 64 * 1024
# For each message, beside its bytes.
OVERHEAD_BYTES = 300


class MessagePage(Struct):
    """Oldest first. `next_cursor` leads to older ones, and `has_more` says there are newer."""

    messages: list[Any]
    next_cursor: str | None
    has_more: bool
    checkpoint_id: str | None
    status: str
    interrupts: list[Any]


@dataclass
class _Held:
    """What is in memory of one thread."""

    created_at: str
    version: object = None
    size: int = 0
    # None if it is too large to keep.
    transcript: Transcript | None = None
    checkpoint_id: str | None = None
    interrupts: list[Any] = field(default_factory=list)
    pages: dict[object, Any] = field(default_factory=dict)
    # By summary. A checkpoint never changes, so these outlast a version.
    replaced: dict[str, Stretch] = field(default_factory=dict)
    replaced_size: int = 0


class Messages:
    def __init__(self, index: Index, runtime: Runtime, messages_key: str, megabytes: int) -> None:
        self._index = index
        self._runtime = runtime
        self._key = messages_key
        self._most = megabytes * MEGABYTE // 2
        self._held: LRUCache[str, _Held] = LRUCache(
            2 * self._most, lambda held: held.size + held.replaced_size
        )
        self._locks = Locks()
        self._losses = Losses(index)

    def encoded(self, thread: Thread, query: object) -> Any:
        held = self._held.get(thread.thread_id)
        return held.pages.get(query) if held and held.version == _version(thread) else None

    def keep_encoded(self, thread: Thread, query: object, page: object, size: int) -> None:
        if (held := self._held.get(thread.thread_id)) and held.version == _version(thread):
            held.pages[query] = page
            held.size += size + OVERHEAD_BYTES
            self._keep(thread.thread_id, held)

    async def page(
        self, caller: Caller, thread: Thread, limit: int, cursor: str, after: str, around: str
    ) -> MessagePage:
        if sum(map(bool, (cursor, after, around))) > 1:
            raise Invalid("Give only one of `cursor`, `after` and `around`.")
        named = cursors.unpacked(cursor, tuple[str])[0] if cursor else after or around
        async with self._reading(caller, thread) as (held, transcript, find):
            place = await transcript.place_of(named, find) if named else -1
            if place is None:
                raise Outdated("That message is not on the thread's branch: load the newest page.")
            # Places count from the newest, and `end` is just past the page's oldest.
            start = (
                max(0, place - (limit if after else limit // 2)) if after or around else place + 1
            )
            end, read = place if after else start + limit, transcript.read
            await transcript.read_to(end, find)
            end = min(end, len(read))
            for _ in range(MAX_RESULTS):
                if not cursor and start > 0 and read[start - 1].is_tool_result:
                    start -= 1
                if not after and end > start and read[end - 1].is_tool_result:
                    await transcript.read_to(end + 1, find)
                    end = min(end + 1, len(read))
            has_older = end > start and (end < len(read) or transcript.has_unread)
            return MessagePage(
                messages=[await _shown(m.raw) async for m in in_steps(reversed(read[start:end]))],
                next_cursor=cursors.packed((read[end - 1].name,)) if has_older else None,
                has_more=start > 0,
                checkpoint_id=held.checkpoint_id,
                status=thread.status,
                interrupts=held.interrupts,
            )

    async def whole(self, caller: Caller, thread: Thread, message_id: str) -> Raw:
        async with self._reading(caller, thread) as (_, transcript, find):
            if (place := await transcript.place_of(message_id, find)) is None:
                raise NotFound("Message")
            return transcript.read[place].raw

    async def forget_lost(self) -> None:
        for thread_id, _ in await self._losses.among(self._held):
            self._held.pop(thread_id, None)

    @asynccontextmanager
    async def _reading(
        self, caller: Caller, thread: Thread
    ) -> AsyncIterator[tuple[_Held, Transcript, FindReplaced]]:
        thread_id = thread.thread_id
        async with self._locks.of(caller.owner):
            held = self._held.get(thread_id)
            if held is None or held.created_at != thread.created_at:
                held = _Held(thread.created_at)
            if held.transcript is None or held.version != _version(thread):
                held = await self._read(caller, thread, held)
            assert held.transcript
            yield held, held.transcript, partial(self._replaced_by, caller, thread_id, held)
            now = await self._index.thread(thread_id)
            if now and now.owner == thread.owner:
                self._keep(thread_id, held)

    def _keep(self, thread_id: str, held: _Held) -> None:
        if held.size + held.replaced_size > self._most:
            pages = dict(list(held.pages.items())[-1:])
            held = _Held(held.created_at, held.version, MEGABYTE // 4, pages=pages)
        self._held[thread_id] = held

    async def _read(self, caller: Caller, thread: Thread, before: _Held) -> _Held:
        state = await threads.state(self._runtime, thread.thread_id, caller=caller.headers)
        is_under_way = thread.status in ("busy", "interrupted")
        if is_under_way and state.checkpoint_id and await state.shows_unsaved_results():
            # A slower or paused task of this step may yet put its message before theirs.
            at = thread.thread_id, state.checkpoint_id
            state.values = (await threads.state_at(self._runtime, *at, caller.headers)).values
        messages = await messages_in(state.values, self._key)
        size = (
            len(state.values)
            + sum(map(len, state.tasks or ()))
            + OVERHEAD_BYTES * (len(messages) + 4)
        )
        transcript, version = Transcript(Stretch(messages, state.checkpoint_id)), _version(thread)
        interrupts = await state.interrupts(INTERRUPTS_BYTES)
        return _Held(
            thread.created_at,
            version,
            size,
            transcript,
            state.checkpoint_id,
            interrupts,
            replaced=before.replaced,
            replaced_size=before.replaced_size,
        )

    async def _replaced_by(
        self, caller: Caller, thread_id: str, held: _Held, summary: Raw, shown: Stretch
    ) -> Stretch | None:
        if (name := digest(summary)) not in held.replaced:
            branch = Branch(self._runtime, thread_id, self._key, caller.headers)
            if not (stretch := await branch.replaced_by(summary, shown)):
                return None
            held.replaced[name] = stretch
            held.replaced_size += sum(len(m) + OVERHEAD_BYTES for m in stretch.messages)
        return held.replaced[name]


def _version(thread: Thread) -> object:
    """A run changes state without a word to the index, so nothing holds while one is under way."""
    if thread.status == "busy":
        return object()
    return (
        thread.created_at,
        thread.updated_at,
        thread.admissions,
        thread.title_copy_id,
        thread.status,
    )


async def _shown(raw: Raw) -> Any:
    message = await large_json.abridged(raw, MESSAGE_BYTES)
    shown = await paced(
        min(len(raw), MESSAGE_BYTES), for_page, message, is_cut=len(raw) > MESSAGE_BYTES
    )
    return raw if shown is message else shown
