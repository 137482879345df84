"""A run or a write that ends early is not doubled, uncounted or mistaken for a turn."""

import asyncio

import pytest
from aiohttp import web

from tests.proxy.service.test_cut_title_copy import assert_continued, finished_thread
from tests.support.fixtures import one_database
from tests.support.users import eventually, say

pytestmark = one_database

RUN = {"assistant_id": "chat", "input": say("Once")}
LATER = {**RUN, "after_seconds": 600}


async def at_rest(proxy):
    async def has_no_admissions():
        return not await proxy.parts.index.database.fetch("SELECT 1 FROM admissions")

    await eventually(has_no_admissions)


@pytest.mark.parametrize(("is_taken", "status"), [(True, 409), (False, 503)])
async def test_a_503_invites_a_resend_only_if_no_run_was_taken(spy, spied, is_taken, status):
    async def unavailable(request, seen):
        if seen.method == "POST" and seen.path == path:
            if is_taken:
                async with spy.send_on(request, seen):
                    pass
            return web.Response(status=503)
        return None

    user = spied.user()
    path = f"/threads/{await user.new_thread()}/runs"
    spy.intercept = unavailable

    await user.post(path, RUN, status)
    assert len(await user.get(path)) == is_taken


@pytest.mark.parametrize("path", ["/runs", "/runs/batch", "/threads/{}/runs"])
async def test_an_answer_that_breaks_off_invites_no_resend(spy, spied, path):
    async def break_off(request, seen):
        if seen.method == "POST" and seen.path == path:
            response = web.StreamResponse(headers={"Content-Length": "100"})
            async with spy.send_on(request, seen):
                await response.prepare(request)
            await response.write(b"{")
            request.transport.close()
            return response
        return None

    user = spied.user()
    path = path.format(await user.new_thread())
    spy.intercept = break_off

    await user.post(path, [RUN] if "batch" in path else RUN, 409)


async def test_a_batch_counts_though_its_client_hangs_up(spy, spied, monkeypatch):
    monkeypatch.setattr("threadgate_proxy.store.admissions.MAX_OPEN_RUNS", 2)
    user, has_left = spied.user(), asyncio.Event()

    async def hang_up_first(request, seen):
        if seen.path == "/runs/batch":
            sending.cancel()
            await eventually(lambda: not spied.gateway.open_requests)
            has_left.set()

    spy.intercept = hang_up_first
    sending = asyncio.create_task(user.post("/runs/batch", [LATER] * 2))
    await has_left.wait()
    await eventually(lambda: sum(seen.path.endswith("/join") for seen in spy.seen) == 2)

    await user.post("/runs", RUN, 429)


async def test_a_stopped_queued_run_leaves_a_cached_head_usable(spied, direct):
    thread_id, head = await finished_thread(direct, user := spied.user())
    await user.rename(thread_id, "Mine")
    run = await user.post(f"/threads/{thread_id}/runs", {**LATER, "checkpoint": head})
    await user.sdk.runs.cancel(thread_id, run["run_id"], wait=True)
    await at_rest(spied)

    await user.chat("More", thread_id, checkpoint=head)
    await assert_continued(direct, thread_id)


async def test_a_failed_deletion_leaves_a_cached_head_usable(spy, spied, direct):
    async def refuse_deletion(request, seen):
        return web.Response(status=503) if seen.method == "DELETE" else None

    thread_id, head = await finished_thread(direct, user := spied.user())
    await user.rename(thread_id, "Mine")
    spy.intercept = refuse_deletion
    assert (await user.http.delete(f"/threads/{thread_id}")).status_code == 503
    await at_rest(spied)

    await user.chat("More", thread_id, checkpoint=head)
    await assert_continued(direct, thread_id)


async def test_a_copy_of_a_paused_thread_is_listed_as_waiting(alice):
    thread_id = await alice.chat("Please approve")
    await alice.sees(thread_id, status="interrupted")

    copy = await alice.post(f"/threads/{thread_id}/copy")

    assert (await alice.preview(copy["thread_id"]))["status"] == "interrupted"
