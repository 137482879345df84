"""Every way to follow a run counts, but only to its end."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest

from tests.proxy.callers import backend
from tests.proxy.inbox.helpers import FINISHED, caught_up, outcome, settled, start
from tests.support.runtime import Latch
from tests.support.users import eventually, say, sse_events

LIFECYCLE = {"channels": ["lifecycle"]}


@pytest.fixture
async def proxy(start_proxy):
    """Not behind the spy, which passes no WebSocket."""
    return await start_proxy()


async def _until(events, name):
    async for event in events:
        if event.get("params", {}).get("data", {}).get("event") == name:
            return
    raise AssertionError(f"no {name} event came")


@asynccontextmanager
async def join(user, thread_id, run_id, path="join"):
    """Like those below, gives a function that reads on to the run's end."""
    async with user.http.stream("GET", f"/threads/{thread_id}/runs/{run_id}/{path}") as response:
        yield response.aread


def rejoin(user, thread_id, run_id):
    return join(user, thread_id, run_id, "stream")


@asynccontextmanager
async def thread_stream(user, thread_id, run_id):
    async def to_the_end():
        async for _, _, data in sse_events(response):
            if data.get("status") == "run_done":
                return

    async with user.http.stream("GET", f"/threads/{thread_id}/stream") as response:
        yield to_the_end


@asynccontextmanager
async def event_stream(user, thread_id, run_id=None):
    path = f"/threads/{thread_id}/stream/events"
    async with user.http.stream("POST", path, json=LIFECYCLE) as response:
        events = (data async for _, _, data in sse_events(response))
        yield lambda name="completed": _until(events, name)


@asynccontextmanager
async def websocket(user, thread_id, run_id=None):
    url = str(user.http.base_url.join(f"/threads/{thread_id}/stream/events"))
    async with (
        aiohttp.ClientSession(headers=dict(user.http.headers)) as session,
        session.ws_connect(url) as socket,
    ):
        await socket.send_json({"id": 1, "method": "subscription.subscribe", "params": LIFECYCLE})
        events = (json.loads(frame.data) async for frame in socket)
        yield lambda name="completed": _until(events, name)


async def command(user, thread_id, text):
    run = {"assistant_id": "plain", "input": say(text)}
    start = {"id": 2, "method": "run.start", "params": run}
    return (await user.post(f"/threads/{thread_id}/commands", start))["result"]["run_id"]


async def followers(proxy, thread_id, count):
    query = "SELECT 1 FROM followers WHERE thread_id = $1 AND left_at = ''"

    async def are_there():
        return len(await proxy.parts.index.database.fetch(query, thread_id)) == count

    await eventually(are_there)


@pytest.mark.parametrize("follow", [join, rejoin, thread_stream, event_stream, websocket])
async def test_only_a_user_who_stays_to_the_end_has_read(proxy, alice, receiver, runtime, follow):
    async def run(caller, stays):
        thread_id, latch = await alice.new_thread(), Latch(runtime)
        run_id = await command(alice, thread_id, f"hold:{latch.name}")
        await eventually(latch.is_reached)
        async with follow(caller, thread_id, run_id) as to_the_end, asyncio.timeout(20):
            if stays:
                latch.release()
                await to_the_end()
        await followers(proxy, thread_id, 0)
        latch.release()
        return thread_id

    ways = [(alice, True), (alice, False), (backend(proxy, alice.name), True)]
    thread_ids = await asyncio.gather(*(run(*way) for way in ways))

    outcomes = [await outcome(proxy, alice, receiver, id_) for id_ in thread_ids]
    assert outcomes == [(False, []), (True, [FINISHED]), (True, [FINISHED])]


@pytest.mark.parametrize("path", ["stream", "wait"])
async def test_a_client_that_hangs_up_on_its_own_run_has_not_read(
    proxy, alice, receiver, latch, path
):
    thread_id = await alice.new_thread()
    run = {"assistant_id": "plain", "input": say(f"hold:{latch.name}"), "on_disconnect": "continue"}
    async with alice.http.stream("POST", f"/threads/{thread_id}/runs/{path}", json=run):
        await eventually(latch.is_reached)
    await eventually(lambda: not proxy.parts.streams.thread_ids)

    latch.release()

    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


@pytest.mark.parametrize("follow", [event_stream, websocket])
async def test_having_seen_one_end_is_not_having_seen_the_next(
    proxy, alice, receiver, runtime, latch, follow
):
    thread_id, first = await alice.new_thread(), Latch(runtime)
    await command(alice, thread_id, f"hold:{first.name}")
    await eventually(first.is_reached)
    async with follow(alice, thread_id) as until, asyncio.timeout(20):
        first.release()
        await until("completed")
        await settled(proxy)
        await command(alice, thread_id, f"hold:{latch.name}")
        await until("running")
        await eventually(latch.is_reached)
    await followers(proxy, thread_id, 0)

    latch.release()

    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


async def test_a_backends_run_is_read_by_one_who_joins_it(proxy, alice, direct, receiver, latch):
    thread_id = await alice.new_thread()
    run_id = await start(direct, thread_id, f"hold:{latch.name}")
    async with join(alice, thread_id, run_id) as to_the_end:
        latch.release()
        await to_the_end()

    await caught_up(alice, direct, thread_id)
    assert await outcome(proxy, alice, receiver, thread_id) == (False, [])


async def test_a_follower_counts_on_another_replica(start_proxy, shared_url, receiver, latch):
    one, other = [await start_proxy(database_url=shared_url) for _ in range(2)]
    user = one.user()
    thread_id = await user.new_thread()
    run_id = await start(user.sdk, thread_id, f"hold:{latch.name}")

    async with rejoin(other.user(user.name), thread_id, run_id) as to_the_end:
        latch.release()
        await to_the_end()

    assert await outcome(one, user, receiver, thread_id) == (False, [])
