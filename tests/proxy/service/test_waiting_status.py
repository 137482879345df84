"""A thread is listed as `interrupted` exactly when it waits for its user."""

import asyncio

import pytest

from tests.support.fixtures import one_database
from tests.support.runtime import Latch
from tests.support.users import eventually, say
from threadgate_proxy.service import runs
from threadgate_proxy.store import admissions

pytestmark = one_database

YES = {"command": {"resume": "yes"}}


class Story:
    """What a user does on one new thread."""

    def __init__(self, user, thread_id, latch, action):
        self.user, self.thread_id, self.latch, self.action = user, thread_id, latch, action

    async def turn(self, text, **options):
        await self.user.chat(text, self.thread_id, **options)

    async def stop(self, *, while_running, **options):
        runs = self.user.sdk.runs
        delay = None if while_running else 600
        run = await runs.create(self.thread_id, "chat", after_seconds=delay, **options)
        if while_running:
            await eventually(self.latch.is_reached)
        await runs.cancel(self.thread_id, run["run_id"], action=self.action)


async def approval(story):
    await story.turn("approve")


async def breakpoint_(story):
    await story.turn("Hello", interrupt_before=["agent"])


async def approved(story):
    await story.turn("approve")
    await story.user.sdk.runs.wait(story.thread_id, "chat", **YES)


async def answer_stopped(story):
    await story.stop(while_running=True, input=say(f"hold:{story.latch.name}"))


async def answer_stopped_before_it_began(story):
    await story.turn("Hello")
    await story.stop(while_running=False, input=say("More"))


async def approved_and_stopped_at_once(story):
    await story.turn("approve")
    await story.stop(while_running=False, **YES)


async def approved_and_stopped_while_running(story):
    story.latch.release()
    await story.turn(f"hold:{story.latch.name} approve")
    story.latch.reset()
    await story.stop(while_running=True, **YES)


async def breakpoint_continued_and_stopped_at_once(story):
    await breakpoint_(story)
    await story.stop(while_running=False)


async def answer_after_a_breakpoint_stopped(story):
    await breakpoint_(story)
    story.action = "interrupt"  # a rollback would return to the breakpoint
    await answer_stopped(story)


STATUS_AFTER = {
    approval: "interrupted",
    breakpoint_: "interrupted",
    approved: "idle",
    answer_stopped: "idle",
    answer_stopped_before_it_began: "idle",
    approved_and_stopped_at_once: "interrupted",
    approved_and_stopped_while_running: "interrupted",
    breakpoint_continued_and_stopped_at_once: "interrupted",
    answer_after_a_breakpoint_stopped: "idle",
}


async def assert_statuses(user, stories):
    wanted = {story.__name__: STATUS_AFTER[story] for story in stories.values()}
    shown = {}

    def by_story(threads):
        return {stories[thread["thread_id"]].__name__: thread["status"] for thread in threads}

    async def agrees():
        shown.update(by_story(await user.previews()))
        return shown == wanted

    try:
        await eventually(agrees, 10)
    finally:
        assert shown == wanted
    assert by_story(await user.sdk.threads.search()) == wanted
    waiting = {name: status for name, status in wanted.items() if status == "interrupted"}
    assert by_story(await user.sdk.threads.search(status="interrupted")) == waiting
    assert await user.sdk.threads.count(status="interrupted") == len(waiting)


@pytest.mark.parametrize("action", ["interrupt", "rollback"])
async def test_after_pauses_and_stops_and_on_a_new_index(runtime, proxy_running, tmp_path, action):
    async with proxy_running() as proxy:
        user = proxy.user()
        stories = {await user.new_thread(): story for story in STATUS_AFTER}
        await asyncio.gather(
            *(story(Story(user, id_, Latch(runtime), action)) for id_, story in stories.items())
        )
        await assert_statuses(user, stories)
        for thread_id in stories:
            await user.rename(thread_id, "Renamed")
        await assert_statuses(user, stories)

    async with proxy_running(database_url=str(tmp_path / "rebuilt.db")) as proxy:
        await assert_statuses(proxy.user(user.name), stories)


