"""Which ends of runs are news, and how a mark is taken off."""

import asyncio
from uuid import uuid4

import pytest
from aiohttp import web

from tests.proxy.callers import backend, named
from tests.proxy.inbox.helpers import (
    FAILED,
    FINISHED,
    NEEDS_INPUT,
    both_databases,
    caught_up,
    flag,
    outcome,
    recorded,
    settled,
    start,
    unwatched,
)
from tests.support.fixtures import imported
from tests.support.runtime import Latch, seed
from tests.support.users import eventually, say
from threadgate_contracts import keys
from threadgate_proxy.model import merge
from threadgate_proxy.runtime import stalls

ENDS = {"Hello": FINISHED, "Please approve": NEEDS_INPUT, "Please fail": FAILED}


@pytest.mark.parametrize("way", ["background", "service key", "past the proxy", "new thread"])
async def test_a_run_that_no_client_follows_is_news(proxy, alice, direct, receiver, owner_key, way):
    async def run(text):
        thread_id = str(uuid4())
        if way == "new thread":
            await direct.threads.create(thread_id=thread_id, metadata={owner_key: alice.name})
        else:
            await alice.new_thread(thread_id=thread_id)
        if way == "service key":
            await backend(proxy, alice.name).chat(text, thread_id, "plain")
        else:
            await start(alice.sdk if way == "background" else direct, thread_id, text)
        await alice.sees(thread_id, unread=True)
        return thread_id

    thread_ids = await asyncio.gather(*map(run, ENDS))

    await settled(proxy)
    assert [receiver.events(id_) for id_ in thread_ids] == [[event] for event in ENDS.values()]
    assert (await alice.get("/previews"))["unread_count"] == 3


async def test_a_breakpoint_and_the_run_that_goes_on_from_it_are_each_news(proxy, alice, receiver):
    thread_id = await alice.new_thread()
    await start(alice.sdk, thread_id, "Hello", interrupt_before=["agent"])
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [NEEDS_INPUT])

    await alice.sdk.runs.create(thread_id, "plain")

    assert await outcome(proxy, alice, receiver, thread_id) == (True, [NEEDS_INPUT, FINISHED])


async def test_a_crons_run_is_news(proxy, alice, receiver):
    thread_id = await alice.new_thread()
    cron = {"assistant_id": "plain", "input": say("Daily report"), "schedule": "* * * * * *"}
    made = await alice.post(f"/threads/{thread_id}/runs/crons", cron)
    try:
        await alice.sees(thread_id, seconds=30, unread=True)
    finally:
        await alice.sdk.crons.delete(made["cron_id"])

    assert set(await eventually(lambda: receiver.events(thread_id))) == {FINISHED}


async def test_a_cancelled_run_is_no_news(proxy, alice, direct, receiver, runtime):
    async def cancel(sdk, action):
        thread_id, latch = await alice.chat("Hello", graph="plain"), Latch(runtime)
        await alice.sees(thread_id, status="idle")
        run_id = await start(sdk, thread_id, f"hold:{latch.name}")
        await eventually(latch.is_reached)
        await alice.sees(thread_id, status="busy")
        await sdk.runs.cancel(thread_id, run_id, wait=True, action=action)
        await alice.sees(thread_id, status="idle")

    ways = [(sdk, action) for sdk in (alice.sdk, direct) for action in ("interrupt", "rollback")]
    await asyncio.gather(*(cancel(*way) for way in ways))

    await settled(proxy)
    assert (await alice.ids(unread="true"), receiver.tried) == ([], [])


@pytest.mark.parametrize("is_outside", [False, True])
async def test_a_cancelled_follow_up_hides_no_answer(
    proxy, alice, direct, receiver, latch, is_outside
):
    [thread_id], sdk = await named(alice, "A chat"), direct if is_outside else alice.sdk
    await start(sdk, thread_id, f"hold:{latch.name}")
    await eventually(latch.is_reached)
    await alice.sees(thread_id, status="busy")
    await sdk.runs.cancel(thread_id, await start(sdk, thread_id, "Never mind"))
    for _ in range(2):  # the second finds nothing changed
        await proxy.parts.sync.refresh(thread_id)

    latch.release()

    await alice.sees(thread_id, unread=True)
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


