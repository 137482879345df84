"""One ownership rule, on every route and every way to reach or create a thread."""

import asyncio
import json
import uuid
from contextlib import suppress

import aiohttp
import httpx
import pytest

from tests.support.runtime import seed
from tests.support.users import eventually, http_client, say
from threadgate_contracts import keys
from threadgate_proxy.gate.router import ANY_METHOD, Access
from threadgate_proxy.gate.table import ROUTES

RUN = {"assistant_id": "chat", "input": say("Hello")}
START = {"id": 1, "method": "run.start", "params": RUN}
CRON = {**RUN, "schedule": "0 0 1 1 *"}
ITEM = {"namespace": ["memories", "{user}"], "key": "k", "value": {}}
BODIES = {
    "title": {"title": "Taken"},
    "flags": {"pinned": True},
    "prune": {"thread_ids": []},
    "state": {"values": {"mood": "sly"}, "as_node": "write_title"},
    "checkpoint": {"checkpoint": {}},
    "events": {"channels": ["values"]},
    "commands": START,
    "runs": RUN,
    "stream": RUN,
    "wait": RUN,
    "batch": [RUN],
    "cancel": {"status": "all"},
    "crons": CRON,
    "items": ITEM,
    "{cron_id}": {"enabled": False},
    "{graph}": {"name": "chat"},
}
# What the Runtime or the proxy rightly says to the owner, where it is not a success.
OWNER_STATUS = {
    ("GET", "/threads/{thread_id}/stream/events"): 400,  # not an upgrade
    ("POST", "/threads/{thread_id}/title/regenerate"): 409,
    ("POST", "/threads/{thread_id}/runs/{run_id}/cancel"): 404,  # it has ended
    ("GET", "/previews/changes"): 422,
    ("POST", "/ui/{graph}"): 404,
}


async def status_of(http, route, ids):
    path = route.path.replace("*", "some/part").format(**ids)
    method = "POST" if route.method == ANY_METHOD else route.method
    body = None if method in ("GET", "HEAD") else BODIES.get(route.path.rpartition("/")[2], {})
    content = body is not None and json.dumps(body).replace("{user}", ids["user"])
    query = {"namespace": f"memories.{ids['user']}", "key": "k"} if "store" in path else None
    async with http.stream(method, path, content=content or None, params=query) as response:
        return response.status_code


async def test_every_route_as_owner_stranger_and_anonymous(spy, start_proxy, direct, cleanup):
    proxy = await start_proxy(runtime_url=spy.url, store_namespace="memories/{user}")
    owner, stranger = proxy.user(), proxy.user()
    anonymous = await cleanup.enter_async_context(http_client(proxy.url))
    forger = await cleanup.enter_async_context(http_client(proxy.url, owner.token[:-4] + "AAAA"))
    thread_id = await owner.chat("Private")
    await owner.sees(thread_id, status="idle")
    assistant = await direct.assistants.create("chat", metadata={keys.OWNER: owner.name})
    before = await direct.threads.get(thread_id)
    ids = {
        "user": owner.name,
        "thread_id": thread_id,
        "run_id": (await owner.sdk.runs.list(thread_id))[0]["run_id"],
        "checkpoint_id": (await owner.sdk.threads.get_state(thread_id))["checkpoint_id"],
        "cron_id": (await owner.post("/runs/crons", CRON))["cron_id"],
        "assistant_id": assistant["assistant_id"],
        "namespace": "inner",
        "graph": "chat",
    }

    for route in ROUTES:
        if route.access is Access.PUBLIC:
            assert await status_of(anonymous, route, ids) not in (401, 403), route
            continue
        spy.seen.clear()
        assert await status_of(anonymous, route, ids) == 401, route
        assert await status_of(forger, route, ids) == 401, route
        if route.access is Access.CLOSED:
            assert await status_of(stranger.http, route, ids) == 403, route
        elif any(f"{{{name}_id}}" in route.path for name in ("thread", "cron", "assistant")):
            assert await status_of(stranger.http, route, ids) == 404, route
        elif route.path == "/store/items":
            assert await status_of(stranger.http, route, ids) == 403, route
        named = (thread_id, ids["cron_id"], owner.name)
        assert not [s for s in spy.seen if any(n in s.path + str(s.body) for n in named)], route
    assert await direct.threads.get(thread_id) == before

    def deletions_last(route):
        return (True, -len(route.path)) if route.method == "DELETE" else (False, 0)

    for route in sorted(ROUTES, key=deletions_last):
        status = await status_of(owner.http, route, ids)
        if route.access is Access.PUBLIC:
            continue
        if route.access is Access.CLOSED:
            assert status == 403, route
        elif (route.method, route.path) in OWNER_STATUS:
            assert status == OWNER_STATUS[route.method, route.path], route
        else:
            assert status < 300, route


