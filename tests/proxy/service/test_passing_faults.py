"""A gateway's passing fault costs no thread its model title, and no list a thread."""

import pytest
from aiohttp import web

from tests.support.fixtures import imported, one_database
from tests.support.users import eventually, say

pytestmark = one_database


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


@pytest.fixture
async def proxy(spy, start_proxy, monkeypatch):
    monkeypatch.setattr("threadgate_proxy.service.sweep.SECOND_LOOK_SECONDS", (0.2, 0.4))
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.1)
    await imported(proxy)
    return proxy


async def no_threads(request, seen):
    if seen.path == "/threads/search":
        return web.json_response([])
    if seen.path.startswith("/threads/"):
        return web.json_response({"detail": "Thread not found"}, status=404)
    return None


async def test_an_empty_runtime_at_the_end_of_a_turn(spy, alice, latch):
    async def empty_from_the_next_write(request, seen):
        """Not sooner, or the stream would be cut."""
        if seen.method != "PATCH":
            return None
        spy.intercept = no_threads
        return await no_threads(request, seen)

    thread_id = await alice.new_thread()
    async for part in alice.sdk.runs.stream(thread_id, "chat", input=say(f"hold:{latch.name}")):
        if part.event == "metadata":
            spy.intercept = empty_from_the_next_write
            latch.release()

    async def is_missing():
        return await alice.ids() == []

    await eventually(is_missing)
    spy.intercept = None

    await alice.sees(thread_id, seconds=10, title_source="auto")


async def test_two_stray_404s_for_the_titler(spy, proxy, alice):
    strays = [404, 404]

    async def deny_the_titler(request, seen):
        if strays and b"threadgate_titler" in seen.content:
            return web.Response(status=strays.pop())
        return None

    proxy.parts.assistants._of_graphs.clear()
    spy.intercept = deny_the_titler
    await alice.chat("Boots")
    await eventually(lambda: not strays)

    await alice.sees(await alice.chat("Tents"), seconds=10, title_source="auto")


async def test_an_empty_runtime_that_outlasts_the_second_looks(spy, proxy, alice, direct):
    old = (await direct.threads.create(metadata={"threadgate_owner": alice.name}))["thread_id"]
    await alice.rename(old, "Old")
    spy.intercept = no_threads
    assert (await alice.http.get(f"/threads/{old}")).status_code == 404
    spy.seen.clear()
    await eventually(lambda: sum(seen.path == "/threads/search" for seen in spy.seen) > 20)
    assert await alice.ids() == []
    spy.intercept = None

    await alice.sees(old, title="Old")
