"""The proxy never grants what the Runtime's own auth would refuse."""

import asyncio
import secrets
import shutil

import pytest
from langgraph_sdk.client import LangGraphClient

from tests.support.fixtures import imported, one_database
from tests.support.runtime import GRAPHS, HERE, TITLER, make_runtime, seed
from tests.support.users import SECRET, http_client, say

pytestmark = [pytest.mark.xdist_group("stricter-auth"), one_database]

KEY = secrets.token_hex(16)
WRITES = {
    "rename": ("POST", "/threads/{}/title", {"title": "Taken"}),
    "flags": ("POST", "/threads/{}/flags", {"pinned": True}),
    "regenerate": ("POST", "/threads/{}/title/regenerate", None),
    "state rename": ("POST", "/threads/{}/state", {"values": {"title": "Taken"}}),
    "patch": ("PATCH", "/threads/{}", {"metadata": {"taken": True}}),
    "run": ("POST", "/threads/{}/runs", {"assistant_id": "chat", "input": say("Taken")}),
    "delete": ("DELETE", "/threads/{}", None),
}


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    shutil.copy(HERE / "org_auth.py", folder)
    config, env = {"auth": {"path": "./org_auth.py:auth"}}, {"PROXY_KEY": KEY, "SECRET": SECRET}
    with make_runtime(folder, GRAPHS | TITLER, config, env=env) as server:
        yield server


@pytest.fixture
async def proxy(spy, start_proxy):
    proxy = await start_proxy(runtime_url=spy.url, runtime_api_key=KEY, sync_seconds=600)
    await imported(proxy)
    return proxy


@pytest.fixture
def first(proxy):
    return proxy.user(org="one")


@pytest.fixture
def second(proxy, first):
    return proxy.user(first.name, org="two")


@pytest.fixture
async def straight(runtime, first):
    async with http_client(runtime.url, first.token) as http:
        yield LangGraphClient(http)


@pytest.fixture
async def busy_thread(first, straight):
    """The first's, with a run that waits its turn."""
    thread_id = await seed(straight, first.name, "Hello", graph="chat")
    await straight.runs.create(thread_id, "chat", input=say("Later"), after_seconds=600)
    await first.preview(thread_id)
    return thread_id


@pytest.fixture
def facts(first, straight, busy_thread):
    async def read():
        thread = await straight.threads.get(busy_thread)
        runs = [run["status"] for run in await straight.runs.list(busy_thread)]
        return thread["metadata"], thread["values"], runs, await first.preview(busy_thread)

    return read


async def named(user, *titles):
    ids = [await user.new_thread() for _ in titles]
    for thread_id, title in zip(ids, titles, strict=True):
        await user.rename(thread_id, title)
    return ids


async def test_lists_hold_only_what_the_runtime_shows_this_token(first, second):
    own = [await named(user, f"Plan {n}") for n, user in enumerate([second, first] * 3)]
    his, hers = ([id_ for [id_] in own[start::2]][::-1] for start in (0, 1))

    for user, ids in ((first, hers), (second, his), (first, hers)):
        assert await user.ids() == await user.ids(q="plan") == await user.ids(limit=1) == ids
        assert [thread["thread_id"] for thread in await user.sdk.threads.search()] == ids
        assert await user.sdk.threads.count() == 3
    assert await second.sdk.threads.search(ids=hers) == []
    assert await second.sdk.threads.count(metadata={"org": "one"}) == 0
    assert (await second.http.get(f"/previews/{hers[0]}")).status_code == 404


async def test_another_tokens_cursor_and_etag_give_nothing_away(first, second):
    await named(first, "Secret", "Secret too")
    page = await first.http.get("/previews", params={"limit": 1})

    assert await second.ids(cursor=page.json()["next_cursor"]) == []
    cached = {"If-None-Match": page.headers["etag"]}
    again = await second.http.get("/previews", params={"limit": 1}, headers=cached)
    assert again.status_code == 200
    assert again.json()["previews"] == []


async def test_changes_and_events_hold_only_what_the_runtime_shows_this_token(first, second):
    since = (await second.get("/previews"))["revision"]
    async with second.events() as stream, asyncio.timeout(20):
        await named(first, "Secret")
        [own] = await named(second, "Own")
        assert (await anext(stream))[2]["thread_id"] == own
    changes = await second.get("/previews/changes", since=since)
    assert ([p["thread_id"] for p in changes["previews"]], changes["deleted"]) == ([own], [])


async def test_a_deletion_that_cannot_be_checked_any_more_makes_a_client_start_over(first, second):
    [thread_id] = await named(first, "Secret")
    since = (await first.get("/previews"))["revision"]
    await first.sdk.threads.delete(thread_id)

    assert (await first.get("/previews/changes", since=since))["deleted"] == [thread_id]
    assert (await second.http.get("/previews/changes", params={"since": since})).status_code == 410
    async with asyncio.timeout(10):
        events = await second.http.get("/previews/events", params={"since": since})
    assert thread_id not in events.text


@pytest.mark.parametrize("write", WRITES)
async def test_a_thread_that_the_runtime_hides_cannot_be_written(second, busy_thread, facts, write):
    method, path, body = WRITES[write]
    before = await facts()
    assert (
        await second.http.request(method, path.format(busy_thread), json=body)
    ).status_code == 404
    assert await facts() == before


async def test_prune_passes_over_a_thread_that_the_runtime_hides(second, busy_thread, facts):
    before = await facts()
    answer = await second.http.post("/threads/prune", json={"thread_ids": [busy_thread]})
    assert answer.status_code == 404 or answer.json() == {"pruned_count": 0}
    assert await facts() == before


async def test_cancelling_by_status_spares_runs_that_the_runtime_hides(second, facts):
    before = await facts()
    answer = await second.http.post("/runs/cancel", json={"status": "all"})
    assert answer.status_code in (204, 404)
    assert await facts() == before


@pytest.mark.parametrize("write", WRITES)
async def test_a_user_who_may_only_read_cannot_write(proxy, first, busy_thread, facts, write):
    reader = proxy.user(first.name, org="one", read_only=True)
    assert await reader.ids() == [busy_thread]

    method, path, body = WRITES[write]
    before = await facts()
    assert (
        await reader.http.request(method, path.format(busy_thread), json=body)
    ).status_code == 403
    assert await facts() == before


async def test_a_token_is_confirmed_once_and_not_for_each_list(spy, first):
    [thread_id] = await named(first, "Hers")

    async def look():
        assert await first.ids() == await first.ids(q="hers") == [thread_id]
        assert len(await first.sdk.threads.search()) == await first.sdk.threads.count() == 1
        await first.preview(thread_id)

    await look()
    spy.seen.clear()
    await look()
    assert spy.seen == []
