"""A thread for which the Runtime answers 500 harms nothing else. It gets a Runtime of its own."""

import secrets

import pytest

from tests.support.fixtures import imported, one_database
from tests.support.runtime import GRAPHS, make_runtime, seed
from tests.support.users import eventually, http_client, say

pytestmark = [pytest.mark.xdist_group("unreadable"), one_database]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS) as server:
        yield server


@pytest.fixture
def owner():
    return f"user-{secrets.token_hex(4)}"


@pytest.fixture(params=[250, 251])
def too_deep(request):
    """At 250 the Runtime fails searches for its interrupts; at 251 also GET and PATCH of it."""
    return say(f"approve nest:{request.param}")


@pytest.fixture
async def unreadable(runtime, direct, owner, too_deep):
    """Makes one behind the proxy's back, and removes it after the test."""
    made = []

    async def make():
        made.append(thread_id := await seed(direct, owner))
        await direct.runs.create(thread_id, "chat", input=too_deep)
        await eventually(lambda: is_unreadable(runtime, thread_id))
        return thread_id

    yield make
    for thread_id in made:
        await ask(runtime, "DELETE", thread_id)


async def ask(runtime, method, thread_id):
    async with http_client(runtime.url) as http:
        return (await http.request(method, f"/threads/{thread_id}")).status_code


async def is_unreadable(runtime, thread_id):
    async with http_client(runtime.url) as http:
        return (await http.post("/threads/search", json={"ids": [thread_id]})).status_code == 500


async def test_polls_and_sweeps_go_on(proxy_running, direct, owner, unreadable):
    async with proxy_running(sync_seconds=0.3) as proxy:
        await imported(proxy)
        other = proxy.user()
        assert await other.ids() == []
    await unreadable()
    new = await seed(direct, other.name, "Made meanwhile")

    async with proxy_running(sync_seconds=0.3, sweep_seconds=1) as proxy:
        other = proxy.user(other.name)
        await other.sees(new, 10)
        await direct.threads.delete(new)

        async def is_swept():
            return await other.ids() == []

        await eventually(is_swept, 10)


async def test_polls_alone_go_on(start_proxy, direct, unreadable):
    proxy = await start_proxy(sync_seconds=2)
    await imported(proxy)
    other = proxy.user()
    assert await other.ids() == []
    older = await seed(direct, other.name, "Before it")
    await unreadable()
    newer = await seed(direct, other.name, "After it")
    await other.sees(newer, 10)
    assert await other.ids() == [newer, older]


async def test_its_owners_list_works_on_a_new_index(start_proxy, direct, owner, unreadable):
    older = await seed(direct, owner, "Before it")
    broken = await unreadable()
    newer = await seed(direct, owner, "After it")

    user = (await start_proxy()).user(owner)
    assert [thread_id for thread_id in await user.ids() if thread_id != broken] == [newer, older]


async def test_only_its_owner_can_delete_it(runtime, start_proxy, owner, unreadable):
    thread_id = await unreadable()
    proxy = await start_proxy()

    assert (await proxy.user().http.delete(f"/threads/{thread_id}")).status_code == 404
    assert (await proxy.user(owner).http.delete(f"/threads/{thread_id}")).status_code == 204
    assert await ask(runtime, "GET", thread_id) == 404


async def test_one_made_through_the_proxy_can_be_deleted(runtime, alice, too_deep):
    thread_id = await alice.new_thread()
    await alice.sdk.runs.create(thread_id, "chat", input=too_deep)
    await eventually(lambda: is_unreadable(runtime, thread_id))

    assert (await alice.http.delete(f"/threads/{thread_id}")).status_code == 204
    assert await ask(runtime, "GET", thread_id) == 404
    assert await alice.ids() == []
