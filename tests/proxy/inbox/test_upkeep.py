"""The inbox through a rebuild, the operator's commands, and a change of settings."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from tests.proxy.callers import backend
from tests.proxy.inbox.helpers import both_databases, flag, found, settled, unwatched
from tests.proxy.paging import message, numbered, thread_of
from tests.support.fixtures import imported
from tests.support.users import eventually, say
from threadgate_proxy.service import text_indexing
from threadgate_proxy.store import leases, text_queue
from threadgate_proxy.store import texts as stored
from threadgate_proxy.store.texts import TABLES

pytestmark = pytest.mark.usefixtures("small_sheets")

# Unlike a message's text, the words in a sheet's index are not compressed.
WORD = "xylophonist"


async def rows_of_text(proxy):
    return len(await proxy.parts.index.database.fetch("SELECT 1 FROM texts"))


async def is_indexed(proxy):
    pages = await proxy.parts.index.database.fetch("SELECT entries FROM text_pages")
    return any(WORD.encode() in entries for (entries,) in pages)


def is_on_disk(folder):
    return any(WORD.encode() in path.read_bytes() for path in folder.glob("index.db*"))


async def test_a_new_index_has_the_same_marks_folders_and_text_and_sends_nothing(
    proxy_running, receiver, tmp_path
):
    async with proxy_running() as proxy:
        user = proxy.user()
        unread, read, _ = await asyncio.gather(
            unwatched(user), unwatched(user), user.chat("Hello", graph="plain")
        )
        await flag(user, read, unread=False, folder="Work")
        await settled(proxy)
        before, texts = await user.previews(), await found(user, "hello")

    async with proxy_running(database_url=f"{tmp_path}/new.db") as proxy:
        await imported(proxy)
        user = proxy.user(user.name)
        assert (await user.previews(), await found(user, "hello")) == (before, texts)
        assert await user.ids(unread="true") == [unread]
        await settled(proxy)
    assert len(receiver.tried) == 2


async def test_old_and_adopted_threads_are_read(
    start_proxy, threadgate, direct, receiver, owner_key
):
    async def ran(key):
        thread_id = (await direct.threads.create(metadata={key: "ann"}))["thread_id"]
        await direct.runs.wait(thread_id, "plain", input=say("Hello"))
        return thread_id

    old = await ran(owner_key)
    proxy = await start_proxy()
    await imported(proxy)
    adopted = await ran(f"old_{owner_key}")
    await threadgate("adopt", "--from-key", f"old_{owner_key}")

    ann = proxy.user("ann")
    for thread_id in (old, adopted):
        await ann.sees(thread_id, unread=False)
    assert set(await found(ann, "hello", "thread_id")) == {old, adopted}
    await settled(proxy)
    assert receiver.tried == []


@both_databases
async def test_a_transfer_moves_marks_folders_and_text(proxy, alice, bob, receiver):
    await flag(alice, thread_id := await unwatched(alice), folder="Work")
    texts = await found(alice, "hello")
    await settled(proxy)

    owners = {"from": {"user": alice.name}, "to": {"user": bob.name}}
    await backend(proxy).post("/owners/transfer", owners)

    assert (await found(alice, "hello"), await found(bob, "hello")) == ([], texts)
    assert await bob.ids(unread="true", folder="Work") == [thread_id]
    assert (await alice.get("/previews"))["unread_count"] == 0
    await settled(proxy)
    assert (len(texts), len(receiver.tried)) == (2, 1)


async def test_export_has_marks_and_folders(alice, threadgate):
    thread_id = await thread_of(alice, [message("m")])
    await flag(alice, thread_id, unread=True, folder="Work")

    [record] = map(json.loads, (await threadgate("export", alice.name)).stdout.splitlines())

    assert (record["unread"], record["folder"]) == (True, "Work")


async def test_reindex_finds_what_was_changed_in_place_past_the_proxy(alice, direct, threadgate):
    thread_id = await thread_of(alice, [message("a"), message("b"), message("c")])
    assert await found(alice, "text") == ["c", "b", "a"]
    changed = {"messages": [message("b", content="Redacted")]}
    await direct.threads.update_state(thread_id, changed, as_node="agent")

    await threadgate("reindex")

    assert (await found(alice, "text"), await found(alice, "redacted")) == (["c", "a"], ["b"])


@both_databases
async def test_a_deletion_removes_the_text(proxy, alice):
    doomed = await thread_of(alice, [message("a", content=f"Text of a {WORD}")])
    await thread_of(alice, [message("b")])
    assert await found(alice, "text") == ["b", "a"]
    await eventually(lambda: is_indexed(proxy))

    await alice.sdk.threads.delete(doomed)

    async def is_removed():
        return await rows_of_text(proxy) == 1 and not await is_indexed(proxy)

    await eventually(is_removed)
    assert await found(alice, "text") == ["b"]


@both_databases
async def test_erase_leaves_no_word_with_no_proxy_running(proxy_running, threadgate, tmp_path):
    async with proxy_running() as proxy:
        for name, text in (("ann", f"The {WORD}"), ("bo", "The drummer")):
            await thread_of(user := proxy.user(name), [message(name, content=text)])
            assert await found(user, "the") == [name]
        await eventually(lambda: is_indexed(proxy))

    await threadgate("erase", "ann", "--yes")

    assert not is_on_disk(tmp_path)
    async with proxy_running() as proxy:
        assert await rows_of_text(proxy) == 1 and not await is_indexed(proxy)
        assert await found(proxy.user("bo"), "the") == ["bo"]


@pytest.mark.parametrize(
    ("database_url", "erased", "left"),
    [("sqlite", "ann", ["a"]), ("postgres", "bo", [])],
    indirect=["database_url"],
)
async def test_erase_takes_just_the_owners_text_before_a_transfer_has_moved_it(
    proxy, threadgate, monkeypatch, erased, left
):
    await thread_of(proxy.user("ann"), [message("a", content=f"The famous {WORD}")])
    assert await found(proxy.user("ann"), WORD) == ["a"]
    await eventually(lambda: is_indexed(proxy))

    with monkeypatch.context() as paused:
        paused.setattr(text_queue, "next_due", lambda *_, **__: asyncio.sleep(0))
        owners = {"from": {"user": "ann"}, "to": {"user": "bo"}}
        await backend(proxy).post("/owners/transfer", owners)
        await threadgate("erase", erased, "--yes")
        assert await rows_of_text(proxy) == 0 and not await is_indexed(proxy)

    assert await found(proxy.user("bo"), WORD) == left


@pytest.fixture
def held_batch(monkeypatch):
    """Stops a thread's writing after its first batch, until `goes_on` is set."""
    held = SimpleNamespace(task=None, goes_on=asyncio.Event())

    async def add_and_wait(*arguments, add=stored.add, **options):
        await add(*arguments, **options)
        if not held.task:
            held.task = asyncio.current_task()
            await held.goes_on.wait()

    monkeypatch.setattr(stored, "add", add_and_wait)
    return held


