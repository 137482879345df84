"""An index that has lost its last writes never lets a client miss a change."""

import signal
import sqlite3
from contextlib import closing

from tests.support.fixtures import one_database
from tests.support.users import SECRET, User
from threadgate_demo.servers import proxy_server

LOST_CHANGES = 3


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


async def test_a_revision_from_the_lost_stretch_hides_nothing(runtime, tmp_path, cleanup):
    index, on_disk = tmp_path / "index.db", tmp_path / "on-disk.db"
    settings = {"runtime_url": runtime.url, "jwt_secret": SECRET, "database_url": index}
    with proxy_server(tmp_path, **settings) as server:
        user = User(server.url)
        await cleanup.enter_async_context(user.http)
        # More changes follow than were lost, so the count passes the client's revision.
        early, *later = [await user.new_thread() for _ in range(3 * LOST_CHANGES)]
        await user.previews()
        copy_database(index, on_disk)
        for number in range(LOST_CHANGES):
            await user.rename(early, f"Lost {number}")
        page = await user.http.get("/previews")
        since, cached = page.json()["revision"], {"If-None-Match": page.headers["etag"]}

        server.stop(signal.SIGKILL)
        for file in tmp_path.glob("index.db*"):
            file.unlink()
        on_disk.rename(index)
        server.start()

        for count, thread_id in enumerate(later, 1):
            await user.rename(thread_id, "After")
            assert (await user.http.get("/previews", headers=cached)).status_code == 200
            changes = await user.http.get("/previews/changes", params={"since": since})
            if changes.status_code != 410:
                assert set(later[:count]) <= {p["thread_id"] for p in changes.json()["previews"]}


@one_database
async def test_a_plain_restart_keeps_revisions_valid(proxy_running):
    async with proxy_running() as proxy:
        user = proxy.user()
        await user.rename(await user.new_thread(), "Before")
        since = (await user.get("/previews"))["revision"]

    async with proxy_running() as proxy:
        user = proxy.user(user.name)
        await user.rename(await user.new_thread(), "After")
        changes = await user.get("/previews/changes", since=since)
    assert [preview["title"] for preview in changes["previews"]] == ["After"]