async def test_foreign_ownerless_and_absent_threads_look_alike(alice, bob, direct):
    foreign, ownerless = await bob.chat("Private"), await seed(direct, None, "Nobody's")
    before = [await direct.threads.get(id_) for id_ in (foreign, ownerless)]

    for method, tail, body in [
        ("GET", "", None),
        ("GET", "/state", None),
        ("POST", "/runs/wait", RUN),
        ("POST", "/title", {"title": "Taken"}),
        ("DELETE", "", None),
    ]:
        answers = {
            (response.status_code, response.text)
            for id_ in (foreign, ownerless, uuid.uuid4())
            for response in [await alice.http.request(method, f"/threads/{id_}{tail}", json=body)]
        }
        assert answers == {(404, '{"detail":"Thread not found."}')}
    assert await alice.previews() == []
    for query in ({}, {"ids": []}, {"ids": [foreign]}, {"metadata": {keys.OWNER: bob.name}}):
        assert await alice.post("/threads/search", query) == []
        assert await alice.post("/threads/count", query) == 0
    assert [await direct.threads.get(id_) for id_ in (foreign, ownerless)] == before


async def test_an_existing_thread_cannot_be_claimed(alice, bob, direct):
    steps = [{"updates": [{"values": say("Planted"), "as_node": "agent"}]}]
    for thread_id in (await bob.chat("Private"), await seed(direct, None, "Nobody's")):
        before = await direct.threads.get_state(thread_id)
        for spelling in (
            thread_id,
            thread_id.upper(),
            thread_id.replace("-", ""),
            f"{{{thread_id}}}",
        ):
            new = {"thread_id": spelling, "if_exists": "do_nothing", "supersteps": steps}
            assert "Private" not in str(await alice.post("/threads", new, 409))
            await alice.post(f"/threads/{spelling}/runs", {**RUN, "if_not_exists": "create"}, 404)
            await alice.post(f"/threads/{spelling}/commands", START, 404)
        assert await direct.threads.get_state(thread_id) == before


async def test_a_thread_is_owned_from_birth_however_it_is_made(alice, bob, direct):
    forged = {keys.OWNER: bob.name}
    run = {**RUN, "metadata": forged, "config": {"metadata": forged}}
    steps = [{"updates": [{"values": say("Hello"), "as_node": "agent"}]}]
    await alice.post("/threads", {"metadata": {**forged, "graph_id": "plain"}, "supersteps": steps})
    await alice.post(f"/threads/{uuid.uuid4()}/runs", {**run, "if_not_exists": "create"})
    await alice.post(f"/threads/{uuid.uuid4()}/commands", {**START, "params": run})
    await alice.post("/runs", {**run, "on_completion": "keep"})
    await alice.post("/runs/batch", [{**run, "on_completion": "keep"}])
    await alice.post("/runs/wait", {**run, "on_completion": "keep"})
    await alice.sdk.threads.update((await alice.ids())[0], metadata=forged)

    assert await alice.sdk.threads.count() == 6
    assert await direct.threads.count(metadata={keys.OWNER: alice.name}) == 6
    assert await direct.threads.count(metadata=forged) == 0


