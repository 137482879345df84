"""Counts, folders and matches show a token no more than the Runtime's own auth would."""

import secrets
import shutil

import pytest

from tests.proxy.inbox.helpers import FINISHED, flag, found, outcome, unwatched
from tests.proxy.paging import message, numbered, thread_of
from tests.support.fixtures import imported
from tests.support.runtime import GRAPHS, HERE, make_runtime
from tests.support.users import SECRET

KEY = secrets.token_hex(16)


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    shutil.copy(HERE / "org_auth.py", folder)
    config, env = {"auth": {"path": "./org_auth.py:auth"}}, {"PROXY_KEY": KEY, "SECRET": SECRET}
    with make_runtime(folder, {"plain": GRAPHS["plain"]}, config, env=env) as server:
        yield server


async def test_each_token_has_the_inbox_that_the_runtime_lets_it_see(start_proxy, receiver):
    proxy = await start_proxy(runtime_api_key=KEY, jwt_tenant_claim="")
    await imported(proxy)
    first = proxy.user(org="one")
    second = proxy.user(first.name, org="two")
    await flag(second, own := await thread_of(second, [message("own")]), folder="Shared")
    await flag(first, hidden := await unwatched(first), folder="Secret")
    await flag(first, await thread_of(first, numbered(6)), folder="Shared", unread=True)
    assert await outcome(proxy, first, receiver, hidden) == (True, [FINISHED])

    async def inbox(user):
        page = await user.get("/previews", unread="true", archived="all")
        changes = await user.get("/previews/changes", since=page["revision"])
        folders = (await user.get("/previews/folders"))["folders"]
        counts = len(page["previews"]), page["unread_count"], changes["unread_count"]
        return counts, {folder["name"]: folder["count"] for folder in folders}

    assert await inbox(first) == ((2, 2, 2), {"Secret": 1, "Shared": 1})
    assert await inbox(second) == ((0, 0, 0), {"Shared": 1})
    assert await second.ids(folder="Shared") == [own]
    assert len(await found(first, "text", limit=2)) == 6
    assert await found(second, "text", limit=2) == ["own"]
    assert (await second.get("/messages/search", q="m1", limit=1))["next_cursor"] is None

    reader = proxy.user(first.name, org="one", read_only=True)
    for flags in ({"unread": False}, {"folder": "Taken"}):
        await flag(second, hidden, 404, **flags)
        await flag(reader, hidden, 403, **flags)
    await first.sees(hidden, unread=True, folder="Secret")
