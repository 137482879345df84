"""Prints the index's bytes per thread: `python -m tests.proxy.operations.sizing`.

One real thread, chatted in and titled by the model, is the pattern for all rows.
"""

import asyncio
import tempfile
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET, User, eventually
from threadgate_contracts import keys
from threadgate_proxy import canonical
from threadgate_proxy.index.index import open_index
from threadgate_proxy.server import running
from threadgate_proxy.settings import Settings

USERS = 400
THREADS_EACH = 50
QUESTION = "How long should a sourdough loaf proof in a cold kitchen overnight?"
TITLE = "Overnight-sourdough-proofing-times"


async def real_row(folder):
    with make_runtime(folder, GRAPHS | TITLER) as runtime:
        options = {"runtime_url": runtime.url, "jwt_secret": SECRET, "port": 0}
        settings = Settings(_env_file=None, database_url=f"{folder}/real.db", **options)
        async with running(settings) as proxy:
            user = User(proxy.url)
            thread_id = await user.chat(f"{QUESTION} titler-says:{TITLE}")

            async def finished():
                row = await proxy.services.index.row(thread_id)
                return row if row.metadata.get(keys.TITLE_CHECKPOINTS) else None

            return await eventually(finished)


async def fill(index, pattern):
    """Users take turns, and each row is written twice, as it is when its model title comes."""
    owners = [str(uuid4()) for _ in range(USERS)]
    for _ in range(THREADS_EACH):
        now = canonical.now()
        dated = replace(pattern, created_at=now, settled_at=now)
        rows = [replace(dated, thread_id=str(uuid4()), owner=owner) for owner in owners]
        for is_titled in (False, True):
            async with index.editing(*(row.thread_id for row in rows)) as edit:
                for row in rows:
                    metadata = {**row.metadata, keys.OWNER: row.owner}
                    edit.put(replace(row, metadata=metadata if is_titled else {}))
        yield


async def measure(name, url, pattern, tidy, size_query):
    async with open_index(Settings(_env_file=None, database_url=url)) as index:
        [(empty,)] = await index.database.fetch(size_query)
        async for _ in fill(index, pattern):
            await index.database.fetch(tidy)
        [(full,)] = await index.database.fetch(size_query)
    print(f"{name}: {(full - empty) / (USERS * THREADS_EACH):.0f} bytes a thread")


async def main():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        pattern = await real_row(Path(folder))
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        await measure("SQLite", f"{folder}/index.db", pattern, "PRAGMA wal_checkpoint", pages)
        # A plain VACUUM does what autovacuum would have had time for.
        size = "SELECT pg_database_size(current_database())"
        await measure("PostgreSQL", postgres.new_database(), pattern, "VACUUM", size)


if __name__ == "__main__":
    asyncio.run(main())