async def test_a_stopped_answer_stays_idle_once_its_run_is_deleted(alice, latch):
    story = Story(alice, thread_id := await alice.new_thread(), latch, "interrupt")
    await answer_stopped(story)
    await alice.sees(thread_id, status="idle")
    [run] = await alice.sdk.runs.list(thread_id)
    await alice.sdk.runs.delete(thread_id, run["run_id"])

    assert (await alice.post(f"/threads/{thread_id}/flags", {"pinned": True}))["status"] == "idle"


@pytest.mark.parametrize("is_polled_first", [False, True])
async def test_an_answer_stopped_outside_after_a_breakpoint_stays_idle(
    proxy, alice, direct, latch, start_proxy, tmp_path, monkeypatch, is_polled_first
):
    async def poll_and_record(turn, record=proxy.parts.runs.recorder.record):
        await proxy.parts.sync.refresh(turn.admission.thread_id)
        await record(turn)

    if is_polled_first:
        monkeypatch.setattr(proxy.parts.runs.recorder, "record", poll_and_record)
    thread_id = await alice.chat("Hello", interrupt_before=["agent"])
    await alice.sees(thread_id, status="interrupted")
    run = await direct.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await eventually(latch.is_reached)
    await direct.runs.cancel(thread_id, run["run_id"], wait=True)
    await alice.sees(thread_id, status="idle")

    rebuilt = await start_proxy(database_url=str(tmp_path / "rebuilt.db"))
    for each in (proxy, rebuilt, rebuilt):
        assert (await each.parts.sync.refresh(thread_id)).status == "idle"


async def test_a_breakpoint_is_seen_though_a_run_behind_it_was_cancelled(alice, latch):
    thread_id, create = await alice.new_thread(), alice.sdk.runs.create
    await create(thread_id, "chat", input=say(f"hold:{latch.name}"), interrupt_after=["agent"])
    await eventually(latch.is_reached)
    queued = await create(thread_id, "chat", input=say("More"), multitask_strategy="enqueue")

    await alice.sdk.runs.cancel(thread_id, queued["run_id"])
    latch.release()

    await alice.sees(thread_id, status="interrupted", unread=True)


async def test_a_breakpoint_is_seen_before_the_next_run_hides_it(spy, spied, latch):
    async def answer_late(request, seen):
        if seen.method == "PATCH":
            await asyncio.sleep(0.3)

    user = spied.user()
    story = Story(user, thread_id := await user.new_thread(), latch, "interrupt")
    spy.intercept = answer_late

    await breakpoint_continued_and_stopped_at_once(story)

    await user.sees(thread_id, status="interrupted")


async def test_a_send_does_not_wait_for_ever_on_clients_that_rejoin(
    proxy, alice, latch, monkeypatch
):
    monkeypatch.setattr("threadgate_proxy.service.runs.RECORDING_SECONDS", 0.2)
    thread_id = await alice.new_thread()
    await alice.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await admissions.hold_lists(proxy.parts.index, thread_id, None, 600)

    async with asyncio.timeout(60):
        queued = await alice.sdk.runs.create(thread_id, "chat", input=say("More"))

    assert queued["status"] == "pending"


async def test_a_list_after_a_joined_run_waits_for_a_slow_runtime(spied, spy):
    async def slow_to_tell(request, seen):
        if seen.query.get("status") == "running":
            await asyncio.sleep(runs.WATCHER_SECONDS * 2)

    user, spy.intercept = spied.user(), slow_to_tell
    thread_id = await user.new_thread()
    run = await user.sdk.runs.create(thread_id, "chat", input=say("Tents"))
    await user.sdk.runs.join(thread_id, run["run_id"])

    await user.sees(thread_id, 0, status="idle")


async def test_a_list_does_not_wait_for_the_run_before_a_cancelled_one(alice, latch):
    thread_id, create = await alice.new_thread(), alice.sdk.runs.create
    await create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await eventually(latch.is_reached)
    queued = await create(thread_id, "chat", input=say("More"), multitask_strategy="enqueue")

    await alice.sdk.runs.cancel(thread_id, queued["run_id"], wait=True)
    await alice.sdk.runs.join(thread_id, queued["run_id"])

    async with asyncio.timeout(runs.RECORDING_SECONDS / 2):
        await alice.sees(thread_id, 0, status="busy")