async def test_a_stateless_run_can_be_joined_by_its_owner_but_is_never_listed(alice, bob, latch):
    run = await alice.post("/runs", {**RUN, "input": say(f"hold:{latch.name}")})
    await eventually(latch.is_reached)
    path = f"/threads/{run['thread_id']}/runs/{run['run_id']}"

    assert (await alice.get(path))["status"] == "running"
    assert (await bob.http.get(path)).status_code == 404
    assert await alice.sdk.threads.search() == []


async def test_of_racing_creators_one_wins(proxy, direct):
    users, thread_id = [proxy.user() for _ in range(6)], str(uuid.uuid4())
    create = {"thread_id": thread_id, "if_exists": "do_nothing"}
    run = {**RUN, "if_not_exists": "create"}
    answers = await asyncio.gather(
        *(user.http.post("/threads", json=create) for user in users[:3]),
        *(user.http.post(f"/threads/{thread_id}/runs", json=run) for user in users[3:]),
    )

    [winner] = [user for user, answer in zip(users, answers, strict=True) if answer.is_success]
    assert (await direct.threads.get(thread_id))["metadata"][keys.OWNER] == winner.name
    assert (await winner.post("/threads", create))["thread_id"] == thread_id


async def test_a_deleted_busy_thread_does_not_come_back(alice, bob, latch):
    thread_id = await alice.chat("A secret")
    await alice.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
    await alice.sdk.runs.create(thread_id, "chat", input=say("Queued"))
    await eventually(latch.is_reached)

    await alice.sdk.threads.delete(thread_id)
    latch.release()
    await bob.chat("Fresh", await bob.new_thread(thread_id=thread_id))
    assert "secret" not in str(await bob.sdk.threads.get_history(thread_id, limit=100))
    assert (await alice.titles(), await bob.titles()) == ([], ["Fresh"])


async def test_a_deleted_threads_events_are_not_replayed_to_the_next_owner_of_its_id(alice, bob):
    thread_id = await alice.chat("A secret", stream_resumable=True)
    await alice.sdk.threads.delete(thread_id)
    await bob.chat("Fresh", await bob.new_thread(thread_id=thread_id), stream_resumable=True)

    for since in ("-", "0-0", "10000000000000-0"):
        heard, headers = "", {"Last-Event-ID": since}
        async with bob.http.stream(
            "GET", f"/threads/{thread_id}/stream", headers=headers
        ) as stream:
            chunks = stream.aiter_text()
            while "You said: Fresh" not in heard:
                heard += await anext(chunks)
        assert "secret" not in heard


async def test_a_socket_opened_before_another_users_thread_came_and_went_is_cut(proxy, alice, bob):
    thread_id = str(uuid.uuid4())
    path, headers = f"/threads/{thread_id}/stream/events", {"x-api-key": bob.token}
    async with (
        aiohttp.ClientSession(proxy.url) as session,
        session.ws_connect(path, headers=headers) as lurker,
    ):
        await alice.post(f"/threads/{thread_id}/commands", START)
        await alice.sees(thread_id, status="idle")
        await alice.sdk.threads.delete(thread_id)
        await bob.new_thread(thread_id=thread_id)
        subscribe = {
            "id": 1,
            "method": "subscription.subscribe",
            "params": {"channels": ["values"]},
        }
        with suppress(ConnectionError):
            await lurker.send_json(subscribe)
        async with asyncio.timeout(20):
            assert "Hello" not in str([frame.data async for frame in lurker])


