"""The index beside another program's tables."""

import asyncio
import sqlite3
from contextlib import closing
from threading import Event

import pytest

from tests.support.fixtures import one_database
from tests.support.users import eventually
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.store import sqlite
from threadgate_proxy.store.opening import open_index


async def test_another_programs_migrations_are_not_taken_for_ours(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "app.db")) as database:
        database.executescript("CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num")

    async with open_index(str(path), Settings().index_shape) as index:
        assert await index.count() == 0
        assert await index.database.fetch("SELECT * FROM alembic_version") == [("theirs",)]


async def test_a_read_that_is_often_repeated_sees_every_commit(database_url):
    shape, query = Settings().index_shape, "SELECT value FROM notes WHERE name = $1"
    async with open_index(database_url, shape) as index, open_index(database_url, shape) as other:
        for writer, value in ((index, "own"), (other, "another's"), (index, "own again")):
            await index.database.fetch_often(query, "note")
            await writer.save_note("note", value)
            if writer is other:
                await asyncio.sleep(0)  # a request that comes later is of a later pass
            [(seen,)] = await index.database.fetch_often(query, "note")
            assert seen == value


async def test_reads_at_once_each_get_their_own_rows_in_order(database_url):
    query = "SELECT name FROM notes WHERE value = $1 ORDER BY name DESC LIMIT $2"
    asked = [("a", 3), ("b", 2), ("a", 3), ("nothing", 5), ("a", 1), ("{b,'\"}", 9)]
    notes = {f"note {n}": ["a", "b", "{b,'\"}"][n % 3] for n in range(10)}
    async with open_index(database_url, Settings().index_shape) as index:
        for name, value in notes.items():
            await index.save_note(name, value)
        reads = [asyncio.create_task(index.database.fetch_often(query, *each)) for each in asked]
        left = asyncio.create_task(index.database.fetch_often(query, "a", 3))
        await asyncio.sleep(0)
        left.cancel()

        for (value, limit), records in zip(asked, await asyncio.gather(*reads), strict=True):
            names = sorted((name for name in notes if notes[name] == value), reverse=True)
            assert [name for (name,) in records] == names[:limit]


@one_database
async def test_what_was_deleted_leaves_the_files_of_a_serving_index(start_proxy, tmp_path):
    index = (await start_proxy(database_url=str(tmp_path / "served.db"))).parts.index
    async with index.database.transaction() as sql:
        rows = [(f"note {n}", "xylophonist " * 500) for n in range(100)]
        await sql.many("INSERT INTO notes VALUES ($1, $2)", rows)
    await index.write("DELETE FROM notes WHERE name LIKE 'note %'")

    async def is_gone():
        # In another process: closing the file here would drop SQLite's locks on it.
        search = await asyncio.create_subprocess_exec("grep", "-rq", "xylophonist", tmp_path)
        return await search.wait() == 1

    await eventually(is_gone)


@one_database
@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_reads_go_on_while_a_commit_waits_for_the_disk(database_url, is_cancelled):
    query, is_held, release = "SELECT value FROM notes WHERE name = 'note'", Event(), Event()

    def hold(statement):
        if statement == "COMMIT":
            is_held.set()
            release.wait(20)

    async with open_index(database_url, Settings().index_shape) as index:
        await index.save_note("note", "old")
        index.database._writer.driver.set_trace_callback(hold)
        writing = asyncio.create_task(index.save_note("note", "new"))
        await eventually(is_held.is_set)
        assert await index.database.fetch_often(query) == [("old",)]
        assert await index.note("note") == "old"

        if is_cancelled:
            writing.cancel()
        release.set()
        await asyncio.wait([writing])
        assert await index.database.fetch_often(query) == [("new",)]
        await index.save_note("note", "newer")
        assert await index.note("note") == "newer"


@one_database
async def test_a_quick_commit_does_not_queue_behind_the_loops_other_work(database_url, monkeypatch):
    monkeypatch.setattr(sqlite, "QUICK_COMMIT_SECONDS", 20)
    async with open_index(database_url, Settings().index_shape) as index:
        other_work = asyncio.Event()
        asyncio.get_running_loop().call_soon(other_work.set)
        await index.save_note("note", "new")
        assert not other_work.is_set()
