"""A Runtime on which asking about everyone is slow, and asking about one owner is not."""

import asyncio
import time
from contextlib import suppress
from uuid import uuid4

import pytest
from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually
from threadgate_contracts import keys
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.runtime.budget import Budget
from threadgate_proxy.runtime.search import NO_THREADS, Features
from threadgate_proxy.service import active_owners, poll

SCAN_SECONDS = 0.5


def is_scan(seen):
    return seen.path == "/threads/search" and not {"metadata", "ids"} & seen.body.keys()


@pytest.fixture
async def large(start_proxy, spy):
    """A proxy whose last poll took so long that the next one is far off."""
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.1, runtime_share_percent=2)
    await imported(proxy)
    proxy.scans = []

    async def delay(request, seen):
        if is_scan(seen):
            await asyncio.sleep(SCAN_SECONDS)
            proxy.scans.append(time.monotonic())

    spy.intercept = delay
    await eventually(lambda: proxy.scans, 60)
    return proxy


@pytest.fixture
def outside(direct, owner_key):
    return lambda name, text: seed(direct, None, text, metadata={owner_key: name})


async def test_an_active_owner_is_followed_while_scans_keep_to_their_share(large, direct, outside):
    ann = large.user()
    deleted = await ann.new_thread()
    await ann.rename(deleted, "Deleted")
    assert await ann.ids() == [deleted]

    added = await outside(ann.name, "Added")
    await direct.threads.delete(deleted)

    async def has_followed():
        return await ann.ids() == [added]

    await eventually(has_followed, 60)
    assert (len(large.scans) - 1) * SCAN_SECONDS <= 0.02 * (time.monotonic() - large.scans[0])


async def test_a_listener_hears_of_a_deletion_without_asking(large, direct):
    ann = large.user()
    thread_id = await ann.new_thread()
    await ann.rename(thread_id, "Deleted")
    async with ann.events() as events, asyncio.timeout(60):
        await direct.threads.delete(thread_id)
        async for _, _, data in events:
            if thread_id in str(data):
                break
    assert await ann.ids() == []


async def test_a_former_owner_loses_access_before_the_next_poll(large, direct, owner_key):
    ann, bob = large.user(), large.user()
    thread_id = await ann.new_thread()
    await direct.threads.update(thread_id, metadata={owner_key: bob.name})

    async def is_refused():
        return (await ann.http.get(f"/threads/{thread_id}/history")).status_code == 404

    await eventually(is_refused, 2)
    await bob.get(f"/threads/{thread_id}/history")
    assert len(large.scans) == 1


async def test_a_list_does_not_wait_for_its_owners_check(start_proxy, spy):
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.05)
    await imported(proxy)
    ann, is_held, release = proxy.user(), asyncio.Event(), asyncio.Event()
    await ann.rename(await ann.new_thread(), "Mine")
    await ann.previews()

    async def hold(request, seen):
        if seen.path == "/threads/search" and ann.name in str(seen.body.get("metadata")):
            is_held.set()
            await release.wait()

    spy.intercept = hold
    await eventually(is_held.is_set)
    assert await asyncio.wait_for(ann.titles(), 1) == ["Mine"]
    release.set()


async def test_an_unused_proxy_falls_silent_and_its_first_list_catches_up(
    start_proxy, spy, direct, outside
):
    pace = {"sync_seconds": 0.05, "sweep_seconds": 0.5, "idle_seconds": 1}
    proxy = await start_proxy(runtime_url=spy.url, **pace)
    await imported(proxy)
    ann = proxy.user()
    deleted = await ann.new_thread()
    await ann.rename(deleted, "Deleted")

    async def is_silent():
        spy.seen.clear()
        for _ in range(15):  # a balancer's checks are no use of the proxy
            await asyncio.sleep(0.1)
            for path in ("/healthz", "/readyz"):
                assert (await ann.http.get(path, headers={"Authorization": ""})).is_success
        return not spy.seen

    await eventually(is_silent)
    added = await outside(ann.name, "Added")
    await direct.threads.delete(deleted)
    assert spy.seen == []
    assert await ann.ids() == [added]
    await eventually(lambda: any(map(is_scan, spy.seen)))


