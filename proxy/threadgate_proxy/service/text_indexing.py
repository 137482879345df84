"""Keeping the searched text of each thread the same as its current branch.

A turn that only added messages is read from where the last one ended. After anything else the
state is read whole, and what differs is written.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

from msgspec import Raw
from msgspec.structs import replace

from threadgate_proxy.common import large_json
from threadgate_proxy.common.background import Background, Locks, wait_for_event
from threadgate_proxy.common.logs import log
from threadgate_proxy.common.pacing import give_way, heavy_step, in_steps, paced
from threadgate_proxy.model import canonical, words
from threadgate_proxy.model.errors import ApiError, NotFound
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.service.transcript import (
    Branch,
    Stretch,
    Transcript,
    digest,
    head_of,
    id_in,
    messages_in,
)
from threadgate_proxy.store import leases, text_queue, texts
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.text_queue import Due, Progress, Urgency
from threadgate_proxy.store.texts import Text

TICK_SECONDS = 0.2
AT_ONCE = 4
BATCH_BYTES = 32 * 1024
LONGEST_WAIT_SECONDS = 3600
# An owner's old threads go first for so long after they were last active.
FAVOURED_SECONDS = 120
# Characters that take under 2 ms to compress.
QUICKLY_PACKED = 8000
MAX_FAVOURED = 100
_FAVOURED = "texts of "


@dataclass
class TextIndexing:
    index: Index
    runtime: Runtime
    reader: Reader
    background: Background
    messages_key: str
    _locks: Locks = field(default_factory=Locks)
    _favoured_last: str = ""
    wake: asyncio.Event = field(default_factory=asyncio.Event)

    async def favour(self, owner: Owner) -> bool:
        """Returns whether any of the owner's threads is yet to be read."""
        if is_partial := await text_queue.has_unread(self.index.database, owner):
            await leases.take(self.index, _FAVOURED + owner, owner, FAVOURED_SECONDS)
        return is_partial

    async def read_users_changes(self) -> None:
        """One at a time for each owner, so that a long thread holds up no one else's."""
        reads: dict[Owner, asyncio.Task[None]] = {}

        async def read(due: Due) -> None:
            try:
                await self._read(due)
            finally:
                del reads[due.owner]
            self.wake.set()

        next_due = partial(text_queue.next_due, self.index.database, Urgency.CHANGED_HERE)
        try:
            while True:
                self.wake.clear()
                while len(reads) < AT_ONCE and (due := await next_due(not_of=list(reads))):
                    reads[due.owner] = self.background.spawn("Reading messages", partial(read, due))
                if not reads:
                    return
                await wait_for_event(self.wake, TICK_SECONDS)
        finally:  # or they would write beside the replica that takes over
            for task in reads.values():
                task.cancel()

    async def read_the_rest(self) -> None:
        while await text_queue.add_old(self.index.database):
            await give_way()
        while due := await self._next_in_background():
            await self._read(due)

    async def index_sheets(self) -> None:
        while await texts.index_a_sheet(self.index):
            pass

    async def _next_in_background(self) -> Due | None:
        """Changes first, and then the active owners' old threads, in turns."""
        next_due = partial(text_queue.next_due, self.index.database)
        if due := await next_due(Urgency.CHANGED_OUTSIDE):
            return due
        favoured = (await leases.named(self.index, _FAVOURED))[:MAX_FAVOURED]
        for owner in sorted(favoured, key=lambda owner: (owner <= self._favoured_last, owner)):
            if due := await next_due(Urgency.OLD, among=[owner]):
                self._favoured_last = owner
                return due
        return await next_due(Urgency.OLD)

    async def _read(self, due: Due) -> None:
        thread = await self.index.thread(due.thread_id) or Thread(due.thread_id)
        is_gone = not thread.owner or thread.temporary
        try:
            due = due._replace(progress=await self._follow_owner(due, thread, is_gone))
            if not is_gone and (due.is_doubted or not await self._append(due, thread)):
                await self._replace(due, thread)
        except ApiError as error:
            log.warning("Thread %s cannot be read for search: %s", due.thread_id, error.detail)
            failures = due.progress.failures + 1
            async with self.index.database.transaction() as sql:
                await text_queue.save(
                    sql, due.thread_id, replace(due.progress, last_id=None, failures=failures)
                )
                await text_queue.put_off(
                    sql, due, min(2 ** min(failures - 1, 20), LONGEST_WAIT_SECONDS)
                )
            return
        async with self.index.database.transaction() as sql:
            await text_queue.finish(sql, due, is_gone=is_gone)

    async def _follow_owner(self, due: Due, thread: Thread, is_gone: bool) -> Progress:
        """Text goes with its thread, but not to another that has taken the id."""
        progress = due.progress
        is_same = progress.created_at == thread.created_at and not is_gone
        if is_same and progress.owner == thread.owner:
            return progress
        progress = replace(progress if is_same else Progress(thread.created_at), owner=thread.owner)
        async with self._locks.of(due.thread_id):
            write = partial(texts.move, owner=thread.owner) if is_same else texts.remove
            await self._in_batches(write, thread, await texts.of_thread(self.index, due.thread_id))
            async with self.index.database.transaction() as sql:
                await text_queue.save(sql, due.thread_id, progress)
        return progress

    async def _append(self, due: Due, thread: Thread) -> bool:
        length, last_id = due.progress.length, due.progress.last_id
        added = (
            await self.reader.messages_after(due.thread_id, length, last_id) if last_id else None
        )
        ids = [id_in(await head_of(raw)) or "" for raw in added or ()]
        if added is None or not all(ids):
            return False
        new = [await _text(id_, raw, is_past=False) for id_, raw in zip(ids, added, strict=True)]
        progress = replace(
            due.progress, length=length + len(added), last_id=[last_id, *ids][-1], failures=0
        )
        async with self._writing(due, progress) as is_current:
            if is_current:
                await self._add(thread, list(filter(None, new)), length)
        return True

    async def _replace(self, due: Due, thread: Thread) -> None:
        state = await threads.state(self.runtime, due.thread_id)
        messages = await messages_in(state.values, self.messages_key)
        last_id = id_in(await head_of(messages[-1])) if messages else None
        progress = Progress(thread.created_at, thread.owner, len(messages), last_id)
        branch, keeps_past = Branch(self.runtime, due.thread_id, self.messages_key, None), False

        async def find(summary: Raw, shown: Stretch) -> Stretch | None:
            """What is behind a summary never changes, so it is read once."""
            nonlocal keeps_past
            progress.summary = progress.summary or digest(summary)
            if digest(summary) == due.progress.summary:
                keeps_past = True
                return None
            return await branch.replaced_by(summary, shown)

        transcript = Transcript(Stretch(messages, state.checkpoint_id))
        await transcript.read_to(sys.maxsize, find)
        said = [
            await _text(m.name, m.raw, is_past=m.is_behind_summary)
            async for m in in_steps(reversed(transcript.read))
        ]
        wanted = {(text.message_id, text.digest): text for text in said if text}
        async with self._writing(due, progress) as is_current:
            if not is_current:
                return
            outdated, turned = [], []
            for stored in await texts.of_thread(self.index, due.thread_id):
                if text := wanted.pop((stored.message_id, stored.digest), None):
                    turned += [stored] if text.is_past != stored.is_past else []
                elif not (keeps_past and stored.is_past):
                    outdated.append(stored)
            await self._in_batches(texts.remove, thread, outdated)
            await self._in_batches(texts.turn_over, thread, turned)
            await self._add(thread, list(wanted.values()), 0)

    @asynccontextmanager
    async def _writing(self, due: Due, progress: Progress) -> AsyncIterator[bool]:
        """Only if the thread is still as it was read. Cut short, it leaves it to be read whole."""
        async with self._locks.of(due.thread_id):
            async with self.index.database.transaction() as sql:
                if is_current := await text_queue.is_current(sql, due):
                    await text_queue.save(
                        sql, due.thread_id, replace(due.progress, last_id=None, summary="")
                    )
            yield is_current
            if is_current:
                async with self.index.database.transaction() as sql:
                    await text_queue.save(sql, due.thread_id, progress)

    async def _add(self, thread: Thread, new: Sequence[Text], first_place: int) -> None:
        """Messages have no times of their own, so they take their turn's."""
        said_at = int(canonical.to_seconds(thread.last_message_at) * 1e6) + first_place
        batch, size = [], 0
        for place, text in enumerate(new):
            batch.append((said_at + place, text))
            size += text.size
            if size > BATCH_BYTES or len(batch) == texts.BATCH or text is new[-1]:
                now = await self.index.thread(thread.thread_id)
                if not (now and now.owner):  # after an `erase`, nothing would remove the rest
                    raise NotFound
                await self._in_batches(partial(texts.add, owner=thread.owner), thread, batch)
                batch, size = [], 0

    async def _in_batches[T](
        self,
        write: Callable[[Index, str, Sequence[T]], Awaitable[None]],
        thread: Thread,
        items: Sequence[T],
    ) -> None:
        for some in batched(items, texts.BATCH):
            async with heavy_step():
                await write(self.index, thread.thread_id, some)


async def _text(message_id: str, raw: Raw, *, is_past: bool) -> Text | None:
    text = await paced(len(raw), words.text_of, await large_json.abridged(raw, MEGABYTE))
    if not (pieces := [piece async for piece in in_steps(words.folded_pieces(text))]):
        return None
    text, folded = map("".join, zip(*pieces, strict=True))
    pack = partial(Text.of, message_id, text, folded, is_past=is_past)
    # Other threads may run while zlib works.
    return await asyncio.to_thread(pack) if len(folded) > QUICKLY_PACKED else pack()
