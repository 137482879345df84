"""Ends of runs that meet another turn, or a request that fails."""

import asyncio

import pytest
from aiohttp import web

from tests.proxy.inbox.helpers import FINISHED, NEEDS_INPUT, outcome, recorded, start
from tests.support.users import eventually, say
from threadgate_proxy.runtime import runs


def hold_stream(spy, text):
    """The stream of the run with this text stays open until the returned event is set."""

    async def hold(request, seen):
        if not (seen.path.endswith("/runs/stream") and text.encode() in seen.content):
            return None
        async with spy.send_on(request, seen) as upstream:
            kept = {name: upstream.headers[name] for name in ("Content-Type", "Content-Location")}
            response = web.StreamResponse(headers=kept)
            await response.prepare(request)
            await may_end.wait()
            return response

    may_end, spy.intercept = asyncio.Event(), hold
    return may_end


@pytest.mark.parametrize("is_watched", [False, True])
async def test_a_cancelled_follow_up_whose_stream_ends_last_changes_nothing(
    spy, spied, direct, receiver, latch, is_watched
):
    user, may_end = spied.user(), hold_stream(spy, "Never mind")
    thread_id = await user.new_thread()
    send = user.sdk.runs.wait if is_watched else user.sdk.runs.create
    first = asyncio.create_task(send(thread_id, "plain", input=say(f"hold:{latch.name}")))
    await eventually(latch.is_reached)
    second = asyncio.create_task(user.chat("Never mind", thread_id, "plain"))
    [queued] = await eventually(lambda: direct.runs.list(thread_id, status="pending"))
    await user.sdk.runs.cancel(thread_id, queued["run_id"])
    latch.release()
    await first
    await recorded(spied, but=1)

    may_end.set()
    await second

    wanted = (False, []) if is_watched else (True, [FINISHED])
    assert await outcome(spied, user, receiver, thread_id) == wanted


async def test_a_watched_answer_that_ends_after_its_cancelled_follow_up_is_no_news(
    spy, spied, receiver, latch
):
    user, may_end = spied.user(), hold_stream(spy, latch.name)
    thread_id = await user.new_thread()
    watching = asyncio.create_task(user.chat(f"hold:{latch.name}", thread_id, "plain"))
    await eventually(latch.is_reached)
    await user.sdk.runs.cancel(thread_id, await start(user.sdk, thread_id, "Never mind"))
    latch.release()
    await recorded(spied, but=1)

    may_end.set()
    await watching

    assert await outcome(spied, user, receiver, thread_id) == (False, [])


async def test_many_cancelled_follow_ups_hide_no_answer(spied, receiver, latch):
    user = spied.user()
    thread_id = await user.new_thread()
    await start(user.sdk, thread_id, f"hold:{latch.name}")
    await eventually(latch.is_reached)
    for _ in range(runs.FEW):
        await user.sdk.runs.cancel(thread_id, await start(user.sdk, thread_id, "Never mind"))

    latch.release()

    assert await outcome(spied, user, receiver, thread_id) == (True, [FINISHED])


async def test_a_pause_is_not_taken_for_the_end_of_a_cancelled_follow_up(
    spied, direct, receiver, latch
):
    user = spied.user()
    thread_id = await user.new_thread()
    run_id = await start(direct, thread_id, f"hold:{latch.name} Please approve")
    await eventually(latch.is_reached)
    await spied.parts.sync.refresh(thread_id)
    await user.sdk.runs.cancel(thread_id, await start(user.sdk, thread_id, "Never mind"))

    latch.release()

    assert await outcome(spied, user, receiver, thread_id) == (True, [NEEDS_INPUT])
    assert receiver.taken[0].webhook_id == f"msg_{run_id}"


@pytest.mark.parametrize("breakpoints", [None, ["agent"]])
async def test_a_cancelled_run_does_not_make_an_old_pause_news(spied, receiver, breakpoints):
    user = spied.user()
    thread_id = await user.chat("Please approve", graph="plain", interrupt_before=breakpoints)
    await recorded(spied)

    await user.sdk.runs.cancel(thread_id, await start(user.sdk, thread_id, "No", after_seconds=600))

    assert await outcome(spied, user, receiver, thread_id) == (False, [])


async def test_a_state_write_hides_no_answer(spied, direct, receiver):
    user = spied.user()
    thread_id = await user.new_thread()
    await direct.runs.wait(thread_id, "plain", input=say("Hello"))

    note = {"messages": [{"type": "ai", "content": "Written by hand"}]}
    await user.sdk.threads.update_state(thread_id, note, as_node="agent")

    assert await outcome(spied, user, receiver, thread_id) == (True, [FINISHED])


async def test_a_failed_request_does_not_make_a_watched_answer_news(spy, spied, receiver):
    async def fail_once(request, seen):
        if seen.method == "PATCH":
            spy.intercept = None
            return web.Response(status=503)
        return None

    user = spied.user()
    thread_id = await user.new_thread()
    spy.intercept = fail_once

    await user.chat("Hello", thread_id, "plain")

    assert await outcome(spied, user, receiver, thread_id) == (False, [])
    assert spy.intercept is None
