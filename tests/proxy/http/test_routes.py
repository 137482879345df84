"""Every route of the table, and what reaches the Runtime."""

import json
import uuid

import aiohttp

from tests.proxy.bodies import CRON, RUN, START
from tests.proxy.callers import TENANTS, backend
from tests.support.fixtures import imported
from tests.support.users import http_client
from threadgate_contracts import keys
from threadgate_proxy.http import routes
from threadgate_proxy.http.routes import ANY_METHOD, ROUTES

ITEM = {"namespace": ["memories", "acme", "{user}"], "key": "k", "value": {}}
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
    "transfer": {"from": {"user": "{user}", "tenant": "acme"}, "to": {"user": "{user}-heir"}},
}
# What the Runtime or the proxy rightly says to the owner, where it is not a success.
OWNER_STATUS = {
    ("GET", "/threads/{thread_id}/stream/events"): 400,  # not an upgrade
    ("POST", "/threads/{thread_id}/title/regenerate"): 409,
    ("POST", "/threads/{thread_id}/runs/{run_id}/cancel"): 404,  # it has ended
    ("GET", "/previews/changes"): 422,
    ("GET", "/messages/search"): 422,
    ("POST", "/ui/{graph}"): 404,
}


async def status_of(http, route, ids):
    path = route.path.replace("*", "some/part").format(**ids)
    method = "POST" if route.method == ANY_METHOD else route.method
    body = None if method in ("GET", "HEAD") else BODIES.get(route.path.rpartition("/")[2], {})
    content = body is not None and json.dumps(body).replace("{user}", ids["user"])
    item = {"namespace": f"memories.acme.{ids['user']}", "key": "k"}
    query = item if "store" in path else None
    async with http.stream(method, path, content=content or None, params=query) as response:
        return response.status_code


def refusal_of(route):
    """What someone other than the owner is told, if the request names anything of the owner's."""
    if route.rule in (routes.NO_ONE, routes.BACKEND) or route.path == "/store/items":
        return 403
    if any(f"{{{name}_id}}" in route.path for name in ("thread", "cron", "assistant")):
        return 404
    return None


async def test_every_route_as_each_kind_of_caller(spy, start_proxy, direct, cleanup):
    proxy = await start_proxy(
        **TENANTS, runtime_url=spy.url, store_namespace="memories/{tenant}/{user}", sync_seconds=600
    )
    await imported(proxy)
    owner, stranger = proxy.user(org="acme"), proxy.user(org="acme")
    # The owner herself, in another tenant and in none.
    others = [stranger, proxy.user(owner.name, org="globex"), proxy.user(owner.name)]
    anonymous = await cleanup.enter_async_context(http_client(proxy.url))
    forger = await cleanup.enter_async_context(http_client(proxy.url, owner.token[:-4] + "AAAA"))
    thread_id = await owner.chat("Private")
    await owner.sees(thread_id, status="idle")
    owned = {keys.OWNER: owner.name, "threadgate_tenant": "acme"}
    assistant = await direct.assistants.create("chat", metadata=owned)
    before = await direct.threads.get(thread_id)
    ids = {
        "user": owner.name,
        "thread_id": thread_id,
        "run_id": (await owner.sdk.runs.list(thread_id))[0]["run_id"],
        "checkpoint_id": (await owner.sdk.threads.get_state(thread_id))["checkpoint_id"],
        "cron_id": (await owner.post("/runs/crons", CRON))["cron_id"],
        "assistant_id": assistant["assistant_id"],
        "message_id": before["values"]["messages"][0]["id"],
        "namespace": "inner",
        "graph": "chat",
    }

    for route in ROUTES:
        if route.rule is routes.ANYONE:
            assert await status_of(anonymous, route, ids) not in (401, 403), route
            continue
        spy.seen.clear()
        assert await status_of(anonymous, route, ids) == 401, route
        assert await status_of(forger, route, ids) == 401, route
        if refusal := refusal_of(route):
            statuses = [await status_of(other.http, route, ids) for other in others]
            assert statuses == [refusal] * len(others), route
        sent = [seen.path + str(seen.body) for seen in spy.seen]
        assert not [text for text in sent if thread_id in text or ids["cron_id"] in text], route
        # The owner's name may reach the Runtime only in a search for her own crons elsewhere.
        if "{cron_id}" not in route.path:
            assert not [text for text in sent if owner.name in text], route
    assert await direct.threads.get(thread_id) == before

    def deletions_last(route):
        return (True, -len(route.path)) if route.method == "DELETE" else (False, 0)

    for route in sorted(ROUTES, key=deletions_last):
        status = await status_of(owner.http, route, ids)
        if route.rule is routes.ANYONE:
            continue
        if route.rule in (routes.NO_ONE, routes.BACKEND):
            assert status == 403, route
        elif (route.method, route.path) in OWNER_STATUS:
            assert status == OWNER_STATUS[route.method, route.path], route
        else:
            assert status < 300, route

    [transfer] = [route for route in ROUTES if route.rule is routes.BACKEND]
    assert await status_of(backend(proxy).http, transfer, ids) == 200


async def test_what_is_closed_names_the_setting_that_opens_it(alice):
    assert "STORE_NAMESPACE" in (await alice.post("/store/namespaces", {}, 403))["detail"]
    assert "CUSTOM_ROUTES" in (await alice.post("/feedback", {}, 403))["detail"]
    hooked = {**RUN, "webhook": "http://127.0.0.1:9/hook"}
    assert "WEBHOOK_URLS" in (await alice.post("/runs", hooked, 403))["detail"]
    assert "WEBHOOK_URLS" in (await alice.post("/runs/batch", [hooked], 403))["detail"]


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


async def test_a_fixed_path_is_not_taken_for_an_id(alice):
    answer = await alice.http.get("/threads/search")
    assert (answer.status_code, answer.json()["code"]) == (405, "wrong_method")