async def test_a_delete_waits_for_a_run_that_is_on_its_way(spy, spied, direct):
    user, is_on_its_way = spied.user(), asyncio.Event()
    thread_id = await user.new_thread()

    async def slow_upload(request, seen):
        if request.method == "POST" and seen.path.endswith("/runs"):
            is_on_its_way.set()
            await asyncio.sleep(0.5)

    spy.intercept = slow_upload
    run = {**RUN, "if_not_exists": "create"}
    sending = asyncio.create_task(user.post(f"/threads/{thread_id}/runs", run))
    await is_on_its_way.wait()
    await user.sdk.threads.delete(thread_id)
    await sending
    assert await direct.threads.search(ids=[thread_id]) == []


async def test_prune_and_bulk_cancel_touch_only_the_callers_own(alice, bob, direct):
    hers, his = await alice.new_thread(), await bob.new_thread()
    runs = {
        thread_id: (await user.sdk.runs.create(thread_id, **RUN, after_seconds=60))["run_id"]
        for user, thread_id in ((alice, hers), (bob, his))
    }

    await alice.post("/runs/cancel", {"thread_id": his, "run_ids": [runs[his]]}, 404)
    await alice.post("/runs/cancel", {"thread_id": hers, "run_ids": [runs[his]]}, 404)
    assert (await alice.http.get(f"/threads/{hers}/runs/{runs[his]}/stream")).status_code == 404
    await alice.post("/runs/cancel", {"status": "pending"}, 204)
    assert (await direct.runs.get(hers, runs[hers]))["status"] == "interrupted"
    assert await alice.post("/threads/prune", {"thread_ids": [hers, his]}) == {"pruned_count": 1}
    assert await alice.sdk.threads.count() == 0
    assert (await direct.runs.get(his, runs[his]))["status"] == "pending"
    await bob.sdk.threads.delete(his)


async def test_a_cron_and_the_threads_it_leaves_are_its_owners(alice, bob, direct):
    cron = {
        **CRON,
        "assistant_id": "contextual",
        "input": say("whoami"),
        "on_run_completed": "keep",
    }
    cron_id = (await alice.post("/runs/crons", cron))["cron_id"]
    assert await bob.post("/runs/crons/search", {}) == []
    assert await alice.post("/runs/crons/count", {}) == 1

    patch = {
        "schedule": "* * * * * *",
        "metadata": {keys.OWNER: bob.name},
        "context": {"tone": "dry", "user_id": bob.name},
    }
    try:
        assert (await alice.http.patch(f"/runs/crons/{cron_id}", json=patch)).status_code == 200
        [thread, *_] = await eventually(lambda: alice.sdk.threads.search(status="idle"), 40)
    finally:
        await alice.sdk.crons.delete(cron_id)
    assert json.loads(await alice.last_answer(thread["thread_id"]))["user_id"] == alice.name
    assert await bob.sdk.threads.count() == 0


@pytest.mark.parametrize(
    "forgery",
    [
        {},
        {"config": {"configurable": {"user_id": "root", "x-user-id": "root", "tone": "dry"}}},
        {"config": {"langgraph_auth_user_id": "root", "user_id": "root"}},
        {"context": {"user_id": "root", "tone": "dry"}},
        {"checkpoint": {"user_id": "root", "checkpoint_ns": ""}},
        {"headers": {"x-user-id": "root", "x-auth-scheme": "root"}},
    ],
)
@pytest.mark.parametrize(
    ("graph", "database_url"),
    [("contextual", "sqlite"), ("opaque", "postgres")],
    indirect=["database_url"],
)
async def test_the_graph_gets_the_verified_user(alice, graph, forgery):
    thread_id = await alice.chat("whoami", graph=graph, **forgery)
    configurable = json.loads(await alice.last_answer(thread_id))
    assert configurable["user_id"] == alice.name
    assert "root" not in configurable.values()
    assert configurable["context_tone"] == ("dry" if "dry" in str(forgery) else "plain")


async def test_a_thread_id_in_the_context_is_the_urls(alice):
    thread_id = await alice.chat("whoami", graph="contextual", context={"thread_id": "another"})
    assert json.loads(await alice.last_answer(thread_id))["context_thread_id"] == thread_id


