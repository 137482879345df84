"""A run that its user did not follow is news, and what was said can be found."""

import asyncio

import pytest

from contracts.runtimes.steps import held_run
from tests.proxy.paging import page, summarized, write
from tests.support.users import eventually, say


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(sync_seconds=0.3, search_messages=True)


async def mark(user, thread_id, **flags):
    return await user.post(f"/threads/{thread_id}/flags", flags)


async def test_only_a_run_that_no_one_followed_turns_unread(alice, backend, latch):
    watched, joined, left, outside = await asyncio.gather(
        *(alice.chat("Tents", graph="plain") for _ in range(4))
    )
    run_id = await held_run(alice, latch, joined, "plain")
    async with alice.http.stream("GET", f"/threads/{joined}/runs/{run_id}/stream") as stream:
        latch.release()
        await stream.aread()
    await alice.sdk.runs.create(left, "plain", input=say("Pegs"))
    await backend.sdk.runs.wait(outside, "plain", input=say("Poles"))

    await alice.sees(left, unread=True)
    seen = await alice.sees(outside, unread=True)
    await alice.sees(joined, status="idle")
    assert set(await alice.ids(unread="false")) == {watched, joined}

    await mark(alice, outside, unread=False, seen=seen["updated_at"])
    assert await alice.ids(unread="true") == [left]


async def test_a_pause_and_a_failure_are_news_as_an_answer_is(alice, backend):
    async def leave(sdk, text):
        thread_id = await alice.chat("Tents", graph="plain")
        await alice.sees(thread_id, status="idle")
        await sdk.runs.create(thread_id, "plain", input=say(text))
        await alice.sees(thread_id, unread=True, status=ends[text])

    ends = {"Please approve": "interrupted", "Please fail": "error"}
    await asyncio.gather(*(leave(sdk, text) for sdk in (alice.sdk, backend.sdk) for text in ends))


async def test_a_new_index_has_the_same_marks_and_folders(proxy_running, tmp_path):
    async with proxy_running() as proxy:
        ann = proxy.user("ann")
        unread, read = await ann.new_thread(), await ann.new_thread()
        for thread_id in (unread, read):
            await ann.sdk.runs.create(thread_id, "plain", input=say("Tents"))
        for thread_id in (unread, read):
            await ann.sees(thread_id, unread=True)
        await mark(ann, read, unread=False, folder="Trips")

    async with proxy_running(database_url=f"sqlite:///{tmp_path}/new.db") as proxy:
        previews = await proxy.user("ann").previews()
    assert {each["thread_id"]: (each["unread"], each["folder"]) for each in previews} == {
        unread: (True, None),
        read: (False, "Trips"),
    }


async def test_a_message_is_found_and_opens_also_behind_a_summary(alice, backend):
    async def matches(word):
        return (await alice.get("/messages/search", q=word))["matches"]

    thread_id = await alice.chat("Tents", graph="plain")
    await write(alice, thread_id, summarized("summary", []))
    await backend.sdk.runs.wait(thread_id, "plain", input=say("Poles"))
    await eventually(lambda: matches("said pole"))

    [match] = await matches("said tent")
    opened = await page(alice, match["thread_id"], around=match["message_id"], limit=1)
    assert [each["content"] for each in opened["messages"]] == ["You said: Tents"]
