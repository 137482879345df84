"""A request that is refused inside a transaction costs no connection."""

import asyncio

import asyncpg
import pytest

from tests.proxy.bodies import RUN
from tests.support.users import eventually

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)

BACKENDS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'threadgate'
"""


@pytest.fixture
async def backends(database_url, cleanup):
    connection = await asyncpg.connect(database_url)
    cleanup.push_async_callback(connection.close)

    async def read():
        return {record["pid"] for record in await connection.fetch(BACKENDS)}

    return read


async def test_a_run_over_the_limit(alice, backends, monkeypatch):
    monkeypatch.setattr("threadgate_proxy.store.admissions.MAX_OPEN_RUNS", 1)
    thread_id, run = await alice.new_thread(), {**RUN, "after_seconds": 600}
    await alice.post(f"/threads/{thread_id}/runs", run)
    before = await backends()

    for _ in range(12):
        await alice.post(f"/threads/{thread_id}/runs", run, 429)
    await alice.sdk.threads.delete(thread_id)
    assert before
    assert before <= await backends()


async def test_runs_on_a_thread_that_is_deleted_while_they_wait(spy, spied, backends):
    user = spied.user()
    thread_id, is_held, go_on = await user.new_thread(), asyncio.Event(), asyncio.Event()

    async def hold_the_deletion(request, seen):
        if seen.method == "DELETE":
            is_held.set()
            await go_on.wait()

    spy.intercept = hold_the_deletion
    deletion = asyncio.create_task(user.sdk.threads.delete(thread_id))
    await eventually(is_held.is_set)
    runs = asyncio.gather(*(user.post(f"/threads/{thread_id}/runs", RUN, 404) for _ in range(8)))
    # A whole turn elsewhere outlasts their way to the thread.
    await spied.user().chat("Hello")
    before = await backends()

    go_on.set()
    await asyncio.gather(deletion, runs)
    await user.new_thread()
    assert before
    assert before <= await backends()
