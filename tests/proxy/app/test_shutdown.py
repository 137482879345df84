"""SIGTERM to a real process."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import httpx
import pytest

from tests.support.users import eventually, say


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


async def open_stream(user, latch):
    """A task that gives the text of a run's stream, which the latch holds open."""
    path = f"/threads/{await user.new_thread()}/runs/stream"
    run = {"assistant_id": "chat", "input": say(f"hold:{latch.name}")}
    stream = asyncio.create_task(user.http.post(path, json=run))
    await eventually(latch.is_reached)
    return stream


async def terminate(process, user):
    async def is_unready():
        return (await user.http.get("/readyz")).status_code == 503

    process.process.terminate()
    await eventually(is_unready)


async def exit_code(process):
    await eventually(lambda: process.process.poll() is not None)
    return process.process.returncode


def read_index(process, query):
    with closing(sqlite3.connect(process.folder / "threadgate.db")) as connection:
        return connection.execute(query).fetchall()


async def test_a_stream_runs_to_its_end_while_new_requests_are_served(start_process, latch):
    process = await start_process(drain_seconds=600)
    user = process.user()
    stream = await open_stream(user, latch)
    async with user.events() as events:
        await terminate(process, user)
        assert "conversation_deleted" not in [kind async for _, kind, _ in events]  # and it ends
    assert await user.get("/healthz") == {"ok": True}
    listed = await user.http.get("/previews")
    assert (listed.status_code, listed.headers["Connection"]) == (200, "close")
    assert read_index(process, "SELECT name FROM leases")

    latch.release()
    assert "You said" in (await stream).text
    assert await exit_code(process) == 0
    assert read_index(process, "SELECT name FROM leases") == []


async def test_steady_traffic_is_not_cut_and_does_not_keep_the_process_alive(start_process, spy):
    async def slowly(request, seen):
        await asyncio.sleep(0.3 if seen.path == "/info" else 0)

    process = await start_process(runtime_url=spy.url, drain_seconds=600)
    spy.intercept = slowly
    user, statuses = process.user(), []

    async def keep_asking(delay):
        await asyncio.sleep(delay)
        # A connection that the kernel had queued when the port closed is reset, unread.
        with suppress(httpx.ConnectError, httpx.ReadError):
            while True:
                statuses.append((await user.http.get("/info")).status_code)

    clients = asyncio.gather(*(keep_asking(number * 0.04) for number in range(8)))
    await eventually(lambda: len(statuses) > 16)
    process.process.terminate()
    assert await exit_code(process) == 0
    await clients
    assert statuses == [200] * [seen.path for seen in spy.seen].count("/info")


@pytest.mark.parametrize("ending", ["deadline", "second signal"])
async def test_a_stream_that_will_not_end_is_broken_off(ending, start_process, latch):
    process = await start_process(drain_seconds=0.5 if ending == "deadline" else 600)
    user = process.user()
    stream = await open_stream(user, latch)
    if ending == "second signal":
        await terminate(process, user)
    process.process.terminate()
    with pytest.raises(httpx.TransportError):  # an orderly end would pass for success
        await stream
    assert await exit_code(process) == 0
    assert read_index(process, "SELECT name FROM leases") == []


async def test_a_title_job_is_handed_back(start_process, latch):
    process = await start_process()
    await process.user().chat(f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    process.process.terminate()
    assert await exit_code(process) == 0
    assert read_index(process, "SELECT token, failures FROM jobs") == [("", 0)]
