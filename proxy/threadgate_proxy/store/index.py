"""The index: threads by id, and notes."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.store.database import Database, Sql, Values
from threadgate_proxy.store.edit import Edit
from threadgate_proxy.store.listeners import Listeners
from threadgate_proxy.store.rows import decode

SAVE_NOTE = "INSERT INTO notes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2"


class Index:
    def __init__(self, database: Database, max_title_length: int, begun_at: str = "") -> None:
        self.database = database
        # What happened before this is imported, and is news to no one.
        self.begun_at = begun_at
        self.listeners = Listeners()
        self._max_title_length = max_title_length

    async def thread(self, thread_id: str) -> Thread | None:
        query = "SELECT facts FROM threads WHERE thread_id = $1"
        records = await self.database.fetch(query, thread_id)
        return decode(records[0][0]) if records else None

    async def threads(self, thread_ids: Collection[str]) -> dict[str, Thread]:
        return await _threads(self.database, thread_ids)

    async def versions(self, thread_ids: Sequence[str]) -> dict[str, tuple[Owner, str]]:
        """Each known thread's owner and `updated_at`."""
        values = Values()
        where = f"thread_id IN ({values(*thread_ids)})"
        query = f"SELECT thread_id, owner, updated_at FROM threads WHERE {where}"
        records = await self.database.fetch(query, *values) if thread_ids else []
        return {thread_id: (owner, updated_at) for thread_id, owner, updated_at in records}

    async def count(self) -> int:
        return int(
            (await self.database.scan("SELECT COUNT(*) FROM threads WHERE owner != ''"))[0][0]
        )

    @asynccontextmanager
    async def editing(self, *thread_ids: str, lock: str | None = None) -> AsyncIterator[Edit]:
        locks, owners = [*thread_ids, lock] if lock else thread_ids, list[Owner]()
        try:
            async with self.database.transaction(locks) as sql:
                edit = Edit(sql, await _threads(sql, thread_ids), self._max_title_length)
                yield edit
                owners += await edit.save()
        finally:  # a commit may go through after its task is cancelled
            for owner in owners:
                self.listeners.wake(owner)

    async def listen(self) -> None:
        """Passes on other processes' changes, until it fails or is cancelled."""
        await self.database.listen(self.listeners.wake)

    async def write(self, query: str, *values: object) -> bool:
        """Runs one statement, and tells whether it returned anything."""
        async with self.database.transaction() as sql:
            return bool(await sql.fetch(query, *values))

    async def note(self, name: str) -> str | None:
        records = await self.database.fetch("SELECT value FROM notes WHERE name = $1", name)
        return records[0][0] if records else None

    async def save_note(self, name: str, value: str) -> None:
        await self.write(SAVE_NOTE, name, value)


async def _threads(sql: Sql, thread_ids: Collection[str]) -> dict[str, Thread]:
    if not thread_ids:
        return {}
    values = Values()
    query = f"SELECT thread_id, facts FROM threads WHERE thread_id IN ({values(*thread_ids)})"
    return {thread_id: decode(facts) for thread_id, facts in await sql.fetch(query, *values)}