async def test_a_former_owner_is_refused_in_requests_made_together(large, direct, owner_key):
    ann = large.user()
    thread_id = await ann.new_thread()
    await direct.threads.update(thread_id, metadata={owner_key: "bob"})
    await eventually(lambda: large.parts.activity.is_poll_late)

    answers = await asyncio.gather(*(ann.http.get(f"/threads/{thread_id}") for _ in range(4)))
    assert [answer.status_code for answer in answers] == [404] * 4


async def test_an_owner_whose_check_failed_is_checked_again_at_once(start_proxy, spy, direct):
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=1)
    await imported(proxy)
    ann, failed = proxy.user(), []
    thread_id = await ann.new_thread()
    await ann.rename(thread_id, "Deleted")
    await direct.threads.delete(thread_id)

    async def fail_once(request, seen):
        if not failed and seen.path == "/threads/search" and ann.name in str(seen.body):
            failed.append(seen)
            return web.Response(status=502)
        return None

    async def is_unlisted():
        return await ann.ids() == []

    spy.intercept = fail_once
    await eventually(is_unlisted, 10)  # the next regular check is 15 polls away
    assert failed


async def test_without_select_an_absence_is_confirmed_by_an_indexed_search(spied, spy):
    spied.parts.search.features = Features(select=False, extract=False)
    absent = str(uuid4())

    assert not (await spied.parts.sync.refresh(absent)).exists

    assert NO_THREADS in [seen.body for seen in spy.seen]


async def test_many_owners_have_their_threads_asked_for_by_id(spied, spy, direct):
    crowd, ann = [spied.user() for _ in range(10)], spied.user()
    kept, deleted = [await ann.new_thread() for _ in range(2)]
    for thread_id in (kept, deleted):
        await ann.rename(thread_id, "Before")
    for user in (*crowd, ann):
        await user.previews()
    await direct.threads.update(kept, metadata={keys.MANUAL_TITLE: "After"})
    await direct.threads.delete(deleted)
    spy.seen.clear()
    spied.parts.activity.poll_seconds = 0.0001

    with Budget(1).paying():
        await spied.parts.active_owners.check_due()

    assert await ann.titles() == ["After"]
    assert not [seen for seen in spy.seen if ann.name in str(seen.body.get("metadata"))]
    assert spied.parts.active_owners.are_many


async def test_where_scans_are_slow_a_poll_makes_one(spied, spy, outside, monkeypatch):
    monkeypatch.setattr(poll, "SLOW_PACE_SECONDS", 0)
    ann = spied.user()
    with Budget(1).paying():
        await spied.parts.poller.poll()
        added = [await outside(ann.name, f"Topic {number}") for number in range(8)]
        spy.seen.clear()
        await spied.parts.poller.poll()

    assert len(list(filter(is_scan, spy.seen))) == 1
    assert await ann.ids() == added[::-1]


async def test_a_round_by_id_that_fails_goes_on_where_it_was(spied, spy, direct, monkeypatch):
    monkeypatch.setattr(active_owners, "MAX_PAGE", 1)
    for user in [spied.user() for _ in range(10)]:
        await user.rename(thread_id := await user.new_thread(), "Mine")
        await user.previews()
    await direct.threads.delete(thread_id)
    spied.parts.activity.poll_seconds = 0.000001

    async def limit(request, seen):
        if sum("ids" in each.body for each in spy.seen) > 5:
            return web.Response(status=429, headers={"Retry-After": "0"})
        return None

    spy.intercept = limit
    for _ in range(2):
        spy.seen.clear()
        with Budget(1).paying(), suppress(ApiError):
            await spied.parts.active_owners.check_due()

    assert await user.ids() == []
