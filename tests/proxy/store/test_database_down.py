"""Without its index the proxy says 503 and why, lets nothing through, and recovers unaided."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.fixtures import imported
from tests.support.users import eventually, say
from threadgate_proxy.model.errors import Unavailable
from threadgate_proxy.store import postgres as postgres_index


@pytest.fixture
def index_file(tmp_path):
    return tmp_path / "index.db"


@pytest.fixture
def database_url(index_file):
    return f"sqlite:///{index_file}"


@pytest.mark.parametrize("fault", ["cut", "stall"])
async def test_the_door_stays_shut_and_opens_again(
    fault, start_proxy, database_link, spy, monkeypatch
):
    monkeypatch.setattr(postgres_index, "TIMEOUT_SECONDS", 2)
    monkeypatch.setitem(postgres_index._OPTIONS, "command_timeout", 2)
    proxy = await start_proxy(runtime_url=spy.url, database_url=database_link.database_url)
    owner, stranger = proxy.user(), proxy.user()
    thread_id = await owner.new_thread()
    await owner.rename(thread_id, "Private")
    await imported(proxy)
    assert await owner.titles() == ["Private"]

    spy.seen.clear()
    getattr(database_link, fault)()
    thread, run = f"/threads/{thread_id}", {"assistant_id": "chat", "input": say("Never")}
    requests = [
        ("GET", "/readyz", None),
        ("GET", "/previews?limit=200", None),
        ("POST", "/threads/search", {}),
        ("GET", f"{thread}/state", None),
        ("POST", f"{thread}/title", {"title": "Never"}),
        ("POST", f"{thread}/runs/wait", {**run, "if_not_exists": "create"}),
        ("DELETE", thread, None),
    ]
    responses = await asyncio.gather(
        *(user.http.request(m, p, json=b) for user in (owner, stranger) for m, p, b in requests)
    )
    assert {response.status_code for response in responses} == {503}
    assert all("index's database" in response.json()["detail"] for response in responses)
    assert not [s for s in spy.seen if "Never" in s.content.decode() or s.method == "DELETE"]
    assert await owner.get("/healthz") == {"ok": True}

    await database_link.mend()

    async def is_ready():
        return (await owner.http.get("/readyz")).status_code == 200

    await eventually(is_ready)
    await owner.rename(thread_id, "Still private")
    assert await owner.titles() == ["Still private"]
    assert (await stranger.http.get(thread)).status_code == 404


async def test_a_full_disk_is_named_and_lists_go_on(start_proxy):
    proxy = await start_proxy()
    user = proxy.user()
    thread_id = await user.new_thread()
    await user.rename(thread_id, "Kept")
    await imported(proxy)
    assert await user.titles() == ["Kept"]
    # At this limit SQLite gives the same error as on a full disk.
    writer = proxy.parts.index.database._writer.driver
    writer.execute("PRAGMA max_page_count = 1")

    large = {"metadata": {"notes": "x" * 60_000}}
    response = await user.http.patch(f"/threads/{thread_id}", json=large)
    assert response.status_code == 503
    assert "disk is full: free some space" in response.json()["detail"]
    assert await user.titles() == ["Kept"]

    writer.execute("PRAGMA max_page_count = 1000000")

    async def has_caught_up():
        return await user.sdk.threads.search(metadata=large["metadata"])

    await eventually(has_caught_up)


async def test_a_corrupt_file_is_named_and_the_remedy_works(proxy_running, index_file):
    async with proxy_running() as proxy:
        user = proxy.user()
        await user.rename(await user.new_thread(), "Kept")
        before = await user.previews()
    with closing(sqlite3.connect(index_file)) as connection:
        [(size,)] = connection.execute("PRAGMA page_size")
        pages = connection.execute("SELECT rootpage FROM sqlite_master WHERE tbl_name = 'threads'")
        offsets = [(page - 1) * size for (page,) in pages]

    def damage(*offsets):
        with index_file.open("r+b") as file:
            for offset in offsets:
                file.seek(offset)
                file.write(b"\xff" * 100)

    damage(*offsets)
    async with proxy_running() as proxy:
        response = await proxy.user(user.name).http.get("/previews")
        assert response.status_code == 503
        assert "delete the index file" in response.json()["detail"]
    damage(0)
    with pytest.raises(Unavailable, match=r"corrupt.*delete the index file"):
        async with proxy_running():
            pass

    for file in index_file.parent.glob("index.db*"):
        file.unlink()
    async with proxy_running() as proxy:
        assert await proxy.user(user.name).previews() == before
