"""Wherever a title's copy into state is cut, the next message neither forks nor waits."""

import asyncio

import pytest
from aiohttp import web

from tests.support.fixtures import one_database
from tests.support.runtime import seed
from tests.support.users import eventually

pytestmark = one_database

SLOW_READ_SECONDS = 3.5


async def finished_thread(direct, user):
    """Returns its id, and the head that a client would have cached."""
    thread_id = await seed(direct, user.name, "Hello", graph="chat")
    return thread_id, (await user.sdk.threads.get_state(thread_id))["checkpoint"]


async def branches(direct, thread_id):
    history = await direct.threads.get_history(thread_id, limit=100)
    parents = [state["parent_checkpoint_id"] for state in history]
    return len(parents) - len(set(parents))


async def texts(direct, thread_id):
    return [m["content"] for m in (await direct.threads.get_state(thread_id))["values"]["messages"]]


async def assert_continued(direct, thread_id):
    assert await branches(direct, thread_id) == 0
    assert await texts(direct, thread_id) == ["Hello", "An answer.", "More", "You said: More"]


def is_state(seen, method):
    return seen.method == method and seen.path.endswith("/state")


@pytest.mark.parametrize("cut", ["before it acts", "after it acts", "and all that follow"])
async def test_a_503_at_any_request_of_a_rename_makes_no_branch(spy, spied, direct, cut):
    user = spied.user()
    sample, _ = await finished_thread(direct, user)
    spy.seen.clear()
    await user.rename(sample, "Mine")
    assert any(is_state(seen, "POST") for seen in spy.seen)
    steps = sum(sample in f"{seen.path} {seen.content}" for seen in spy.seen)
    heads = dict([await finished_thread(direct, user) for _ in range(steps)])
    until_cut = {thread_id: step for step, thread_id in enumerate(heads)}

    async def balancer(request, seen):
        for thread_id in [id_ for id_ in heads if id_ in f"{seen.path} {seen.content}"]:
            left, until_cut[thread_id] = until_cut[thread_id], until_cut[thread_id] - 1
            if left == 0 and cut != "before it acts":
                async with spy.send_on(request, seen) as answer:
                    await answer.read()
            if left == 0 or (left < 0 and cut == "and all that follow"):
                return web.Response(status=503)
        return None

    spy.intercept = balancer
    renames = [user.http.post(f"/threads/{id_}/title", json={"title": "Mine"}) for id_ in heads]
    await asyncio.gather(*renames)
    spy.intercept = None
    assert max(until_cut.values()) < 0
    await asyncio.gather(*(user.chat("More", id_, checkpoint=head) for id_, head in heads.items()))

    assert [await branches(direct, thread_id) for thread_id in heads] == [0] * steps
    for thread_id in heads:
        await assert_continued(direct, thread_id)


@pytest.mark.parametrize("is_after_the_write", [False, True])
async def test_a_message_is_not_held_behind_a_read_of_state(spy, spied, direct, is_after_the_write):
    user = spied.user()
    thread_id, head = await finished_thread(direct, user)
    is_held, go_on = asyncio.Event(), asyncio.Event()

    async def hold_one_answer(request, seen):
        has_written = any(is_state(earlier, "POST") for earlier in spy.seen)
        is_later_read = has_written and seen.path == "/threads/search"
        if is_later_read if is_after_the_write else is_state(seen, "GET"):
            spy.intercept = None
            async with spy.send_on(request, seen) as answer:
                stale = await answer.json()
            is_held.set()
            await go_on.wait()
            return web.json_response(stale)
        return None

    spy.intercept = hold_one_answer
    rename = asyncio.create_task(user.rename(thread_id, "Mine"))
    await eventually(is_held.is_set)
    turn = asyncio.create_task(user.chat("More", thread_id, checkpoint=head))
    try:
        await eventually(lambda: any(seen.path.endswith("/runs/stream") for seen in spy.seen), 4)
        await turn
    finally:
        go_on.set()
        await asyncio.gather(rename, turn)
    await assert_continued(direct, thread_id)
    assert await user.titles() == ["Mine"]


async def test_slow_reads_of_state_make_no_branch(spy, spied, direct):
    user = spied.user()
    thread_id, head = await finished_thread(direct, user)

    async def slow(request, seen):
        if is_state(seen, "GET"):
            await asyncio.sleep(SLOW_READ_SECONDS)

    spy.intercept = slow
    await user.rename(thread_id, "Mine")
    await user.chat("More", thread_id, checkpoint=head)
    await assert_continued(direct, thread_id)


async def test_an_edit_of_an_earlier_message_still_forks_after_a_cut(spy, spied, direct):
    user = spied.user()
    thread_id, earlier = await finished_thread(direct, user)
    await user.chat("To be edited", thread_id)

    async def lose_the_writes_answer(request, seen):
        if is_state(seen, "POST"):
            spy.intercept = None
            async with spy.send_on(request, seen) as answer:
                await answer.read()
            return web.Response(status=503)
        return None

    spy.intercept = lose_the_writes_answer
    await user.rename(thread_id, "Mine")
    assert spy.intercept is None
    await user.chat("Edited", thread_id, checkpoint=earlier)
    assert await branches(direct, thread_id) == 1
    assert await texts(direct, thread_id) == ["Hello", "An answer.", "Edited", "You said: Edited"]
