"""Streams that outlast a run end with their token, once the run under way has ended."""

import asyncio
import time
from contextlib import suppress

import aiohttp
import pytest

from tests.support.fixtures import one_database
from tests.support.users import eventually, say, token_for

pytestmark = one_database

TOKEN_SECONDS = 3
FILTER = {"channels": ["values", "lifecycle"]}
KINDS = ("thread stream", "event stream", "socket")


class Listeners:
    """One of each kind on a thread, with a token that is about to expire."""

    def __init__(self, session, cleanup):
        self.heard = dict.fromkeys(KINDS, "")
        self._session, self._cleanup = session, cleanup

    async def open(self, user, thread_id):
        session, path = self._session, f"/threads/{thread_id}/stream"
        self.expires_at = time.time() + TOKEN_SECONDS
        headers = {"x-api-key": token_for(user.name, TOKEN_SECONDS)}
        plain = await session.get(path, headers=headers)
        events = await session.post(f"{path}/events", json=FILTER, headers=headers)
        socket = await session.ws_connect(f"{path}/events", headers=headers)
        await socket.send_json({"id": 1, "method": "subscription.subscribe", "params": FILTER})
        assert (plain.status, events.status) == (200, 200)
        self._tasks = {}
        for kind, parts in zip(KINDS, (plain.content, events.content, socket), strict=True):
            self._tasks[kind] = asyncio.create_task(self._listen(kind, parts))
            self._cleanup.callback(self._tasks[kind].cancel)

    async def still_open(self, after_seconds):
        await asyncio.wait(self._tasks.values(), timeout=after_seconds)
        return [kind for kind, task in self._tasks.items() if not task.done()]

    def that_heard(self, text):
        return tuple(kind for kind in KINDS if text in self.heard[kind])

    async def _listen(self, kind, parts):
        with suppress(aiohttp.ClientError):
            async for part in parts:
                self.heard[kind] += str(part)


@pytest.fixture
async def listeners(proxy, cleanup):
    return Listeners(await cleanup.enter_async_context(aiohttp.ClientSession(proxy.url)), cleanup)


async def start_run(user, thread_id, text):
    params = {"assistant_id": "chat", "input": say(text), "multitask_strategy": "enqueue"}
    command = {"id": 1, "method": "run.start", "params": params}
    assert (await user.post(f"/threads/{thread_id}/commands", command))["type"] == "success"


async def test_streams_on_an_idle_thread_end_with_the_token(alice, listeners):
    await listeners.open(alice, await alice.new_thread())
    assert await listeners.still_open(TOKEN_SECONDS + 10) == []
    assert time.time() >= listeners.expires_at - 1


@pytest.mark.parametrize("next_run", ["queued", "cancelled", "later"])
async def test_the_run_under_way_is_heard_to_its_end_and_no_other(
    alice, listeners, latch, next_run
):
    thread_id = await alice.new_thread()
    await start_run(alice, thread_id, f"hold:{latch.name}")
    await eventually(latch.is_reached)
    await listeners.open(alice, thread_id)
    run = {"input": say("Too late"), "multitask_strategy": "enqueue"}
    if next_run != "later":
        queued = await alice.sdk.runs.create(thread_id, "chat", **run)
    if next_run == "cancelled":
        await alice.sdk.runs.cancel(thread_id, queued["run_id"])

    assert await listeners.still_open(listeners.expires_at + 1 - time.time()) == list(KINDS)
    latch.release()
    await eventually(lambda: listeners.that_heard("You said: hold") == KINDS)
    await start_run(alice, thread_id, "Too late")
    still_open = await listeners.still_open(10)
    assert (listeners.that_heard("Too late"), still_open) == ((), [])
