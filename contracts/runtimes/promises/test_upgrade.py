"""The proxy notices a downgrade or an upgrade under it, without a restart."""

import json
from dataclasses import replace
from functools import partial

import pytest
from aiohttp import web

from contracts.runtimes.steps import query_used, written_thread
from tests.support.fixtures import imported
from tests.support.runtime import conversation
from tests.support.users import eventually
from threadgate_proxy.runtime import search

LIGHTEST_FIRST = ["`extract`", "`select`", "whole rows"]


async def as_older(spy, ignored, is_bare, request, seen):
    """Answers a search as a Runtime with fewer features would."""
    if seen.path != "/threads/search":
        return None
    if is_bare and "select" in seen.body:
        return web.json_response({"detail": "select is not supported"}, status=422)
    query = {key: value for key, value in seen.body.items() if key not in ignored}
    headers = {"content-type": "application/json"}
    older = replace(seen, headers=headers, content=json.dumps(query).encode())
    async with spy.send_on(request, older) as answer:
        rows = await answer.json()
    for row in rows if is_bare else ():
        row.pop("values", None)
    return web.json_response(rows, status=answer.status)


@pytest.mark.parametrize(
    ("ignored", "is_bare", "best"),
    [
        (["extract"], False, "`select`"),
        (["extract", "ids", "select"], False, "whole rows"),
        (["extract", "ids"], True, "whole rows"),
    ],
    ids=["ignores extract", "ignores select", "refuses select"],
)
async def test_it_moves_to_the_lightest_query_on_offer(
    spy, start_proxy, backend, owner_key, ignored, is_bare, best
):
    await backend.new_thread()  # a Runtime shows its features only in a row
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=0.5)
    await imported(proxy)
    ann = proxy.user()

    async def query_for_a_new_thread(title):
        spy.seen.clear()
        await eventually(lambda: sum(seen.body.get("limit") == 1 for seen in spy.seen) >= 4)
        spy.seen.clear()
        thread_id = await written_thread(backend, conversation(title), **{owner_key: ann.name})
        await ann.sees(thread_id, title=title)
        return query_used(spy.seen)

    own = await query_for_a_new_thread("Before")
    spy.intercept = partial(as_older, spy, ignored, is_bare)
    assert await query_for_a_new_thread("Downgraded") == max(own, best, key=LIGHTEST_FIRST.index)
    spy.intercept = None
    assert await query_for_a_new_thread("Upgraded") == own
    assert await ann.titles() == ["Upgraded", "Downgraded", "Before"]


async def test_a_replica_that_does_not_poll_notices_an_upgrade_too(spied, spy, monkeypatch):
    ann = spied.user()
    thread_id = await ann.new_thread()

    async def query_for_a_rename():
        await ann.rename(thread_id, "First")
        spy.seen.clear()
        await ann.rename(thread_id, "Second")
        return query_used(spy.seen)

    own = await query_for_a_rename()
    spy.intercept = partial(as_older, spy, ["extract", "ids", "select"], False)
    await spied.parts.search.newest()
    assert await query_for_a_rename() == "whole rows"
    spy.intercept = None
    monkeypatch.setattr(search, "PROBE_SECONDS", 0)
    assert await query_for_a_rename() == own
