"""What a token sees stays right when the Runtime's auth changes its mind, or a gateway errs."""

import secrets
import shutil

import pytest
from aiohttp import web

from tests.support.fixtures import imported, one_database
from tests.support.runtime import GRAPHS, HERE, make_runtime
from tests.support.users import SECRET, eventually, http_client, say

pytestmark = [pytest.mark.xdist_group("views"), one_database]

KEY = secrets.token_hex(16)
NO_DELETING = """

@auth.on.threads.delete
async def keep_threads(ctx, value):
    return "threadgate" in ctx.permissions
"""


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    with open(shutil.copy(HERE / "org_auth.py", folder), "a") as auth:
        auth.write(NO_DELETING)
    config, env = {"auth": {"path": "./org_auth.py:auth"}}, {"PROXY_KEY": KEY, "SECRET": SECRET}
    with make_runtime(folder, GRAPHS, config, env=env) as server:
        yield server


@pytest.fixture
def start(spy, start_proxy):
    async def start():
        proxy = await start_proxy(runtime_url=spy.url, runtime_api_key=KEY, sync_seconds=0.1)
        await imported(proxy)
        return proxy

    return start


async def named_thread(user, title):
    await user.rename(thread_id := await user.new_thread(), title)
    return thread_id


async def test_auth_that_is_added_while_the_proxy_runs_is_heeded(spy, start):
    async def let_anyone_in(request, seen):
        seen.headers["authorization"] = f"Bearer {KEY}"

    spy.intercept = let_anyone_in
    proxy = await start()
    assert not proxy.parts.views.has_auth
    spy.intercept = None
    first = proxy.user(org="one")
    await named_thread(first, "Secret")

    async def is_hidden():
        return await second.titles() == []

    second = proxy.user(first.name, org="two")
    await eventually(is_hidden)
    assert await first.titles() == ["Secret"]


async def test_one_empty_answer_hides_no_thread(spy, start):
    proxy = await start()
    await named_thread(first := proxy.user(org="one"), "Mine")
    phone = proxy.user(first.name, org="one", device="phone")

    async def find_nothing_once(request, seen):
        if phone.token in seen.headers.get("authorization", ""):
            spy.intercept = None
            return web.json_response([])
        return None

    spy.intercept = find_nothing_once
    assert await phone.titles() == ["Mine"]
    assert spy.intercept is None


async def test_changes_that_an_empty_runtime_denies_are_not_skipped(spy, start):
    proxy = await start()
    thread_id = await named_thread(user := proxy.user(org="one"), "Before")
    since = (await user.get("/previews"))["revision"]
    await proxy.user(user.name, org="one", device="phone").rename(thread_id, "After")

    async def find_nothing(request, seen):
        return web.json_response([]) if seen.path == "/threads/search" else None

    spy.intercept = find_nothing
    assert (await user.http.get("/previews/changes", params={"since": since})).status_code == 503
    spy.intercept = None
    changes = await user.get("/previews/changes", since=since)
    assert ([p["title"] for p in changes["previews"]], changes["deleted"]) == (["After"], [])


async def test_a_thread_that_moves_out_of_sight_leaves_the_list_of_any_token(runtime, start):
    proxy = await start()
    thread_id = await named_thread(old := proxy.user(org="one"), "Mine")
    since = (await old.get("/previews"))["revision"]
    async with http_client(runtime.url, KEY) as http:
        await http.patch(f"/threads/{thread_id}", json={"metadata": {"org": "two"}})

    async def is_deleted():
        return (await old.get("/previews/changes", since=since))["deleted"] == [thread_id]

    await eventually(is_deleted)
    renewed = proxy.user(old.name, org="one", device="phone")
    assert (await renewed.http.get("/previews/changes", params={"since": since})).status_code == 410


async def test_a_refused_deletion_stops_no_run(start):
    user = (await start()).user(org="one")
    thread_id = await user.new_thread()
    run = await user.sdk.runs.create(thread_id, "chat", input=say("Later"), after_seconds=600)

    assert (await user.http.delete(f"/threads/{thread_id}")).status_code == 403
    assert (await user.sdk.runs.get(thread_id, run["run_id"]))["status"] == "pending"
