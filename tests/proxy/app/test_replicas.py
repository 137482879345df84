"""Replicas on one PostgreSQL database need no sticky routing."""

import asyncio

import asyncpg
import pytest

from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually
from threadgate_proxy.service import lists


@pytest.fixture
def database_url(shared_url):
    return shared_url


@pytest.fixture(autouse=True)
def no_heartbeats(monkeypatch):
    """Each would make a stream read the log, and hide a notice that never came."""
    monkeypatch.setattr(lists, "HEARTBEAT_SECONDS", 3600)


async def renamed_to(stream):
    async with asyncio.timeout(20):
        async for _, kind, data in stream:
            if kind == "conversation_renamed":
                return data["title"]
    return None


async def test_a_rename_shows_in_the_very_next_list_from_another_replica(start_proxy):
    one, other = await asyncio.gather(start_proxy(sync_seconds=600), start_proxy(sync_seconds=600))
    here = one.user()
    there = other.user(here.name)
    thread_id = await here.new_thread()
    for number, (writer, reader) in enumerate([(here, there), (there, here)] * 3):
        tag = (await reader.http.get("/previews", params={"limit": 200})).headers["ETag"]
        await writer.rename(thread_id, f"Title {number}")
        assert await reader.titles() == [f"Title {number}"]
        [found] = await reader.sdk.threads.search()
        assert found["values"]["title"] == f"Title {number}"
        again = await reader.http.get("/previews", headers={"If-None-Match": tag})
        assert again.status_code == 200


async def test_events_cross_replicas_and_catch_up_after_a_lost_connection(start_proxy, shared_url):
    writer = (await start_proxy()).user()
    reader = (await start_proxy()).user(writer.name)
    thread_id = await writer.new_thread()
    listeners = """
        SELECT pid FROM pg_stat_activity WHERE datname = current_database()
        AND (query LIKE 'LISTEN%' OR query = 'SELECT 1')
    """
    admin = await asyncpg.connect(shared_url)

    async def both_listen():
        return len(await admin.fetch(listeners)) == 2

    async with reader.events() as stream:
        await eventually(both_listen)
        await writer.rename(thread_id, "Heard")
        assert await renamed_to(stream) == "Heard"
        await admin.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM ({listeners}) l")
        await writer.rename(thread_id, "Missed")
        assert await renamed_to(stream) == "Missed"
    await admin.close()


async def test_sync_runs_on_one_replica_and_fails_over(start_proxy, database_link, spy, direct):
    def pollers():
        polls = [seen for seen in spy.seen if b'"sort_by":"updated_at"' in seen.content]
        return [seen.headers["x-api-key"] for seen in polls]

    options = {"runtime_url": spy.url, "sync_seconds": 0.2}
    await start_proxy(**options, runtime_api_key="first", database_url=database_link.database_url)
    second = await start_proxy(**options, runtime_api_key="second")
    await imported(second)
    spy.seen.clear()  # each replica asks once as it starts
    await eventually(lambda: len(pollers()) > 8)
    assert set(pollers()) == {"first"}

    database_link.cut()
    user = second.user()
    await user.sees(await seed(direct, user.name, "Made behind its back"))
    await eventually(lambda: "second" in pollers())
    await database_link.mend()
    spy.seen.clear()
    await eventually(lambda: len(pollers()) > 12)
    assert set(pollers()) == {"second"}