async def test_others_assistants_are_hidden_and_cannot_be_run(alice, bob, direct):
    label = uuid.uuid4().hex
    made = [
        await direct.assistants.create("chat", metadata={"label": label, **owner})
        for owner in ({keys.OWNER: alice.name}, {keys.OWNER: bob.name}, {})
    ]
    hers, his, shared = (assistant["assistant_id"] for assistant in made)
    thread_id = await alice.chat("Hello", graph=hers)

    found = await alice.sdk.assistants.search(metadata={"label": label}, select=["assistant_id"])
    assert sorted(found, key=str) == sorted(({"assistant_id": i} for i in (hers, shared)), key=str)
    assert await alice.sdk.assistants.count(metadata={"label": label}) == 2
    for spelling in (his, his.upper(), str(uuid.uuid4())):
        await alice.post(f"/threads/{thread_id}/runs", {**RUN, "assistant_id": spelling}, 404)
        await alice.post("/runs/crons", {**CRON, "assistant_id": spelling}, 404)
    # `input.respond` runs the assistant that the thread's metadata names.
    planted = await alice.http.patch(
        f"/threads/{thread_id}", json={"metadata": {"assistant_id": his}}
    )
    assert planted.status_code == 404


async def test_what_is_closed_names_the_setting_that_opens_it(alice):
    assert "STORE_NAMESPACE" in (await alice.post("/store/namespaces", {}, 403))["detail"]
    assert "CUSTOM_ROUTES" in (await alice.post("/feedback", {}, 403))["detail"]
    hooked = {**RUN, "webhook": "http://127.0.0.1:9/hook"}
    assert "WEBHOOK_URLS" in (await alice.post("/runs", hooked, 403))["detail"]
    assert "WEBHOOK_URLS" in (await alice.post("/runs/batch", [hooked], 403))["detail"]


async def test_an_opened_store_keeps_users_apart(start_proxy):
    proxy = await start_proxy(store_namespace="memories/{user}")
    ann = proxy.user()
    anna, dotted = proxy.user(f"{ann.name}a"), proxy.user(f"{ann.name}.notes")
    for user in (ann, anna):
        await user.sdk.store.put_item(["memories", user.name, "notes"], "k", {"of": user.name})

    hers = ["memories", ann.name, "notes"]
    assert (await ann.sdk.store.get_item(hers, "k"))["value"] == {"of": ann.name}
    for prefix in ([], ["memories"], hers):
        found = await ann.sdk.store.search_items(prefix)
        assert [item["namespace"] for item in found["items"]] == [hers]
    assert (await ann.sdk.store.list_namespaces())["namespaces"] == [hers]
    await anna.post("/store/items/search", {"namespace_prefix": hers}, 403)
    await anna.post("/store/namespaces", {"prefix": ["memories", "*"]}, 403)
    for user in (anna, dotted):
        stolen = await user.http.get(
            "/store/items", params={"namespace": ".".join(hers), "key": "k"}
        )
        assert stolen.status_code == 403


async def test_opened_custom_routes_are_forwarded_with_the_user(spy, start_proxy):
    async def custom(request, seen):
        return aiohttp.web.Response(text="thanks") if "feedback" in seen.path else None

    spy.intercept = custom
    user = (await start_proxy(runtime_url=spy.url, custom_routes="POST /feedback/*")).user()

    forged = {"X-Threadgate-User": "root"}
    response = await user.http.post("/feedback/a?b=c", content=b"[not json", headers=forged)
    assert response.text == "thanks"
    [seen] = [seen for seen in spy.seen if "feedback" in seen.path]
    assert (seen.query, seen.content) == ({"b": "c"}, b"[not json")
    assert seen.headers["x-threadgate-user"] == user.name
    assert (await user.http.get("/feedback/a")).status_code == 405
    assert (await user.http.post("/feedback/%2e%2e/threads/search")).status_code == 400


