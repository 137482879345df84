"""No way round a limit lets one user take more than their share."""

import asyncio
import json
from contextlib import suppress

import aiohttp
import pytest

from tests.support.fixtures import one_database
from tests.support.users import eventually, say

LIMIT = 3


@pytest.fixture
def few_runs(monkeypatch):
    monkeypatch.setattr("threadgate_proxy.store.admissions.MAX_OPEN_RUNS", LIMIT)


@pytest.fixture
def held_run(latch):
    return {"assistant_id": "plain", "input": say(f"hold:{latch.name}")}


@one_database
@pytest.mark.parametrize("way", ["one by one", "batch", "batch that is kept"])
async def test_stateless_runs_count_towards_the_limit(alice, bob, few_runs, held_run, latch, way):
    thread_runs = f"/threads/{await alice.new_thread()}/runs"
    run = held_run | ({"on_completion": "keep"} if "kept" in way else {})
    if way == "one by one":
        for _ in range(LIMIT):
            await alice.post("/runs", run)
    else:
        await alice.post("/runs/batch", [run] * LIMIT)

    for path in (thread_runs, "/runs", "/runs/wait", "/runs/stream"):
        assert f"{LIMIT} runs" in (await alice.post(path, run, 429))["detail"]
    await alice.post("/runs/batch", [run], 429)
    await bob.post("/runs", run)
    latch.release()

    async def has_room():
        return (await alice.http.post("/runs/batch", json=[run] * LIMIT)).is_success

    await eventually(has_room)


@one_database
async def test_a_batch_over_the_limit_starts_nothing(spy, spied, few_runs, held_run):
    user = spied.user()
    await user.post("/runs/batch", [held_run] * (LIMIT + 1), 429)
    assert not any(b"hold:" in seen.content for seen in spy.seen)
    await user.post("/runs/batch", [held_run] * LIMIT)


async def test_concurrent_patches_cannot_pass_the_size_of_metadata(start_proxy, direct):
    user = (await start_proxy(max_metadata_bytes=10_000)).user()
    thread_id = await user.new_thread()
    bodies = [{"metadata": {f"key{number}": "x" * 4000}} for number in range(12)]
    answers = await asyncio.gather(
        *(user.http.patch(f"/threads/{thread_id}", json=body) for body in bodies)
    )
    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [413] * 10
    assert len(json.dumps((await direct.threads.get(thread_id))["metadata"])) < 10_000


@pytest.fixture
async def connect(cleanup):
    session = await cleanup.enter_async_context(aiohttp.ClientSession())

    async def connect(proxy, user, thread_id):
        url = f"{proxy.url}/threads/{thread_id}/stream/events"
        socket = session.ws_connect(url, headers={"x-api-key": user.token})
        return await cleanup.enter_async_context(socket)

    return connect


@one_database
async def test_websockets_are_limited_and_given_back(proxy, alice, bob, connect):
    thread_id = await alice.new_thread()
    sockets = [await connect(proxy, alice, thread_id) for _ in range(32)]
    with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
        await connect(proxy, alice, thread_id)
    assert not (await connect(proxy, bob, await bob.new_thread())).closed
    await sockets[0].close()

    async def has_room():
        try:
            return await connect(proxy, alice, thread_id) is not None
        except aiohttp.WSServerHandshakeError:
            return False

    await eventually(has_room)


@one_database
@pytest.mark.parametrize(
    ("settings", "limit"), [({"max_body_bytes": 50_000}, 50_000), ({}, 16 * 1024 * 1024)]
)
async def test_a_frame_over_the_limit_closes_its_socket(start_proxy, connect, settings, limit):
    proxy = await start_proxy(**settings)
    user = proxy.user()
    socket = await connect(proxy, user, await user.new_thread())
    subscribe = {"id": 1, "method": "subscription.subscribe", "params": {"channels": ["values"]}}

    await socket.send_str(json.dumps(subscribe).ljust(limit - 1))
    assert (await socket.receive_json(timeout=20))["type"] == "success"
    # The socket may be closed while the frame is still being written.
    with suppress(ConnectionError):
        await socket.send_str(json.dumps(subscribe).ljust(limit + 1))
    assert (await socket.receive(timeout=20)).type is not aiohttp.WSMsgType.TEXT
    assert socket.closed