async def test_a_watched_follow_up_that_is_cancelled_hides_no_outside_answer(
    proxy, alice, direct, receiver, latch
):
    [thread_id] = await named(alice, "A chat")
    await start(direct, thread_id, f"hold:{latch.name}")
    await eventually(latch.is_reached)
    await alice.sees(thread_id, status="busy")
    watching = asyncio.create_task(alice.chat("Never mind", thread_id, "plain"))
    [queued] = await eventually(lambda: direct.runs.list(thread_id, status="pending"))
    await alice.sdk.runs.cancel(thread_id, queued["run_id"])
    await watching
    await recorded(proxy)

    latch.release()

    await alice.sees(thread_id, unread=True)
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


async def test_a_follow_up_that_is_refused_as_a_run_ends_hides_no_answer(
    proxy, alice, spy, receiver, latch
):
    async def refuse_late(request, seen):
        if seen.method == "POST" and seen.path == f"/threads/{thread_id}/runs":
            latch.release()
            await recorded(proxy, but=1)
            await proxy.parts.sync.refresh(thread_id)  # so that no poll has a reason to
            return web.json_response({"detail": "Busy"}, status=409)
        return None

    thread_id = await alice.new_thread()
    await start(alice.sdk, thread_id, f"hold:{latch.name}")
    spy.intercept = refuse_late

    run = {"assistant_id": "plain", "input": say("More"), "multitask_strategy": "reject"}
    await alice.post(f"/threads/{thread_id}/runs", run, 409)

    await alice.sees(thread_id, unread=True)
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


@pytest.mark.parametrize("is_mid_record", [False, True])
async def test_neither_a_refused_follow_up_nor_a_failed_read_hides_an_answer(
    spy, spied, receiver, latch, monkeypatch, is_mid_record
):
    async def refuse_late(request, seen):
        if seen.method == "POST" and seen.path == f"/threads/{thread_id}/runs":
            latch.release()
            await (has_read.wait() if is_mid_record else recorded(spied, but=1))
            spy.intercept = None if is_mid_record else fail_once
            return web.json_response({"detail": "Busy"}, status=409)
        return None

    async def fail_once(request, seen):
        if seen.path == f"/threads/{thread_id}/runs":
            spy.intercept = None
            return web.Response(status=503)
        return None

    async def pause_the_record(thread):
        has_read.set()
        if is_mid_record:
            await is_refused.wait()
        return False

    user, has_read, is_refused = spied.user(), asyncio.Event(), asyncio.Event()
    monkeypatch.setattr(spied.parts.title_jobs, "is_wanted", pause_the_record)
    await start(user.sdk, thread_id := await user.new_thread(), f"hold:{latch.name}")
    await eventually(latch.is_reached)
    spy.intercept = refuse_late

    run = {"assistant_id": "plain", "input": say("More"), "multitask_strategy": "reject"}
    await user.post(f"/threads/{thread_id}/runs", run, 409)
    is_refused.set()

    assert await outcome(spied, user, receiver, thread_id) == (True, [FINISHED])
    assert spy.intercept is None


async def test_a_cancelled_follow_up_does_not_make_a_watched_answer_news(
    proxy, alice, receiver, latch
):
    thread_id = await alice.new_thread()
    watching = asyncio.create_task(alice.chat(f"hold:{latch.name}", thread_id, "plain"))
    await eventually(latch.is_reached)
    await alice.sdk.runs.cancel(thread_id, await start(alice.sdk, thread_id, "Never mind"))

    latch.release()
    await watching

    assert await outcome(proxy, alice, receiver, thread_id) == (False, [])


@pytest.mark.parametrize(
    ("text", "event", "seems_idle"),
    [("Hello", FINISHED, False), ("Hello", FINISHED, True), ("Please approve", NEEDS_INPUT, False)],
)
async def test_an_answer_that_comes_while_its_thread_is_being_read_is_news(
    proxy, alice, direct, spy, receiver, latch, text, event, seems_idle
):
    async def end_the_run(request, seen):
        if seen.path == f"/threads/{thread_id}/runs":
            spy.intercept = None
            latch.release()
            await direct.runs.join(thread_id, run_id)

    thread_id = await (alice.chat(text, graph="plain") if event == FINISHED else alice.new_thread())
    await settled(proxy)
    run_id = await start(direct, thread_id, f"hold:{latch.name} {text}")
    await eventually(latch.is_reached)
    await proxy.parts.sync.refresh(thread_id)
    if seems_idle:
        await direct.runs.cancel(thread_id, await start(direct, thread_id, "Never mind"))
    spy.intercept = end_the_run
    await flag(alice, thread_id, pinned=True)

    await alice.sees(thread_id, unread=True)
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [event])