async def test_what_is_forwarded_is_rebuilt_from_what_was_checked(spy, spied):
    user, other = spied.user(), str(uuid.uuid4())
    thread_id = await user.new_thread()
    named = json.dumps({"thread_id": other, "checkpoint_ns": ""})
    headers = {"Content-Type": "text/plain", "Cookie": "a=b", "X-Auth-Scheme": "langsmith"}

    await user.http.post(
        f"/threads/urn:uuid:{thread_id.upper()}/history/?limit=1&thread_id={other}",
        content=f'{{"checkpoint": null, "thread_id": "{other}", "checkpoint": {named}}}',
        headers=headers,
    )
    seen = spy.seen[-1]
    assert (seen.path, seen.query) == (f"/threads/{thread_id}/history", {"limit": "1"})
    assert seen.body == {"checkpoint": {"checkpoint_ns": "", "thread_id": thread_id}}
    assert not {"cookie", "x-auth-scheme"} & seen.headers.keys()

    spy.seen.clear()
    for path in (
        f"/threads/{thread_id}%2F..%2F{other}",
        "/assistants/..%2Fthreads",
        "/ui/a/%2e%2e/b",
    ):
        assert (await user.http.get(path)).status_code in (400, 422)
    assert spy.seen == []


async def test_websocket_frames_are_checked_like_bodies(proxy, alice, bob, direct, cleanup):
    session = await cleanup.enter_async_context(aiohttp.ClientSession(proxy.url))
    thread_id = str(uuid.uuid4())

    def connect(user):
        path = f"/threads/{thread_id}/stream/events"
        return session.ws_connect(path, headers={"x-api-key": user.token})

    async def ask(socket, method, **params):
        await socket.send_json({"id": 7, "method": method, "params": params})
        while "id" not in (reply := await socket.receive_json(timeout=20)):
            pass
        return reply

    async with connect(bob) as lurker, connect(alice) as socket:
        for each in (lurker, socket):
            assert (await ask(each, "subscription.subscribe", channels=["values"]))[
                "type"
            ] == "success"
        assert (await ask(socket, "run.start", assistant_id=keys.TITLER_GRAPH))["type"] == "error"
        assert (await ask(socket, "state.fork"))["type"] == "error"
        forged = {"configurable": {"user_id": "root"}, "metadata": {keys.OWNER: bob.name}}
        reply = await ask(
            socket, "run.start", assistant_id="chat", input=say("whoami"), config=forged
        )
        assert reply["type"] == "success"
        assert (await socket.receive_json(timeout=20))["method"] == "values"
        assert (await lurker.receive(timeout=20)).type is not aiohttp.WSMsgType.TEXT

    await alice.sees(thread_id, title="whoami", status="idle")
    assert json.loads(await alice.last_answer(thread_id))["user_id"] == alice.name
    with pytest.raises(aiohttp.WSServerHandshakeError, match="404"):
        await connect(bob)


async def test_listening_on_a_free_id_does_not_hear_its_later_owner(alice, bob):
    thread_id, heard = str(uuid.uuid4()), b""
    path = f"/threads/{thread_id}/stream/events"
    async with bob.http.stream("POST", path, json={"channels": ["values"]}) as listening:
        await alice.post(f"/threads/{thread_id}/commands", START)
        with pytest.raises(httpx.TransportError):
            async for chunk in listening.aiter_raw():
                heard += chunk
    assert b"Hello" not in heard


async def test_an_open_stream_is_cut_when_its_thread_changes_owner(alice, bob, direct):
    thread_id = await alice.new_thread()
    async with alice.http.stream("GET", f"/threads/{thread_id}/stream") as listening:
        await direct.threads.update(thread_id, metadata={keys.OWNER: bob.name})
        with pytest.raises(httpx.TransportError):
            async with asyncio.timeout(20):
                await listening.aread()
    assert (await alice.http.get(f"/threads/{thread_id}")).status_code == 404
    assert await bob.sdk.threads.count() == 1