async def test_erase_stops_a_long_thread_that_is_being_stored(
    proxy, threadgate, held_batch, monkeypatch, caplog
):
    monkeypatch.setattr(text_indexing, "AT_ONCE", 1)  # so that its deletion is not read meanwhile
    await thread_of(proxy.user("ann"), numbered(2 * stored.BATCH))
    await eventually(lambda: held_batch.task is not None)

    await threadgate("erase", "ann", "--yes")
    held_batch.goes_on.set()

    await eventually(lambda: "cannot be read for search: Thread not found" in caplog.text)
    assert await rows_of_text(proxy) == 0


async def test_a_replica_that_loses_sync_stops_storing_text(proxy, alice, held_batch, monkeypatch):
    await thread_of(alice, numbered(2 * stored.BATCH))
    await eventually(lambda: held_batch.task is not None)

    with monkeypatch.context() as lost:
        lost.setattr(leases, "take", lambda *_: asyncio.sleep(0, False))
        await eventually(lambda: held_batch.task.done())

    assert len(await found(alice, "text")) == 2 * stored.BATCH


@both_databases
async def test_switching_search_off_removes_the_text_and_on_brings_it_back(
    proxy_running, database_url, tmp_path
):
    async with proxy_running() as proxy:
        said = [message("a"), message("b", "ai", content=WORD)]
        await thread_of(user := proxy.user(), said)
        assert await found(user, WORD) == ["b"]
        await eventually(lambda: is_indexed(proxy))
    assert is_on_disk(tmp_path) is database_url.startswith("sqlite")

    async with proxy_running(search_messages=False) as proxy:
        refused = await proxy.user(user.name).http.get("/messages/search", params={"q": WORD})
        assert (refused.status_code, refused.json()["code"]) == (403, "search_off")
        database = proxy.parts.index.database
        tables = "pg_tables WHERE tablename" if database.is_postgres else "sqlite_master WHERE name"
        assert not await database.fetch(f"SELECT 1 FROM {tables} IN {tuple(TABLES)}")
    assert not is_on_disk(tmp_path)

    async with proxy_running() as proxy:
        assert await found(proxy.user(user.name), WORD) == ["b"]
