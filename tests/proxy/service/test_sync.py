"""Changes behind the proxy's back, the first import, and a Runtime that answers oddly."""

import asyncio
import uuid
from contextlib import suppress

import pytest
from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually, say
from threadgate_contracts import keys
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import ApiError
from threadgate_proxy.runtime import search


async def test_a_new_thread_or_message_is_listed_and_only_a_message_moves_it(alice, direct):
    older = await seed(direct, alice.name, "Older", graph="chat")
    newer = await seed(direct, alice.name, "Newer")
    await alice.sees(newer)

    patched = await direct.threads.update(older, metadata={"folder": "work"})
    await alice.sees(older, updated_at=canonical.time(patched["updated_at"]))
    assert await alice.ids() == [newer, older]
    await direct.runs.wait(older, "chat", input=say("From a cron"))
    await alice.sees(older, unread=True, status="idle")
    assert await alice.ids() == [older, newer]


async def test_a_burst_of_changes_larger_than_a_page_is_all_seen(spied, direct):
    user = spied.user()
    assert await user.ids() == []
    ids = [await seed(direct, user.name, metadata={keys.DERIVED_TITLE: "T"}) for _ in range(60)]
    await spied.parts.poller.poll()
    assert await user.ids() == ids[::-1]


async def test_deletions_between_a_polls_pages_hide_no_change(spied, spy, direct):
    user = spied.user()
    assert await user.ids() == []
    ids = [await seed(direct, user.name, metadata={keys.DERIVED_TITLE: "T"}) for _ in range(12)]

    async def delete_some(request, seen):
        if "sort_by" in seen.body and seen.body["limit"] > 10:
            while len(ids) > 8:
                await direct.threads.delete(ids.pop())

    spy.intercept = delete_some
    await spied.parts.poller.poll()
    assert len(ids) == 8
    assert set(ids) <= set(await user.ids())


async def test_a_poll_that_finds_nothing_reads_no_metadata(spied, spy, direct):
    await seed(direct, spied.user().name, metadata={"notes": "x" * 10_000})
    for _ in range(3):
        spy.seen.clear()
        await spied.parts.poller.poll()
    assert 0 < sum(seen.answer_bytes for seen in spy.seen) < 1000


async def test_a_sweep_finds_deletions_and_changes_of_owner(spied, direct):
    old, new = spied.user(), spied.user()
    kept, deleted, given, disowned = [await old.new_thread() for _ in range(4)]
    await direct.threads.delete(deleted)
    await direct.threads.update(given, metadata={keys.OWNER: new.name})
    await direct.threads.update(disowned, metadata={keys.OWNER: None})

    await spied.parts.sweeper.sweep()
    assert [t["thread_id"] for t in await old.sdk.threads.search()] == [kept]
    assert [t["thread_id"] for t in await new.sdk.threads.search()] == [given]
    for thread_id in (given, disowned):
        assert (await old.http.get(f"/threads/{thread_id}/state")).status_code == 404


async def test_a_start_finds_what_was_deleted_while_the_proxy_was_down(proxy_running, direct):
    async with proxy_running() as proxy:
        await imported(proxy)
        user = proxy.user()
        await user.rename(thread_id := await user.new_thread(), "Doomed")
    await direct.threads.delete(thread_id)

    async with proxy_running() as proxy:
        user = proxy.user(user.name)

        async def is_gone():
            return await user.previews() == []

        await eventually(is_gone)


async def test_a_404_from_the_runtime_removes_the_row_at_once(spied, direct):
    user = spied.user()
    read, renamed, kept = [await user.new_thread() for _ in range(3)]
    for thread_id in (read, renamed):
        await direct.threads.delete(thread_id)

    assert (await user.http.get(f"/threads/{read}")).status_code == 404
    await user.post(f"/threads/{renamed}/title", {"title": "Late"}, 404)
    assert (await user.http.get(f"/threads/{kept}/runs/{uuid.uuid4()}")).status_code == 404
    assert [t["thread_id"] for t in await user.sdk.threads.search()] == [kept]


