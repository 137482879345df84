import asyncio
from contextlib import suppress

import httpx
from aiohttp import web

from tests.proxy.admin.marks import one_database
from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually, say

YEARLY = "0 0 1 1 *"
TABLES = ("threads", "owners", "changes", "admissions", "jobs")


async def test_all_of_one_user_goes_and_nothing_of_another(
    threadgate, direct, serving, sql, latch, owner_key
):
    template = f"{owner_key}/{{user}}"
    proxy = await serving(store_namespace=template)
    await imported(proxy)
    ann, anna = proxy.user("ann"), proxy.user("anna")
    old, busy, deleted = [await ann.new_thread() for _ in range(3)]
    await ann.sdk.threads.delete(deleted)
    kept = await anna.new_thread()
    for user, thread_id in ((ann, old), (anna, kept)):
        await user.rename(thread_id, "Named")
        await user.sdk.store.put_item([owner_key, user.name, "notes"], "k", {"of": user.name})
    hers = await ann.sdk.crons.create("chat", schedule=YEARLY, input=say("Hi"))
    unstamped = await direct.crons.create_for_thread(old, "chat", schedule=YEARLY, input=say("Hi"))
    others = await anna.sdk.crons.create("chat", schedule=YEARLY, input=say("Hi"))

    async def chat():
        with suppress(httpx.TransportError):
            await ann.chat(f"hold:{latch.name}", busy)

    stream = asyncio.create_task(chat())
    await eventually(latch.is_reached)
    revision = (await ann.get("/previews"))["revision"]

    result = await threadgate("erase", "ann", "--yes", store_namespace=template)

    assert result.stdout == "Erased 2 threads, 2 crons and 1 store item of `ann`.\n"
    await asyncio.wait_for(stream, 10)
    index = repr([await sql(f"SELECT * FROM {table}") for table in TABLES])
    assert [trace for trace in ("'ann'", old, busy, deleted, kept) if trace in index] == [kept]
    threads = await direct.threads.search(ids=[old, busy, kept])
    assert [thread["thread_id"] for thread in threads] == [kept]
    crons = {cron["cron_id"] for cron in await direct.crons.search(limit=100)}
    assert [cron["cron_id"] in crons for cron in (hers, unstamped, others)] == [False, False, True]
    items = (await direct.store.search_items([owner_key]))["items"]
    assert [item["value"] for item in items] == [{"of": "anna"}]
    assert (await ann.titles(), await anna.titles()) == ([], ["Named"])
    assert (await ann.http.get(f"/previews/{old}")).status_code == 404
    assert (await ann.http.get(f"/previews/changes?since={revision}")).status_code == 410


@one_database
async def test_it_asks_first(threadgate, direct, owner_key):
    await seed(direct, None, "Hi", metadata={owner_key: "ann"})
    for typed in ("n\n", ""):
        refused = await threadgate("erase", "ann", typed=typed, code=1)
        assert "Erase 1 thread, 0 crons and 0 store items of `ann`?" in refused.stderr
    await threadgate("erase", "", "--yes", code=2)
    assert await direct.threads.count(metadata={owner_key: "ann"}) == 1

    result = await threadgate("erase", "ann", typed="y\n")
    assert await direct.threads.count(metadata={owner_key: "ann"}) == 0
    assert "The store was left alone" in result.stdout
    assert "If one serves from another" in result.stdout


async def test_a_thread_that_changed_hands_is_its_new_owners(
    threadgate, direct, serving, owner_key
):
    thread_id = await seed(direct, None, "Handed on", metadata={owner_key: "ann"})
    proxy = await serving()
    await imported(proxy)
    await direct.threads.update(thread_id, metadata={owner_key: "bob"})
    assert "Erased 0 threads" in (await threadgate("erase", "ann", "--yes")).stdout
    assert await proxy.user("ann").ids() == []
    assert await proxy.user("bob").ids() == [thread_id]


@one_database
async def test_searches_that_match_too_much_cost_others_nothing(threadgate, direct, spy, owner_key):
    namespaces = [["users", "anna"], ["users", "anna", "users", "ann"], ["users", "ann"]]
    for number, namespace in enumerate(namespaces):
        await direct.store.put_item(namespace, f"k{number}", {})
    kept = await seed(direct, None, "Hi", metadata={owner_key: "anna"})

    async def loosely(request, seen):
        if seen.path == "/store/items/search":
            found = await direct.store.search_items(["users"], offset=seen.body["offset"])
            return web.json_response(found)
        if seen.path == "/threads/search" and owner_key in seen.body.get("metadata", {}):
            return web.json_response([await direct.threads.get(kept)])
        return web.Response(status=403) if "crons" in seen.path else None

    spy.intercept = loosely
    result = await threadgate(
        "erase", "ann", "--yes", runtime_url=spy.url, store_namespace="users/{user}"
    )

    assert "Erased 0 threads, 0 crons and 1 store item" in result.stdout
    assert "offers no crons" in result.stdout
    deleted = [seen.body for seen in spy.seen if seen.method == "DELETE" and seen.body]
    assert not [seen for seen in spy.seen if kept in seen.path]
    assert deleted == [{"namespace": ["users", "ann"], "key": "k2"}]


@one_database
async def test_what_will_not_go_is_an_error(threadgate, direct, spy, owner_key):
    await seed(direct, None, "Hi", metadata={owner_key: "ann"})

    async def ignore_deletes(request, seen):
        return web.Response(status=204) if seen.method == "DELETE" else None

    spy.intercept = ignore_deletes
    result = await threadgate("erase", "ann", "--yes", runtime_url=spy.url, code=1)
    assert "still 1 thread" in result.stderr
