"""Changing threads. Each change raises its owner's revision in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.owner import Owner, is_allowed
from threadgate_proxy.model.revision import new_epoch, number_for_now
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import title_of
from threadgate_proxy.store import rows, text_queue
from threadgate_proxy.store.database import Transaction

Kind = Literal["renamed", "updated", "deleted", "signed_out"]

# While replicas of two releases write, an owner's rows are of no one encoding.
_RAISE_REVISION = """
    INSERT INTO owners VALUES ($1, $2, $4, 0, 0, $5)
    ON CONFLICT (owner) DO UPDATE
    SET revision = CASE WHEN owners.revision + $3 > $4 THEN owners.revision + $3 ELSE $4 END,
        encoding = CASE WHEN owners.encoding = $5 THEN $5 ELSE '' END
    RETURNING revision
"""
# The log keeps only a thread's latest change of each kind, so it grows with threads, not time.
_LOG_CHANGE = """
    INSERT INTO changes VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (owner, thread_id, kind) DO UPDATE SET revision = $4, changed_at = $5
"""


class Edit:
    """Locked threads inside one transaction. `Index.editing` makes one and saves it."""

    def __init__(self, sql: Transaction, threads: dict[str, Thread], max_title_length: int) -> None:
        self.sql = sql
        self.threads = dict(threads)
        self._before = threads
        self._max_title_length = max_title_length

    def owned(self, thread_id: str, asking: Owner) -> Thread:
        """It may have been deleted or changed hands since access to it was checked."""
        thread = self.threads.get(thread_id)
        if thread is None or not is_allowed(asking, thread.owner):
            raise NotFound
        return thread

    def put(self, thread: Thread) -> Thread:
        title, before = title_of(thread, self._max_title_length), self._before.get(thread.thread_id)
        thread = replace(
            thread,
            title=title.text if title else None,
            title_source=title.source if title else None,
            version=before.version if before else 0,
        )
        if thread != before:
            thread = replace(thread, version=thread.version + 1)
        self.threads[thread.thread_id] = thread
        return thread

    def change(self, thread_id: str, **fields: Any) -> None:
        """Does nothing to a thread that is gone."""
        if (thread := self.threads.get(thread_id)) and thread.owner:
            self.put(replace(thread, **fields))

    async def write_rows(self, threads: Iterable[Thread]) -> None:
        await self.sql.many(rows.SAVE, [tuple(rows.columns(t).values()) for t in threads])

    async def raise_revision(self, owner: Owner, by: int) -> int:
        values = (owner, new_epoch(), by, number_for_now(), rows.ENCODING)
        return int((await self.sql.fetch(_RAISE_REVISION, *values))[0][0])

    async def log_sign_out(self, owner: Owner) -> None:
        revision = await self.raise_revision(owner, 1)
        await self.sql.fetch(_LOG_CHANGE, owner, "", "signed_out", revision, canonical.now())
        await self.sql.announce([owner])

    async def save(self) -> Sequence[Owner]:
        """Returns the owners whose threads changed."""
        changed = [t for id_, t in self.threads.items() if t != self._before.get(id_)]
        if not changed:
            return []
        await self.write_rows(changed)
        await text_queue.note_changes(
            self.sql, [(self._before.get(t.thread_id), t) for t in changed]
        )
        changes: dict[Owner, list[tuple[str, Kind]]] = defaultdict(list)
        for thread in changed:
            before = self._before.get(thread.thread_id)
            if before and before.owner and before.owner != thread.owner:
                await self._let_go(before)
                changes[before.owner].append((thread.thread_id, "deleted"))
            if thread.owner:
                changes[thread.owner].append((thread.thread_id, _kind(before, thread)))
        owners = sorted(changes)  # in one order, so that transactions cannot deadlock
        for owner in owners:
            await self._log(owner, changes[owner])
        await self.sql.announce(owners)
        return owners

    async def _let_go(self, thread: Thread) -> None:
        query = "DELETE FROM changes WHERE owner = $1 AND thread_id = $2"
        await self.sql.fetch(query, thread.owner, thread.thread_id)
        for table in ("jobs", "admissions", "followers"):
            await self.sql.fetch(f"DELETE FROM {table} WHERE thread_id = $1", thread.thread_id)

    async def _log(self, owner: Owner, changes: list[tuple[str, Kind]]) -> None:
        first = await self.raise_revision(owner, len(changes)) - len(changes) + 1
        now = canonical.now()
        entries = [
            (owner, id_, kind, revision, now)
            for revision, (id_, kind) in enumerate(changes, first)
            if kind == "deleted" or self.threads[id_].listed or self._was_listed(id_)
        ]
        if entries:
            await self.sql.many(_LOG_CHANGE, entries)

    def _was_listed(self, thread_id: str) -> bool:
        return thread_id in self._before and self._before[thread_id].listed


def _kind(before: Thread | None, after: Thread) -> Kind:
    if before is None or before.owner != after.owner or after.title_source in (None, "default"):
        return "updated"
    is_same = (before.title, before.title_source) == (after.title, after.title_source)
    return "updated" if is_same else "renamed"