@pytest.mark.parametrize(
    "oddity",
    [
        lambda seen: web.json_response([]) if seen.path == "/threads/search" else None,
        lambda seen: web.json_response({"error": "busy"}),
        lambda seen: web.Response(text="<html>Maintenance</html>"),
        lambda seen: web.Response(status=404),
        lambda seen: web.Response(status=502),
    ],
)
async def test_a_runtime_that_answers_oddly_never_empties_a_list(spy, spied, oddity):
    user = spied.user()
    await user.rename(thread_id := await user.new_thread(), "Still here")

    async def odd(request, seen):
        return oddity(seen)

    spy.intercept = odd
    parts = spied.parts
    for sync in (parts.poller.poll, parts.sweeper.sweep):
        with suppress(ApiError):
            await sync()
    await user.http.get(f"/threads/{thread_id}")
    assert await user.titles() == ["Still here"]


async def test_an_idle_deployment_costs_one_row_an_interval(spy, spied, direct):
    await seed(direct, "someone", "Anything")
    for _ in range(3):
        await spied.parts.poller.poll()
    spy.seen.clear()

    for _ in range(3):
        await spied.parts.poller.poll()
    assert [(seen.path, seen.body["limit"]) for seen in spy.seen] == [("/threads/search", 1)] * 3


async def test_a_slow_read_cannot_undo_a_later_write(spy, spied, start_proxy):
    user = spied.user()
    thread_id, is_held, go_on = await user.new_thread(), asyncio.Event(), asyncio.Event()
    await user.rename(thread_id, "Old")

    async def hold_one_answer(request, seen):
        spy.intercept = None
        async with spy.send_on(request, seen) as answer:
            stale = await answer.json()
        is_held.set()
        await go_on.wait()
        return web.json_response(stale)

    spy.intercept = hold_one_answer
    slow_read = asyncio.create_task(spied.parts.sync.refresh(thread_id))
    await is_held.wait()
    await (await start_proxy()).user(user.name).rename(thread_id, "New")
    go_on.set()
    await slow_read
    assert await user.titles() == ["New"]


async def test_lists_are_whole_during_an_import_which_resumes_after_a_restart(
    spy, proxy_running, direct, monkeypatch
):
    monkeypatch.setattr(search, "MAX_PAGE", 10)
    early, late = (f"user-{uuid.uuid4().hex}" for _ in range(2))
    titled = {keys.DERIVED_TITLE: "T"}
    ids = [await seed(direct, name, metadata=titled) for name in [early] * 25 + [late] * 25]
    is_held = asyncio.Event()

    def import_offset(seen):
        is_walk = seen.path == "/threads/search" and seen.body.get("sort_by") == "created_at"
        return seen.body["offset"] if is_walk and "metadata" not in seen.body else None

    async def hold_the_import(request, seen):
        if (import_offset(seen) or 0) > 10:
            is_held.set()
            await asyncio.Event().wait()

    spy.intercept = hold_the_import
    async with proxy_running(runtime_url=spy.url) as proxy:
        await is_held.wait()
        assert await proxy.user(early).ids() == ids[:25][::-1]

    spy.intercept = None
    spy.seen.clear()
    async with proxy_running(runtime_url=spy.url) as proxy:
        await imported(proxy)
        assert min(o for o in map(import_offset, spy.seen) if o is not None) > 10
        assert await proxy.user(late).ids() == ids[25:][::-1]


async def test_deletions_between_pages_make_a_walk_miss_nothing(spied, direct, monkeypatch):
    monkeypatch.setattr(search, "MAX_PAGE", 10)
    name = f"user-{uuid.uuid4().hex}"
    ids, walked = [await seed(direct, name) for _ in range(45)], []
    async for page, _ in spied.parts.search.walk({"metadata": {keys.OWNER: name}}):
        for thread in page:
            walked.append(thread.thread_id)
            await direct.threads.delete(thread.thread_id)
    assert walked == ids


async def test_other_settings_rebuild_the_index(proxy_running, direct):
    name, other = (f"user-{uuid.uuid4().hex}" for _ in range(2))
    thread_id = await seed(direct, name, "A longer title", metadata={"account": other})
    async with proxy_running() as proxy:
        assert await proxy.user(name).titles() == ["A longer title"]
    async with proxy_running(owner_key="account", title_max_length=5) as proxy:
        assert (await proxy.user(name).http.get(f"/threads/{thread_id}")).status_code == 404
        assert await proxy.user(other).titles() == ["Long…"]
