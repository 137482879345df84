"""What the operator's backend gets, also when it or the proxy is down."""

import asyncio
import signal
import time
from datetime import datetime

import pytest
from aiohttp import web
from pydantic import ValidationError

from tests.proxy.inbox.helpers import FINISHED, flag, outcome, settled, start, unwatched
from tests.proxy.paging import in_state
from tests.support.fixtures import imported
from tests.support.users import eventually, say
from threadgate_proxy.service import notifier
from threadgate_proxy.store.database import Notes


async def refuse(delivery):
    return web.Response(status=503)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(notifier, "FIRST_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(notifier, "LONGEST_WAIT_SECONDS", 0.2)
    monkeypatch.setattr(notifier, "TICK_SECONDS", 0.05)


async def test_the_body_names_owner_and_thread_and_holds_no_message(proxy, receiver):
    user = proxy.user("Åse", org="acme")
    await user.rename(earlier := await user.new_thread(), "Earlier")
    await flag(user, earlier, unread=True)
    await user.rename(thread_id := await user.new_thread(), "旅行 plans")

    await unwatched(user, "A secret", thread_id)

    [delivery] = await eventually(lambda: receiver.taken)
    [run] = await user.sdk.runs.list(thread_id)
    ended_at = delivery.body.pop("timestamp")
    assert datetime.fromisoformat(ended_at) == datetime.fromisoformat(run["updated_at"])
    assert delivery.body == {
        "type": FINISHED,
        "data": {
            "owner": {"user": "Åse", "tenant": "acme"},
            "thread_id": thread_id,
            "title": "旅行 plans",
            "unread_count": 2,
        },
    }


async def test_a_run_that_ends_on_a_tools_result_is_unread_and_told(proxy, alice, receiver):
    thread_id = await unwatched(alice, "tool-result:call")

    assert (await in_state(alice, thread_id))[-1]["type"] == "tool"
    assert await outcome(proxy, alice, receiver, thread_id) == (True, [FINISHED])


async def test_it_is_sent_again_under_one_id_until_it_is_taken(
    quick_retries, proxy, alice, receiver
):
    answers = [web.Response(status=status) for status in (500, 404, 429)]
    answers.append(web.Response(status=307, headers={"Location": "/elsewhere"}))

    async def answer(delivery):
        return answers.pop() if answers else None

    receiver.answer = answer

    assert await outcome(proxy, alice, receiver, await unwatched(alice)) == (True, [FINISHED])
    assert [each.webhook_id for each in receiver.tried] == [receiver.taken[0].webhook_id] * 5


def hang_once(receiver):
    """Returns the event that ends it."""

    async def hang(delivery):
        receiver.answer = None
        await goes_on.wait()

    goes_on, receiver.answer = asyncio.Event(), hang
    return goes_on


async def test_a_receiver_that_hangs_delays_nothing_else(proxy, alice, receiver, monkeypatch):
    monkeypatch.setattr(notifier, "ANSWER_SECONDS", 600)
    monkeypatch.setattr(notifier, "LEASE_SECONDS", 600)
    goes_on = hang_once(receiver)
    stuck = await unwatched(alice)
    await eventually(lambda: receiver.tried)

    other = await unwatched(alice)

    await eventually(lambda: receiver.taken)
    goes_on.set()
    await settled(proxy)
    assert [each.thread_id for each in receiver.taken] == [other, stuck]


async def test_a_receiver_that_hangs_is_tried_again(quick_retries, alice, receiver, monkeypatch):
    monkeypatch.setattr(notifier, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(notifier, "LEASE_SECONDS", 600)
    hang_once(receiver)

    await unwatched(alice)

    taken = await eventually(lambda: receiver.taken)
    assert len(receiver.tried) > 1
    assert receiver.tried[0].webhook_id == taken[0].webhook_id


async def test_a_deleted_thread_is_not_told_of_even_if_its_id_is_taken(
    quick_retries, proxy, alice, bob, receiver, monkeypatch
):
    monkeypatch.setattr(notifier, "FIRST_WAIT_SECONDS", 3600)
    monkeypatch.setattr(notifier, "LONGEST_WAIT_SECONDS", 3600)
    receiver.answer = refuse
    deleted, reused = await asyncio.gather(unwatched(alice), unwatched(alice))
    await eventually(lambda: len(receiver.tried) == 2)
    for thread_id in (deleted, reused):
        await alice.sdk.threads.delete(thread_id)
    await bob.new_thread(thread_id=reused)

    receiver.answer = None
    await proxy.parts.index.write("UPDATE notifications SET due_at = 0")

    await settled(proxy)
    assert receiver.taken == []


async def test_replicas_send_each_once(start_proxy, shared_url, direct, receiver):
    replicas = [await start_proxy(database_url=shared_url) for _ in range(2)]
    users = [replica.user("ann") for replica in replicas]

    async def run(sdk):
        thread_id = await users[0].new_thread()
        await start(sdk, thread_id, "Hello")

        async def is_marked():  # each pin makes its replica read the thread
            pins = (flag(user, thread_id, pinned=True) for user in users)
            return all(preview["unread"] for preview in await asyncio.gather(*pins))

        await eventually(is_marked)
        return thread_id

    thread_ids = await asyncio.gather(*map(run, [users[0].sdk, users[1].sdk, direct, direct]))

    await settled(replicas[0])
    assert sorted(each.thread_id for each in receiver.tried) == sorted(thread_ids)


async def test_none_is_lost_to_kill_9(
    start_process, start_proxy, inbox_settings, database_url, direct, receiver, latch
):
    doomed = await start_process(**inbox_settings, database_url=database_url)
    user, receiver.answer = doomed.user(), refuse
    queued, running, outside = (
        await unwatched(user),
        await user.new_thread(),
        await user.new_thread(),
    )
    await start(user.sdk, running, f"hold:{latch.name}")
    await eventually(lambda: receiver.tried and latch.is_reached())

    doomed.stop(signal.SIGKILL)
    latch.release()
    await direct.runs.wait(outside, "plain", input=say("Hello"))
    receiver.answer = None
    proxy = await start_proxy()

    await eventually(lambda: len(receiver.taken) == 3, 30)
    for thread_id in (queued, running, outside):
        assert await outcome(proxy, proxy.user(user.name), receiver, thread_id) == (
            True,
            [FINISHED],
        )
    assert len({each.webhook_id for each in receiver.tried}) == 3


async def test_a_stall_of_the_runtime_is_not_paid_for_with_minutes_of_silence(
    start_proxy, spy, direct, receiver, owner_key
):
    async def stall(request, seen):
        await mended.wait()

    proxy = await start_proxy(runtime_url=spy.url, runtime_share_percent=10, stall_seconds=1.5)
    await imported(proxy)
    mended, spy.intercept = asyncio.Event(), stall
    thread_id = (await direct.threads.create(metadata={owner_key: "ann"}))["thread_id"]
    await start(direct, thread_id, "Hello")
    await eventually(lambda: proxy.parts.runtime.stalls.is_stalled)

    mended_at = time.time()
    mended.set()

    async def has_polled():
        return float(await proxy.parts.index.note(Notes.POLLED_AT)) > mended_at

    await eventually(has_polled, 60)  # paid for, the stall would cost over two minutes
    assert await eventually(lambda: receiver.events(thread_id), 60) == [FINISHED]


async def test_a_runtime_with_no_users_is_still_watched(start_proxy, direct, receiver, owner_key):
    proxy = await start_proxy(idle_seconds=0.01)
    await imported(proxy)
    thread_id = (await direct.threads.create(metadata={owner_key: "ann"}))["thread_id"]

    await start(direct, thread_id, "Hello", after_seconds=1)

    assert await eventually(lambda: receiver.events(thread_id)) == [FINISHED]


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_c2hvcnQ=", "not base64!", "A" * 44])
def test_a_url_needs_a_good_secret(make_settings, secret):
    with pytest.raises(ValidationError, match=r"(?i)notify_secret"):
        make_settings(notify_secret=secret)
