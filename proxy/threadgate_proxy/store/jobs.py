"""The queue of model titles: at most one job a thread.

| State    | token | due_at                 | The row shows         |
|----------|-------|------------------------|-----------------------|
| pending  | empty | past                   | pending               |
| running  | set   | future: it is a lease  | running               |
| orphaned | set   | past: taken as pending | running               |
| retrying | empty | future                 | the recorded failure  |
"""

import secrets
import time
from typing import NamedTuple

from threadgate_proxy.model.titles import is_owed_model_title
from threadgate_proxy.store.edit import Edit
from threadgate_proxy.store.index import Index

LEASE_SECONDS = 6
# An owner's jobs stand this far apart in the line, so that anyone else's goes ahead of a backlog.
SPACING_SECONDS = 600

_ENQUEUE = """
    INSERT INTO jobs VALUES ($1, $2, '', $6, $3, $4, $5)
    ON CONFLICT (thread_id) DO UPDATE SET failures = 0, regenerates = jobs.regenerates + $3,
        due_at = CASE WHEN jobs.token = '' THEN $2 ELSE jobs.due_at END
    RETURNING token
"""
_CLAIM = """
    UPDATE jobs SET token = $2, due_at = $3 WHERE thread_id = $1 AND due_at <= $4
    AND (SELECT COUNT(*) FROM jobs WHERE token != '' AND due_at > $4) < $5
    RETURNING thread_id, token, failures, regenerates
"""


class Job(NamedTuple):
    thread_id: str
    token: str
    failures: int
    # How often the user has asked for a new title. Zero for a thread's first one.
    regenerates: int


async def enqueue(
    edit: Edit, thread_id: str, *, regenerate: bool = False, failures: int = 0
) -> None:
    """`failures` uses up some of a new job's tries."""
    owner, place = edit.threads[thread_id].owner, await _next_place(edit, thread_id)
    values = (thread_id, time.time(), int(regenerate), owner, place, failures)
    [(token,)] = await edit.sql.fetch(_ENQUEUE, *values)
    edit.change(thread_id, job="running" if token else "pending")


async def enqueue_if_owed(edit: Edit, thread_id: str) -> None:
    if (thread := edit.threads.get(thread_id)) and is_owed_model_title(thread):
        await enqueue(edit, thread_id)


async def drop(edit: Edit, thread_id: str) -> None:
    await edit.sql.fetch("DELETE FROM jobs WHERE thread_id = $1", thread_id)
    edit.change(thread_id, job=None)


async def claim(index: Index, most_running: int) -> Job | None:
    query = "SELECT thread_id FROM jobs WHERE due_at <= $1 ORDER BY place LIMIT 1"
    due = await index.database.fetch(query, time.time())
    if not due:
        return None
    async with index.editing(due[0][0], lock="jobs") as edit:
        now, token = time.time(), secrets.token_hex(8)
        claimed = await edit.sql.fetch(
            _CLAIM, due[0][0], token, now + LEASE_SECONDS, now, most_running
        )
        if not claimed:
            return None
        edit.change(due[0][0], job="running")
        return Job(*claimed[0])


async def renew(index: Index, job: Job) -> bool:
    """False once a rename, a deletion or another replica has taken the job away."""
    query = "UPDATE jobs SET due_at = $1 WHERE thread_id = $2 AND token = $3 RETURNING token"
    return await index.write(query, time.time() + LEASE_SECONDS, job.thread_id, job.token)


async def finish(index: Index, job: Job, *, retry_in: float | None = None) -> None:
    async with index.editing(job.thread_id) as edit:
        query = "SELECT regenerates FROM jobs WHERE thread_id = $1 AND token = $2"
        held = await edit.sql.fetch(query, job.thread_id, job.token)
        if not held:
            return
        if held[0][0] != job.regenerates:
            await _put_back(edit, job, wait=0, failures=0)
        elif retry_in is not None:
            await _put_back(edit, job, wait=retry_in, failures=job.failures + 1)
        else:
            await drop(edit, job.thread_id)


async def release(index: Index, job: Job) -> None:
    """Hands back a job that was cut short."""
    async with index.editing(job.thread_id) as edit:
        await _put_back(edit, job, wait=0, failures=job.failures)


async def counts(index: Index) -> dict[str, int]:
    query = """
        SELECT COUNT(*) FILTER (WHERE due_at <= $1),
            COUNT(*) FILTER (WHERE due_at > $1 AND token != ''),
            COUNT(*) FILTER (WHERE due_at > $1 AND token = '')
        FROM jobs
    """
    [record] = await index.database.fetch(query, time.time())
    return dict(zip(("pending", "running", "retrying"), record, strict=True))


async def _next_place(edit: Edit, thread_id: str) -> float:
    owner = edit.threads[thread_id].owner if thread_id in edit.threads else ""
    [(last,)] = await edit.sql.fetch("SELECT MAX(place) FROM jobs WHERE owner = $1", owner)
    return max(time.time(), float(last or 0) + SPACING_SECONDS)


async def _put_back(edit: Edit, job: Job, *, wait: float, failures: int) -> None:
    query = """
        UPDATE jobs SET token = '', due_at = $1, failures = $2, place = $5
        WHERE thread_id = $3 AND token = $4 RETURNING token
    """
    place = await _next_place(edit, job.thread_id)
    if await edit.sql.fetch(query, time.time() + wait, failures, job.thread_id, job.token, place):
        edit.change(job.thread_id, job=None if wait else "pending")
