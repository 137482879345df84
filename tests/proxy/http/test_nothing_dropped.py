"""What changes a result is honoured or refused by name, never dropped in silence."""

import pytest
from aiohttp import web

from tests.proxy.bodies import CRON, RUN
from tests.support.fixtures import one_database
from tests.support.runtime import seed
from threadgate_contracts import keys

LATER = {**RUN, "after_seconds": 600}
# The first two need the thread idle.
BODIES = [
    ("POST", "/threads/{}/state", {"values": {"mood": "glad"}, "as_node": "write_title"}),
    ("POST", "/threads/{}/history", {}),
    ("POST", "/threads", {}),
    ("PATCH", "/threads/{}", {"metadata": {}}),
    ("POST", "/threads/prune", {"thread_ids": []}),
    ("POST", "/threads/{}/runs/wait", RUN),
    ("POST", "/threads/{}/runs", LATER),
    ("POST", "/threads/{}/runs/crons", CRON),
]
QUERIES = [
    ("GET", "/threads/{}", None),
    ("GET", "/threads/{}/state", None),
    ("GET", "/threads/{}/runs", None),
    ("DELETE", "/threads/{}", None),
]


async def found(user, **body):
    ids = [thread["thread_id"] for thread in await user.post("/threads/search", body)]
    assert await user.post("/threads/count", body) == len(ids)
    return ids


def is_refused_by_name(response, name):
    return response.status_code == 422 and name in response.json()["detail"]


async def test_a_filter_on_the_proxys_own_keys_is_honoured(alice):
    archived, pinned, named = [await alice.new_thread(metadata={"kind": "a"}) for _ in range(3)]
    await alice.post(f"/threads/{archived}/flags", {"archived": True})
    await alice.post(f"/threads/{pinned}/flags", {"pinned": True})
    await alice.rename(named, "Mine")

    assert await found(alice, metadata={keys.ARCHIVED: True}) == [archived]
    assert await found(alice, metadata={keys.PINNED: True, "kind": "a"}) == [pinned]
    assert await found(alice, metadata={keys.MANUAL_TITLE: "Mine"}) == [named]
    assert await found(alice, metadata={keys.PINNED: True, keys.ARCHIVED: True}) == []
    assert await found(alice, metadata={"threadgate_unheard_of": 1}) == []
    await alice.post(f"/threads/{archived}/flags", {"archived": False})
    assert await found(alice, metadata={keys.ARCHIVED: True}) == []


@one_database
@pytest.mark.parametrize("owner_key", [keys.OWNER, "account"])
async def test_a_filter_on_the_owner_is_honoured(start_proxy, owner_key):
    proxy = await start_proxy(owner_key=owner_key)
    alice, bob = proxy.user(), proxy.user()
    hers, _ = await alice.new_thread(), await bob.new_thread()
    assert await found(alice, metadata={owner_key: alice.name}) == [hers]
    assert await found(alice, metadata={owner_key: bob.name}) == []
    assert await found(alice, metadata={owner_key: bob.name, "tags": []}) == []


@one_database
async def test_the_runtimes_own_filters_find_only_the_callers_threads(alice, bob):
    old, new = [await alice.sdk.threads.create(metadata={"age": age}) for age in ("old", "new")]
    await bob.new_thread(metadata={"age": "new"})

    assert await found(alice, created_after=new["created_at"]) == [new["thread_id"]]
    either = [{"age": "old"}, {keys.OWNER: bob.name}]
    assert await found(alice, metadata_any=either) == [old["thread_id"]]
    by_state = await alice.http.post("/threads/search", json={"state_updated_after": "2027-01-01"})
    assert is_refused_by_name(by_state, "state_updated_after")


