"""Runs and state writes that were let through, and whose end the index has yet to see."""

import asyncio
import secrets
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from threadgate_proxy.model.errors import TooMany
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.store import leases
from threadgate_proxy.store.database import Values
from threadgate_proxy.store.edit import Edit
from threadgate_proxy.store.index import Index

# Each run under way holds a connection to the Runtime.
MAX_OPEN_RUNS = 500


@dataclass
class Admission:
    # Empty for a stateless run, until the Runtime has made its thread.
    thread_id: str = ""
    # When its turn began. Empty for a write that is no turn.
    turn_at: str = ""
    admission_id: str = field(default_factory=lambda: secrets.token_hex(12))


async def add(
    index: Index, admission: Admission, owner: Owner, replica: str, seconds: float
) -> Thread:
    """Waits for the thread's lease, and up to `seconds` for a run's end to be recorded.

    Only between runs does a thread show how the first ended. Returns it as it then stands.
    """
    ending = "SELECT 1 FROM admissions WHERE thread_id = $1 AND lists_wait_until > $2"
    until = time.time() + seconds  # each client that joins a finished run renews the hold
    while True:
        async with index.editing(admission.thread_id, lock=owner) as edit:
            thread, now = edit.owned(admission.thread_id, owner), time.time()
            if not (
                await leases.is_held(edit.sql, thread.thread_id)
                or (now < until and await edit.sql.fetch(ending, thread.thread_id, now))
            ):
                await _insert(edit, [admission], owner, replica, are_runs=bool(admission.turn_at))
                edit.change(
                    thread.thread_id,
                    open_turn_at=max(thread.open_turn_at, admission.turn_at),
                    admissions=thread.admissions + 1,
                )
                return thread
        await asyncio.sleep(leases.RETRY_SECONDS)


async def add_stateless(index: Index, new: Sequence[Admission], owner: Owner, replica: str) -> None:
    async with index.editing(lock=owner) as edit:
        await _insert(edit, new, owner, replica, are_runs=True)


async def add_for_reading(edit: Edit, thread: Thread, replica: str) -> None:
    """One that lets nothing through. It stays until the thread has been read at rest."""
    await _insert(edit, [Admission(thread.thread_id)], thread.owner, replica, are_runs=False)


async def name_thread(index: Index, admission: Admission) -> None:
    query = "UPDATE admissions SET thread_id = $1 WHERE admission_id = $2"
    await index.write(query, admission.thread_id, admission.admission_id)


async def remove(edit: Edit, admission: Admission) -> None:
    await edit.sql.fetch("DELETE FROM admissions WHERE admission_id = $1", admission.admission_id)
    query = "SELECT MAX(turn_at) FROM admissions WHERE thread_id = $1"
    [(turn_at,)] = await edit.sql.fetch(query, admission.thread_id)
    if thread := edit.threads.get(admission.thread_id):
        edit.change(thread.thread_id, open_turn_at=turn_at or "", admissions=thread.admissions + 1)


async def threads_with_any(index: Index, thread_ids: Sequence[str]) -> set[str]:
    values = Values()
    query = f"SELECT thread_id FROM admissions WHERE thread_id IN ({values('-', *thread_ids)})"
    return {thread_id for (thread_id,) in await index.database.fetch(query, *values)}


async def hold_lists(
    index: Index, thread_id: str, admission_id: str | None, seconds: float
) -> None:
    """The owner's lists wait that long for this admission, or any on the thread, to be removed."""
    query = """
        UPDATE admissions SET lists_wait_until = $1
        WHERE thread_id = $2 AND admission_id = COALESCE($3, admission_id) AND lists_wait_until < $1
    """
    await index.write(query, time.time() + seconds, thread_id, admission_id)


async def own_or_orphaned(
    index: Index, replica: str, but: Container[str]
) -> list[tuple[Admission, str]]:
    """With their replicas. A replica is alive while it holds a lease of its own name."""
    query = f"""
        SELECT thread_id, turn_at, admission_id, replica FROM admissions
        WHERE replica = $1 OR replica NOT IN ({leases.HELD})
    """
    records = await index.database.scan(query, replica, time.time())
    return [(Admission(*record[:3]), record[3]) for record in records if record[2] not in but]


async def take_over(index: Index, admission: Admission, *, old: str, new: str) -> bool:
    query = (
        "UPDATE admissions SET replica = $1 WHERE admission_id = $2 AND replica = $3 RETURNING 1"
    )
    return await index.write(query, new, admission.admission_id, old)


async def _insert(
    edit: Edit, new: Sequence[Admission], owner: Owner, replica: str, *, are_runs: bool
) -> None:
    [(count,)] = await edit.sql.fetch("SELECT COUNT(*) FROM admissions WHERE owner = $1", owner)
    if are_runs and count + len(new) > MAX_OPEN_RUNS:
        raise TooMany(f"Over the limit of {MAX_OPEN_RUNS} runs that are queued or running.")
    rows = [(a.admission_id, a.thread_id, owner, replica, a.turn_at) for a in new]
    await edit.sql.many("INSERT INTO admissions VALUES ($1, $2, $3, $4, $5, 0)", rows)
