"""One person in two tenants is two owners."""

import asyncio

import pytest

from tests.proxy.bodies import CRON, RUN
from tests.proxy.callers import in_tenants, named, status
from tests.support.fixtures import imported, one_database
from tests.support.runtime import seed
from threadgate_contracts import keys

TENANT = "threadgate_tenant"


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(jwt_tenant_claim="org", sync_seconds=0.3)


async def test_each_tenant_has_its_own_list_also_in_a_new_index(proxy, start_proxy, tmp_path):
    tenants = ("acme", "globex", None)
    users = in_tenants(proxy, *tenants)
    own = [await named(user, f"Plan {n}") for n, user in enumerate(users)]
    rebuilt = await start_proxy(jwt_tenant_claim="org", database_url=f"{tmp_path}/new.db")
    again = [rebuilt.user(users[0].name, org=tenant) for tenant in tenants]
    everyones = [id_ for [id_] in own]

    # Twice, so that the second answers come from memory.
    for user, ids in zip((users + again) * 2, own * 4, strict=True):
        assert await user.ids() == await user.ids(q="plan") == ids
        assert await user.sdk.threads.count() == 1
        for query in ({}, {"ids": everyones}, {"select": ["thread_id", "config"]}):
            assert [t["thread_id"] for t in await user.sdk.threads.search(**query)] == ids
        for id_ in everyones:
            assert await status(user, f"/threads/{id_}") == (200 if id_ in ids else 404)


@one_database
async def test_a_filter_cursor_or_etag_does_not_cross_tenants(proxy):
    here, there, outside = in_tenants(proxy, "acme", "globex", None)
    secret = await named(here, "Secret", "Secret too")
    page = await here.http.get("/previews", params={"limit": 1})
    cached = {"If-None-Match": page.headers["etag"]}

    for other in (there, outside):
        await named(other, "Own", "Own too")
        assert await status(other, params={"limit": 1}, headers=cached) == 200
        assert not set(secret) & set(await other.ids(cursor=page.json()["next_cursor"]))
        for query in ({}, {"select": ["thread_id", "config"]}):
            search = {"metadata": {TENANT: "acme"}, **query}
            found = await other.http.post("/threads/search", json=search)
            assert not [id_ for id_ in secret if id_ in found.text]


async def test_events_and_changes_stay_in_their_tenant(proxy):
    here, there = in_tenants(proxy, "acme", "globex")
    since = (await there.get("/previews"))["revision"]
    async with there.events() as stream, asyncio.timeout(20):
        await here.sdk.threads.delete(*await named(here, "Secret"))
        [own] = await named(there, "Own")
        assert (await anext(stream))[2]["thread_id"] == own
    changes = await there.get("/previews/changes", since=since)
    assert ([p["thread_id"] for p in changes["previews"]], changes["deleted"]) == ([own], [])


@one_database
async def test_a_client_cannot_choose_or_change_a_threads_tenant(proxy, direct):
    member, outside = in_tenants(proxy, "acme", None)
    for user, tenant in ((member, "acme"), (outside, None)):
        thread_id = await user.new_thread(metadata={TENANT: "globex"})
        for value in (None, "globex"):
            await user.sdk.threads.update(thread_id, metadata={TENANT: value})
        copy = (await user.sdk.threads.copy(thread_id))["thread_id"]
        for id_ in (thread_id, copy):
            assert (await direct.threads.get(id_))["metadata"].get(TENANT) == tenant


@one_database
async def test_crons_pruning_and_cancelling_stay_in_their_tenant(proxy):
    here, there, outside = in_tenants(proxy, "acme", "globex", None)
    thread_id = await here.new_thread()
    await here.post(f"/threads/{thread_id}/runs", {**RUN, "after_seconds": 600})
    cron_id = (await here.post("/runs/crons", CRON))["cron_id"]

    for other in (there, outside):
        assert await other.post("/runs/crons/search", {}) == []
        assert await other.post("/runs/crons/count", {}) == 0
        await other.http.post("/runs/cancel", json={"status": "all"})
        await other.http.post("/threads/prune", json={"thread_ids": [thread_id]})
        await other.post("/threads", {"thread_id": thread_id, "if_exists": "do_nothing"}, 409)
    assert [cron["cron_id"] for cron in await here.post("/runs/crons/search", {})] == [cron_id]
    assert [run["status"] for run in await here.sdk.runs.list(thread_id)] == ["pending"]
    await here.sdk.threads.delete(thread_id)


@one_database
async def test_limits_are_counted_for_each_tenant(start_proxy):
    proxy = await start_proxy(jwt_tenant_claim="org", requests_per_minute=3)
    for user in in_tenants(proxy, "acme", "globex", None):
        assert [await status(user) for _ in range(4)] == [200, 200, 200, 429]


async def test_no_choice_of_names_makes_two_owners_one(proxy):
    name = proxy.user().name
    pairs = [(f"{name}{mark}a", "b") for mark in ":/|@ "] + [(name, f"a{m}b") for m in ":/|@ "]
    pairs += [(f"b{mark}{name}", None) for mark in ":/|"] + [(name, "b"), ("b", name)]
    users = [proxy.user(user, org=tenant) for user, tenant in pairs]
    own = [await named(user, "Mine") for user in users]
    assert [await user.ids() for user in users] == own


@one_database
async def test_the_tenant_may_be_nested_and_kept_in_the_apps_own_key(start_proxy, direct):
    proxy = await start_proxy(jwt_tenant_claim="o.id", tenant_key="workspace", sync_seconds=0.3)
    user = proxy.user(o={"id": "acme"})
    old = await seed(direct, user.name, "From before", metadata={"workspace": "acme"})
    await user.sees(old, title="From before")

    new = await user.new_thread(metadata={"workspace": "globex"})
    await user.sdk.threads.update(new, metadata={"workspace": "globex"})
    assert (await direct.threads.get(new))["metadata"]["workspace"] == "acme"
    assert await proxy.user(user.name, o={"id": "globex"}).sdk.threads.count() == 0
    assert await proxy.user(user.name).sdk.threads.count() == 0


@one_database
async def test_a_claim_may_have_dots_in_its_own_name(start_proxy):
    claim = "https://example.com/org"
    proxy = await start_proxy(jwt_tenant_claim=claim)
    user = proxy.user(**{claim: "acme"})
    assert await named(user, "Mine") == await user.ids()
    assert await proxy.user(user.name, **{claim: "globex"}).ids() == []


@one_database
@pytest.mark.parametrize("claim", [["acme", "globex"], {"id": "acme"}, True, "a\0b"])
async def test_a_tenant_that_is_no_name_is_refused(proxy, claim):
    response = await proxy.user(org=claim).http.get("/previews")
    assert response.status_code == 401
    assert "org" in response.json()["detail"]


async def test_threads_from_before_tenants_stay_with_tokens_that_have_none(proxy_running, direct):
    async with proxy_running() as before:
        await imported(before)
        user = before.user(org="acme")
        ids = await named(user, "Old")
        assert await before.user(user.name, org="globex").ids() == ids
    metadata = (await direct.threads.get(ids[0]))["metadata"]
    assert metadata[keys.OWNER] == user.name and TENANT not in metadata

    async with proxy_running(jwt_tenant_claim="org") as after:
        assert await after.user(user.name).ids() == ids
        assert await after.user(user.name, org="acme").ids() == []
