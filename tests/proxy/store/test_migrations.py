"""Opening an index: new, shared, newer than this release, or not ours."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import contextmanager

import asyncpg
import pytest
from yarl import URL

from threadgate_proxy.app.settings import Settings
from threadgate_proxy.model.errors import SetupError, Unavailable
from threadgate_proxy.store import migrate, opening
from threadgate_proxy.store.opening import open_index

# Each process says that it is ready, and all are then let go at once.
OPENER = """
import asyncio, sys, asyncpg
import threadgate_proxy.store.migrate
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.store.opening import open_index

async def main():
    input("ready\\n")
    async with open_index(sys.argv[1], Settings().index_shape):
        pass

asyncio.run(main())
"""


def opened(url):
    return open_index(url, Settings().index_shape)


async def formats(url):
    async with opened(url) as index:
        return [name for (name,) in await index.database.fetch("SELECT * FROM threadgate_version")]


@pytest.fixture
def newer_release(monkeypatch, tmp_path):
    """A context manager for a release with one more migration."""

    @contextmanager
    def installed(statements):
        folder = shutil.copytree(migrate.FOLDER, tmp_path / "migrations")
        (folder / "later.py").write_text(
            "from threadgate_proxy.store.migrate import run\n"
            f"revision, down_revision = 'later', {opening.FORMAT!r}\n"
            f"def upgrade(): run({statements!r})"
        )
        with monkeypatch.context() as newer:
            newer.setattr(migrate, "FOLDER", folder)
            newer.setattr(opening, "FORMAT", "later")
            yield

    return installed


async def test_processes_that_start_together_migrate_once(database_url):
    command = [sys.executable, "-c", OPENER, database_url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 3
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 3
    assert await formats(database_url) == [opening.FORMAT]


async def test_a_new_file_is_waited_for_while_another_process_writes_to_it(tmp_path):
    other = sqlite3.connect(tmp_path / "index.db", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    assert await formats(f"sqlite:///{tmp_path}/index.db")


async def test_a_newer_release_upgrades_the_index_and_an_older_one_refuses_it(
    database_url, newer_release
):
    await formats(database_url)
    with newer_release("ALTER TABLE threads ADD COLUMN later TEXT"):
        assert await formats(database_url) == ["later"]
    with pytest.raises(SetupError, match=r"from a newer release of threadgate.*Upgrade, or"):
        await formats(database_url)


async def test_a_migration_that_fails_leaves_the_index_as_it_was(database_url, newer_release):
    present = await formats(database_url)
    with newer_release("DROP TABLE notes; SELECT * FROM nowhere"), pytest.raises(Unavailable):
        await formats(database_url)
    assert await formats(database_url) == present


async def test_ids_sort_as_bytes_whatever_the_locale(shared_url):
    async with opened(shared_url) as index:
        query = """
            SELECT DISTINCT collation_name FROM information_schema.columns
            WHERE table_schema = 'public' AND data_type = 'text'
        """
        assert [name for (name,) in await index.database.fetch(query)] == ["C"]


async def test_a_database_that_will_not_do_is_named_with_the_remedy(shared_url):
    url = URL(shared_url)
    admin = await asyncpg.connect(shared_url)
    await admin.execute(f"CREATE TABLE threads (n INTEGER); CREATE USER {url.name}")
    await admin.close()
    for given, words in [
        (url, "give threadgate an empty one"),
        (url.with_path("absent"), "create it"),
        (url.with_user("stranger"), "user or password"),
        (url.with_query(default_transaction_read_only="on"), "name the primary"),
        (url.with_user(url.name).with_query(search_path="pg_catalog"), "its owner"),
    ]:
        with pytest.raises(Unavailable, match=words):
            await formats(str(given))
