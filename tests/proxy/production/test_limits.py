"""A Runtime that answers searches with 429."""

import time

from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually

SEARCH = "/threads/search"


def limit_searches(spy, seconds):
    """Returns the times at which it refused one."""
    times = []

    async def refuse(request, seen):
        if seen.path != SEARCH:
            return None
        times.append(time.monotonic())
        return web.json_response({}, status=429, headers={"Retry-After": str(seconds)})

    spy.intercept = refuse
    return times


async def test_a_write_that_the_runtime_took_succeeds_and_is_listed(spied, spy):
    ann = spied.user()
    limit_searches(spy, 60)

    thread_id = await ann.chat("Compare tents")
    assert await ann.titles() == ["Compare tents"]
    assert (await ann.rename(thread_id, "Mine"))["title"] == "Mine"
    await ann.post(f"/threads/{thread_id}/flags", {"pinned": True})
    await ann.sdk.threads.update(thread_id, metadata={"topic": "tents"})
    await ann.sees(thread_id, 0, title="Mine", pinned=True, status="idle")
    assert await ann.sdk.threads.count(metadata={"topic": "tents"}) == 1

    copy = await ann.post(f"/threads/{thread_id}/copy")
    await ann.sdk.threads.delete(thread_id)
    assert await ann.ids() == [copy["thread_id"]]


async def test_background_work_waits_as_told_and_then_catches_up(
    start_proxy, spy, direct, owner_key
):
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.05, sweep_seconds=0.3)
    await imported(proxy)
    ann = proxy.user()
    await ann.previews()
    refused = limit_searches(spy, 2)
    thread_id = await seed(direct, None, "Meanwhile", metadata={owner_key: ann.name})

    await eventually(lambda: refused and refused[-1] - refused[0] >= 2)
    # The poll, the sweep and the owner's check may each have had one on its way.
    assert len([at for at in refused if at - refused[0] < 2]) <= 3
    spy.intercept = None
    await ann.sees(thread_id, title="Meanwhile")


async def test_a_search_that_only_the_runtime_can_answer_passes_on_the_limit(spied, spy):
    ann = spied.user()
    await ann.new_thread()
    limit_searches(spy, 7)
    answer = await ann.http.post(SEARCH, json={"values": {"mood": "glad"}})
    assert (answer.status_code, answer.headers.get("Retry-After")) == (429, "7")


async def test_erase_reports_no_success_that_it_could_not_check(threadgate, spy, direct, owner_key):
    thread_id = await seed(direct, None, "Secret", metadata={owner_key: "ann"})

    async def only_say_so(request, seen):
        is_hers = seen.method == "DELETE" and thread_id in seen.path
        return web.Response(status=204) if is_hers else None

    spy.intercept = only_say_so
    await threadgate("erase", "ann", "--yes", runtime_url=spy.url, code=1)


async def test_erase_fails_while_crons_cannot_be_searched(threadgate, spy):
    async def crash(request, seen):
        return web.Response(status=500) if seen.path == "/runs/crons/search" else None

    spy.intercept = crash
    await threadgate("erase", "ann", "--yes", runtime_url=spy.url, code=1)


async def test_one_users_limit_on_runs_does_not_stop_sync(start_proxy, spy, direct, owner_key):
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.1)
    await imported(proxy)
    ann, bob = proxy.user(), proxy.user()

    async def limit_her(request, seen):
        if seen.path.endswith("/runs/wait") and ann.token in str(seen.headers):
            return web.json_response({}, status=429, headers={"Retry-After": "60"})
        return None

    spy.intercept = limit_her
    await ann.post(f"/threads/{await ann.new_thread()}/runs/wait", {"assistant_id": "chat"}, 429)
    await bob.sees(await seed(direct, None, "Outside", metadata={owner_key: bob.name}), 5)