@one_database
@pytest.mark.parametrize("key", ["exclude_metadata", "novel"])
async def test_a_search_key_of_a_newer_runtime_filters_or_is_refused(spy, start_proxy, direct, key):
    document = await direct.http.get("/openapi.json")
    for schema in ("ThreadSearchRequest", "ThreadCountRequest"):
        document["components"]["schemas"][schema]["properties"][key] = {"type": "object"}

    async def newer_runtime(request, seen):
        if seen.path == "/openapi.json":
            return web.json_response(document)
        if seen.path == "/threads/search" and seen.body.get(key) == {"keep": True}:
            async with spy.send_on(request, seen) as answer:
                threads = await answer.json()
            return web.json_response([t for t in threads if t["thread_id"] != excluded])
        return None

    spy.intercept = newer_runtime
    user = (await start_proxy(runtime_url=spy.url)).user()
    kept, excluded = await user.new_thread(), await user.new_thread(metadata={"keep": True})
    search, count = [
        await user.http.post(f"/threads/{route}", json={key: {"keep": True}})
        for route in ("search", "count")
    ]
    assert is_refused_by_name(search, key) or [t["thread_id"] for t in search.json()] == [kept]
    assert is_refused_by_name(count, key) or count.json() == 1


def list_novel_everywhere(document):
    for schema in document["components"]["schemas"].values():
        if "properties" in schema:
            schema["properties"]["novel"] = {"type": "string"}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation.setdefault("parameters", []).append({"name": "novel", "in": "query"})
    return web.json_response(document)


def list_novel_for_patches(document):
    document["components"]["schemas"]["ThreadPatch"]["properties"]["novel"] = {"type": "string"}
    return web.json_response(document)


@one_database
@pytest.mark.parametrize(
    ("serve", "refused"),
    [
        pytest.param(list_novel_everywhere, BODIES + QUERIES, id="listed"),
        pytest.param(lambda document: web.Response(status=404), BODIES + QUERIES, id="no document"),
        pytest.param(
            list_novel_for_patches, [r for r in BODIES if r[0] == "PATCH"], id="one route"
        ),
    ],
)
async def test_what_is_not_passed_on_is_refused_unless_the_runtime_would_ignore_it(
    spy, start_proxy, direct, serve, refused
):
    document = await direct.http.get("/openapi.json")

    async def newer_runtime(request, seen):
        return serve(document) if seen.path == "/openapi.json" else None

    spy.intercept = newer_runtime
    user = (await start_proxy(runtime_url=spy.url)).user()
    thread_id = await seed(direct, user.name, "Hello", graph="chat")
    wrong = []

    for method, path, body in BODIES + QUERIES:
        novel = {"novel": "1"}
        options = {"params": novel} if body is None else {"json": body | novel}
        response = await user.http.request(method, path.format(thread_id), **options)
        is_due = (method, path, body) in refused
        if not (is_refused_by_name(response, "novel") if is_due else response.is_success):
            wrong.append((method, path, response.status_code))
    assert wrong == []


@one_database
async def test_the_proxys_own_routes_refuse_unknown_and_repeated_parameters(alice):
    await alice.rename(thread_id := await alice.new_thread(), "Mine")
    page = await alice.http.get("/previews")
    since, cached = page.json()["revision"], {"If-None-Match": page.headers["etag"]}
    wrong = []

    for target, name, options in [
        ("GET /previews?foo=x", "foo", {}),
        ("GET /previews?foo=x", "foo", {"headers": cached}),
        ("GET /previews?q=a&q=b", "q", {}),
        ("GET /previews?archived=true&archived=false", "archived", {"headers": cached}),
        (f"GET /previews/changes?since={since}&foo=x", "foo", {}),
        (f"GET /previews/changes?since={since}&since={since}", "since", {}),
        ("GET /previews/events?foo=x", "foo", {}),
        ("GET /previews/events?foo=x", "foo", {"headers": {"Last-Event-ID": since}}),
        (f"GET /previews/{thread_id}?foo=x", "foo", {}),
        (f"POST /threads/{thread_id}/title?foo=x", "foo", {"json": {"title": "Other"}}),
        (f"POST /threads/{thread_id}/title/regenerate?foo=x", "foo", {}),
        (f"POST /threads/{thread_id}/flags?foo=x", "foo", {"json": {"archived": True}}),
    ]:
        async with alice.http.stream(*target.split(), **options) as response:
            if response.status_code != 422 or name.encode() not in await response.aread():
                wrong.append((target, options, response.status_code))
    assert wrong == []
    assert await alice.titles() == ["Mine"]