async def test_a_first_run_that_ends_as_it_is_first_noticed_is_news(
    spy, spied, direct, receiver, latch, owner_key
):
    async def end_the_run(request, seen):
        if seen.path == f"/threads/{thread_id}/runs":
            spy.intercept = None
            latch.release()
            await direct.runs.join(thread_id, run_id)

    user = spied.user()
    thread_id = await seed(direct, None, "Imported", metadata={owner_key: user.name})
    await spied.parts.sync.refresh(thread_id)
    run_id = await start(direct, thread_id, f"hold:{latch.name}")
    await eventually(latch.is_reached)
    spy.intercept = end_the_run

    for _ in range(2):
        await spied.parts.sync.refresh(thread_id)

    assert await outcome(spied, user, receiver, thread_id) == (True, [FINISHED])


async def test_a_turn_that_is_watched_during_a_slow_read_is_no_news(spy, spied, receiver):
    async def chat_first(request, seen):
        spy.intercept = None
        await user.chat("Hello", thread_id, "plain")
        await recorded(spied)

    user = spied.user()
    thread_id = await user.new_thread()
    spy.intercept = chat_first

    await spied.parts.sync.refresh_many([thread_id])

    assert await outcome(spied, user, receiver, thread_id) == (False, [])


@pytest.mark.parametrize(
    ("asked", "status"), [("GET /runs", 404), ("GET /runs", 500), ("PATCH ", 404)]
)
async def test_one_stray_answer_loses_no_news(
    spy, start_proxy, direct, receiver, owner_key, asked, status
):
    async def answer_once(request, seen):
        await ended.wait()
        if f"{seen.method} {seen.path.removeprefix(f'/threads/{thread_id}')}" == asked:
            spy.intercept = None
            return web.Response(status=status)
        return None

    proxy, ended = await start_proxy(runtime_url=spy.url), asyncio.Event()
    await imported(proxy)
    spy.intercept = answer_once
    thread_id = (await direct.threads.create(metadata={owner_key: "ann"}))["thread_id"]
    await direct.runs.wait(thread_id, "plain", input=say("Hello"))
    ended.set()

    assert await eventually(lambda: receiver.events(thread_id)) == [FINISHED]
    assert spy.intercept is None
    assert (await direct.threads.get(thread_id))["metadata"].get(keys.UNREAD_AT)


async def test_a_run_that_ends_while_its_thread_is_denied_is_news(
    proxy, alice, direct, spy, receiver, latch
):
    async def deny(request, seen):
        is_search = seen.path == "/threads/search"
        return web.json_response([]) if is_search else web.Response(status=404)

    read, running = [await alice.chat("Hello", graph="plain") for _ in range(2)]
    await settled(proxy)
    run_id = await start(alice.sdk, running, f"hold:{latch.name}")
    spy.intercept = deny
    for thread_id in (read, running):
        await alice.http.get(f"/threads/{thread_id}/runs")
    assert await alice.ids() == []
    latch.release()
    await direct.runs.join(running, run_id)

    spy.intercept = None

    for thread_id in (read, running):
        await alice.preview(thread_id)
    assert await outcome(proxy, alice, receiver, read) == (False, [])
    assert await outcome(proxy, alice, receiver, running) == (True, [FINISHED])


async def test_what_is_no_run_is_no_news(proxy, alice, direct, receiver, owner_key):
    watched = await alice.chat("Please approve", graph="plain")
    seeded = await seed(direct, None, "Made by a script", metadata={owner_key: alice.name})
    await alice.sees(seeded)
    answer = {"messages": [{"type": "ai", "content": "Written by hand"}]}
    await alice.sdk.threads.update_state(seeded, answer, as_node="agent")
    await direct.threads.update_state(watched, answer, as_node="agent")
    await alice.sdk.runs.wait(None, "plain", input=say("Stateless"))

    await caught_up(alice, direct, watched)
    await settled(proxy)
    assert (await alice.ids(unread="true"), receiver.tried) == ([], [])


