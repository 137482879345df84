"""The one way in which threads get from the Runtime into the index, and our metadata gets out."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec import UNSET
from msgspec.structs import replace

from threadgate_contracts.precedence import shown_title
from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import NotFound
from threadgate_proxy.index import marks
from threadgate_proxy.index.index import Index
from threadgate_proxy.index.row import Row
from threadgate_proxy.index.sql import Values
from threadgate_proxy.runtime import runs
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.runtime.client import Headers, NoAnswer, Refused, Runtime
from threadgate_proxy.runtime.reader import Reader, Snapshot
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.sync.merge import gone, merge, named_agent, owner_of, unstored_facts

DELETE_SECONDS = 25
ARRIVAL_SECONDS = 5


class Refreshed(NamedTuple):
    before: Row | None
    row: Row


class Mirror:
    def __init__(
        self, index: Index, runtime: Runtime, reader: Reader, assistants: Assistants, owner_key: str
    ) -> None:
        self._index = index
        self._runtime = runtime
        self._reader = reader
        self._assistants = assistants
        self._owner_key = owner_key
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def look_up(self, thread_id: str) -> Row:
        """Asks the Runtime only if the index knows no owner: the thread may be seconds old."""
        row = await self._index.row(thread_id)
        return row if row and row.owner else await self.refresh(thread_id)

    async def owned(self, thread_id: str, user: str) -> Row:
        """The ownership rule."""
        row = await self.look_up(thread_id)
        if row.owner != user:
            raise NotFound
        return row

    async def refresh(self, thread_id: str) -> Row:
        async with self._turns.setdefault(thread_id, asyncio.Lock()):
            [refreshed] = await self.refresh_many([thread_id])
        return refreshed.row

    async def refresh_many(self, thread_ids: Sequence[str]) -> list[Refreshed]:
        """A row that changed while the Runtime was being read is read again."""
        done: list[Refreshed] = []
        waiting = list(thread_ids)
        while waiting:
            batch, waiting = waiting[: self._reader.batch_size], waiting[self._reader.batch_size :]
            known = await self._index.rows(batch)
            waiting += await self._save(await self._reader.read(batch), known, done)
        return done

    async def compare(self, threads: Sequence[Thread], *, force: bool = False) -> list[Refreshed]:
        """Reads those of the listed threads whose stamp or owner differs from the index's."""
        threads = [thread for thread in threads if canonical.is_uuid(thread.thread_id)]
        if not threads:
            return []
        values = Values()
        ids = values(*(thread.thread_id for thread in threads))
        query = f"SELECT thread_id, owner, stamp FROM threads WHERE thread_id IN ({ids})"
        known = {r[0]: (r[1], r[2]) for r in await self._index.database.fetch(query, *values)}
        stale: list[str] = []
        whole: dict[str, Snapshot | None] = {}
        for thread in threads:
            owner = owner_of(thread, self._owner_key)
            if thread.thread_id in known:
                if force or known[thread.thread_id] != (owner, thread.updated_at):
                    stale.append(thread.thread_id)
            elif owner and (thread.status or thread.values is not UNSET):
                # A Runtime with no `select` has just sent all that there is.
                whole[thread.thread_id] = await self._reader.from_whole(thread)
            elif owner:
                stale.append(thread.thread_id)
        done: list[Refreshed] = []
        overtaken = set(await self._save(whole, {}, done))
        done += await self.compare([t for t in threads if t.thread_id in overtaken], force=force)
        return done + await self.refresh_many(stale)

    async def patch(self, row: Row, metadata: Json) -> Row:
        """Writes to the Runtime, and returns once the index shows it."""
        target = f"/threads/{row.thread_id}"
        body = {"metadata": {**unstored_facts(row), **metadata}}
        try:
            await self._runtime.call("PATCH", target, body, answer=None)
        except Refused as refusal:
            if refusal.answered != 404 or (await self.refresh(row.thread_id)).owner:
                raise
            raise NotFound from None
        after = await self.refresh(row.thread_id)
        if after.owner != row.owner:
            raise NotFound
        # A patch that was overtaken on its way has written an older time over a newer one.
        if after.settled_at != row.settled_at and unstored_facts(after):
            return await self.patch(after, {})
        return after

    async def store_facts(self, row: Row) -> Row:
        return await self.patch(row, {}) if row.owner and unstored_facts(row) else row

    async def delete(self, thread_id: str, caller: Headers | None = None) -> None:
        try:
            async with marks.leased(self._index, thread_id, DELETE_SECONDS):
                await self._stop_admitted_runs(thread_id)
                await runs.delete_thread(self._runtime, thread_id, caller)
                await self.refresh(thread_id)
        except TimeoutError:
            raise NoAnswer from None

    async def _stop_admitted_runs(self, thread_id: str) -> None:
        """One may still be on its way to the Runtime."""
        deadline = time.monotonic() + ARRIVAL_SECONDS
        while (row := await self._index.row(thread_id)) and row.lifted_at:
            if time.monotonic() > deadline:
                return
            await runs.stop_runs(self._runtime, thread_id)
            await asyncio.sleep(runs.PAUSE_SECONDS)

    async def _save(
        self, snapshots: dict[str, Snapshot | None], known: dict[str, Row], done: list[Refreshed]
    ) -> list[str]:
        """Adds to `done`. Returns the ids of rows that are no longer as they were `known`."""
        rows = await self._rows(snapshots, known)
        done += [Refreshed(None, r) for r in rows if not r.owner and r.thread_id not in known]
        rows = [row for row in rows if row.owner or row.thread_id in known]
        if not rows:
            return []
        overtaken = []
        async with self._index.editing(*(row.thread_id for row in rows)) as edit:
            for row in rows:
                before = known.get(row.thread_id)
                if edit.rows.get(row.thread_id) == before:
                    done.append(Refreshed(before, edit.put(row)))
                else:
                    overtaken.append(row.thread_id)
        return overtaken

    async def _rows(
        self, snapshots: dict[str, Snapshot | None], known: dict[str, Row]
    ) -> list[Row]:
        rows = {
            id_: merge(known.get(id_), snapshot, self._owner_key) if snapshot else gone(id_)
            for id_, snapshot in snapshots.items()
        }
        untitled = [
            id_
            for id_, snapshot in snapshots.items()
            if snapshot and snapshot.derived_title is None and _needs_title(rows[id_])
        ]
        for id_, title in (await self._reader.derived_titles(untitled)).items():
            rows[id_] = replace(rows[id_], derived_title=title)
        return [await self._with_agent(row) for row in rows.values()]

    async def _with_agent(self, row: Row) -> Row:
        agent_id, name = named_agent(row)
        graph_id, assistant_id = row.metadata.get("graph_id"), row.metadata.get("assistant_id")
        ran = graph_id if isinstance(graph_id, str) else None
        if canonical.is_uuid(assistant_id):
            agent_id = agent_id or assistant_id
            name = name or await self._assistant_name(assistant_id, row.owner)
        return replace(row, agent_id=agent_id or ran, agent_name=name or ran)

    async def _assistant_name(self, assistant_id: str, owner: str) -> str | None:
        with suppress(Refused):  # a list is worth more than a name in it
            assistant = await self._assistants.get(assistant_id)
            if assistant and (assistant.metadata or {}).get(self._owner_key) in (None, owner):
                return assistant.name
        return None


def _needs_title(row: Row) -> bool:
    if row.values is None or row.derived_title:
        return False
    return shown_title(row.metadata, row.values) is None
