"""Past its token's expiry, a stream carries one run: whole, and whatever the Runtime's pace."""

import asyncio
import time

import aiohttp
from aiohttp import web

from tests.support.fixtures import one_database
from tests.support.users import eventually, say, token_for

pytestmark = one_database

TOKEN_SECONDS = 1.5


async def test_stray_and_slow_answers_neither_cut_nor_prolong_it(spy, spied, latch):
    user, strays = spied.user(), [503, 404]
    thread_id = await user.new_thread()
    await user.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await eventually(latch.is_reached)
    expires_at, has_ended = time.time() + TOKEN_SECONDS, asyncio.Event()

    async def err(request, seen):
        if seen.path.endswith("/join"):
            await has_ended.wait()
        is_look = (
            seen.method == "GET" and seen.path.endswith("/runs") and "status" not in seen.query
        )
        if is_look and strays and time.time() > expires_at:
            return web.Response(status=strays.pop())
        return None

    spy.intercept = err
    headers = {"x-api-key": token_for(user.name, TOKEN_SECONDS)}
    async with aiohttp.request(
        "GET", f"{spied.url}/threads/{thread_id}/stream", headers=headers
    ) as stream:
        await eventually(lambda: not strays)
        await user.sdk.runs.create(
            thread_id, "chat", input=say("Too late"), multitask_strategy="enqueue"
        )
        latch.release()
        heard = await asyncio.wait_for(stream.text(), 20)
    has_ended.set()

    assert "You said: hold" in heard
    assert "Too late" not in heard


async def test_a_run_is_whole_though_it_ends_while_the_runtime_is_asked(spy, spied, latch, direct):
    user, looks = spied.user(), []
    thread_id = await user.new_thread()
    await direct.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await eventually(latch.is_reached)
    later = await direct.runs.create(thread_id, "chat", input=say("Too late"))

    async def end_both_runs(request, seen):
        if seen.path.endswith("/runs"):
            looks.append(seen)
            if len(looks) == 2:
                latch.release()
                await direct.runs.join(thread_id, later["run_id"])

    spy.intercept = end_both_runs
    headers = {"x-api-key": token_for(user.name, TOKEN_SECONDS)}
    async with aiohttp.request(
        "GET", f"{spied.url}/threads/{thread_id}/stream", headers=headers
    ) as stream:
        heard = await asyncio.wait_for(stream.text(), 20)

    assert ("You said: hold" in heard, "Too late" in heard) == (True, False)
