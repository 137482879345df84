"""A balancer points at an empty Runtime for a moment. Lists become whole again, unaided."""

import asyncio
import logging
import secrets
import time

import httpx
import pytest

from tests.support.fixtures import imported, one_database
from tests.support.runtime import GRAPHS, make_runtime, seed
from tests.support.users import eventually
from threadgate_contracts import keys

pytestmark = [pytest.mark.xdist_group("empty-runtime"), one_database]

FAULT_SECONDS = 2
# Further than polling looks back from the newest thread.
AGE_SECONDS = 4
OWNER = f"user-{secrets.token_hex(4)}"


@pytest.fixture(scope="module")
def old_threads(runtime):
    body = {"metadata": {keys.OWNER: OWNER, keys.DERIVED_TITLE: "Old"}}
    made = [httpx.post(f"{runtime.url}/threads", json=body).json() for _ in range(3)]
    return [thread["thread_id"] for thread in reversed(made)], time.monotonic()


@pytest.fixture(scope="module")
def empty_runtime(old_threads, tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS) as server:
        yield server


@pytest.fixture
async def ids(old_threads, empty_runtime, direct):
    ids, made_at = old_threads
    await eventually(lambda: time.monotonic() > made_at + AGE_SECONDS)
    await seed(direct, "someone else")
    return ids


async def assert_whole_again(user, ids, caplog):
    async def is_whole():
        response = await user.http.get("/previews")
        return response.is_success and [p["thread_id"] for p in response.json()["previews"]] == ids

    def is_logged():
        return any(r.name == "threadgate" and r.levelno >= logging.WARNING for r in caplog.records)

    await eventually(is_whole, 30)
    await eventually(is_logged, 10)


@pytest.mark.parametrize("index", ["new", "filled"])
async def test_during_a_start(spy, runtime, empty_runtime, proxy_running, ids, caplog, index):
    if index == "filled":
        async with proxy_running(runtime_url=spy.url) as proxy:
            await imported(proxy)

    spy.runtime_url = empty_runtime.url
    async with proxy_running(runtime_url=spy.url) as proxy:
        user = proxy.user(OWNER)
        await user.http.get("/previews")
        await asyncio.sleep(FAULT_SECONDS)
        spy.runtime_url = runtime.url
        await assert_whole_again(user, ids, caplog)


async def test_during_one_read(spy, runtime, empty_runtime, start_proxy, ids, caplog):
    proxy = await start_proxy(runtime_url=spy.url)
    await imported(proxy)
    user = proxy.user(OWNER)
    assert await user.ids() == ids

    spy.runtime_url = empty_runtime.url
    assert not (await user.http.get(f"/threads/{ids[1]}/state")).is_success
    spy.runtime_url = runtime.url
    await assert_whole_again(user, ids, caplog)