@both_databases
async def test_reading_shows_everywhere_and_moves_nothing(proxy, alice, bob):
    thread_id = await unwatched(alice)
    [newer] = await named(alice, "Newer")
    before = await alice.get("/previews")
    assert (before["unread_count"], (await bob.get("/previews"))["unread_count"]) == (1, 0)
    await flag(bob, thread_id, 404, unread=False)

    async with alice.events(**{"Last-Event-ID": before["revision"]}) as events:
        read = await flag(proxy.user(alice.name), thread_id, unread=False)
        async with asyncio.timeout(20):
            heard = await anext(data async for _, _, data in events if "unread" in (data or {}))

    changes = await alice.get("/previews/changes", since=before["revision"])
    assert (changes["previews"], changes["unread_count"]) == ([read], 0)
    assert (heard["thread_id"], heard["unread"], read["unread"]) == (thread_id, False, False)
    assert read["last_message_at"] == before["previews"][1]["last_message_at"]
    assert await alice.ids() == [newer, thread_id]


async def test_a_mark_sent_late_hides_no_newer_answer(proxy, alice, direct, receiver):
    thread_id = await unwatched(alice)
    for sdk in (alice.sdk, direct):
        seen = (await alice.preview(thread_id))["updated_at"]
        await settled(proxy)
        count = len(receiver.taken)
        await start(sdk, thread_id, "More")
        await eventually(lambda count=count: len(receiver.taken) > count)

        newer = await flag(alice, thread_id, unread=False, seen=seen)
        assert newer["unread"]

    assert not (await flag(alice, thread_id, unread=False, seen=newer["updated_at"]))["unread"]
    assert len({each.webhook_id for each in receiver.taken}) == 3


async def test_a_thread_marked_by_hand_is_unread_until_a_run_is_watched(proxy, alice, receiver):
    [thread_id] = await named(alice, "For later")
    for unread in (True, True, False, False, True):
        assert (await flag(alice, thread_id, unread=unread))["unread"] is unread

    await alice.chat("Hello", thread_id, "plain")

    assert await alice.ids(unread="true") == []
    assert await outcome(proxy, alice, receiver, thread_id) == (False, [])


async def test_bad_flags_change_nothing(alice):
    [thread_id] = await named(alice, "A chat")
    before = await flag(alice, thread_id, unread=True, folder="Work")
    now = before["updated_at"]
    for flags in (
        {},
        {"unread": None},
        {"unread": "no"},
        {"seen": now},
        {"unread": True, "seen": now},
        {"unread": False, "seen": "yesterday"},
        {"unread": False, "folder": " \u200b"},
        {"folder": ["Home"]},
    ):
        await flag(alice, thread_id, 422, **flags)
    forged = {keys.READ_AT: "9999", keys.UNREAD_AT: None, keys.FOLDER: "Forged"}
    await alice.http.patch(f"/threads/{thread_id}", json={"metadata": forged})

    after = await alice.preview(thread_id)
    assert (after["unread"], after["folder"]) == (True, "Work")


async def test_a_copy_is_read_and_stays_in_its_folder(proxy, alice, receiver):
    await flag(alice, original := await unwatched(alice), folder="Work")

    copy = (await alice.sdk.threads.copy(original))["thread_id"]

    await alice.sees(copy, folder="Work")
    assert await outcome(proxy, alice, receiver, copy) == (False, [])
    assert await alice.ids(unread="true") == [original]


async def test_a_watched_turn_asks_nothing_about_runs_and_writes_once(
    spy, start_proxy, monkeypatch
):
    # On a busy machine, a slow answer would bring a probe, and a slow patch another.
    monkeypatch.setattr(stalls, "SLOW_SECONDS", 60)
    monkeypatch.setattr(merge, "ARRIVAL_SECONDS", 60)
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=600, search_messages=False)
    await imported(proxy)
    user = proxy.user()
    thread_id = await user.chat("Hello", graph="plain")

    async def requests():
        await settled(proxy)
        spy.seen.clear()
        await user.sdk.runs.wait(thread_id, "plain", input=say("More"))
        await settled(proxy)
        return [(seen.method, seen.path.rpartition("/")[2]) for seen in spy.seen]

    wanted = [("POST", "wait"), ("PATCH", thread_id), ("POST", "search")]
    assert await requests() == wanted
    await flag(user, thread_id, unread=True)
    assert await requests() == wanted
    assert not (await user.preview(thread_id))["unread"]
