"""Indexes that hold messages for search, filled without a Runtime."""

import asyncio
import re
import sqlite3
import uuid
from contextlib import closing

import asyncpg

from bench import corpus, data
from threadgate_proxy.model.matching import plain
from threadgate_proxy.store import text_queue, texts
from threadgate_proxy.store.database import Notes

HEAVY = "heavy"
OWN, COPIES, PER_THREAD = 100_000, 9, 50
OWNERS_PER_COPY = 96
# In microseconds, and as large as real times are.
SAID_AT = 2**50
# What a `LIKE` scan reads: one owner's text, and nothing else.
_PLAIN = "CREATE TABLE plain (said_at BIGINT PRIMARY KEY, text TEXT)"
# Each table's sheet, by which its rows are dealt out to the other owners.
_SHEETS = {"texts": f"number / {texts.SHEET}", "text_sheets": "sheet", "text_pages": "sheet"}


async def write(index, thread_id, messages, said_at):
    """As the proxy writes a thread of `HEAVY`'s."""
    ids = (str(uuid.UUID(int=corpus.chance.getrandbits(128))) for _ in messages)
    made = (
        texts.Text.of(id_, text, plain(text), is_past=False)
        for id_, text in zip(ids, messages, strict=True)
    )
    rows = list(enumerate(made, said_at))
    for start in range(0, len(rows), texts.BATCH):
        await texts.add(index, thread_id, rows[start : start + texts.BATCH], HEAVY)
    while await texts.index_a_sheet(index):
        pass


async def switch_on(database_url):
    """With the index's threads taken for read."""
    async with data.index_at(database_url) as index:
        await texts.switch(index, is_on=True)
        await index.save_note(Notes.TEXTS_QUEUED, text_queue.ALL)


async def fill(url, messages, others):
    """`HEAVY` gets the messages, and each is copied to other owners, in the rows next to it."""
    await data.fill_index(url, {HEAVY: len(messages) // PER_THREAD, **others})
    await switch_on(url)
    async with data.index_at(url) as index:
        own = await index.database.fetch("SELECT thread_id FROM threads WHERE owner = $1", HEAVY)
        for (thread_id,), at in zip(own, range(0, len(messages), PER_THREAD), strict=True):
            await write(index, thread_id, messages[at : at + PER_THREAD], SAID_AT + at)
        async with index.database.transaction() as sql:
            await sql.fetch(_PLAIN)
        for at in range(0, len(messages), 5000):
            async with index.database.transaction() as sql:
                rows = list(enumerate(messages[at : at + 5000], at))
                await sql.many("INSERT INTO plain VALUES ($1, $2)", rows)
        is_postgres = index.database.is_postgres
    await (_run_on_postgres if is_postgres else _run_on_sqlite)(url, list(_copying()))


def _copying():
    copies = " UNION ALL ".join(f"SELECT {copy} AS copy" for copy in range(1 + COPIES))
    for table, sheet in _SHEETS.items():
        other = f"{sheet} % {OWNERS_PER_COPY} + copy * {OWNERS_PER_COPY}"
        changed = {
            "owner_key": f"CASE WHEN copy = 0 THEN owner_key ELSE {other} END",
            "thread_id": "CASE WHEN copy = 0 THEN thread_id ELSE thread_id || copy END",
        }
        names = re.findall(r"(\w+) \w+ NOT NULL", texts.TABLES[table])
        columns = ", ".join(changed.get(name, name) for name in names)
        yield f"CREATE TEMPORARY TABLE own AS SELECT * FROM {table}"
        yield f"DELETE FROM {table}"
        yield f"""INSERT INTO {table} SELECT {columns} FROM own CROSS JOIN ({copies}) copies
            ORDER BY {", ".join(f"own.{name}" for name in names[1:3])}"""
        yield "DROP TABLE own"


async def _run_on_sqlite(path, statements):
    def work():
        with closing(sqlite3.connect(path)) as index:
            index.executescript("PRAGMA cache_size = -500000; PRAGMA journal_mode = OFF")
            index.executescript(";".join(statements))

    await asyncio.to_thread(work)


async def _run_on_postgres(url, statements):
    index = await asyncpg.connect(url)
    for statement in (*statements, "VACUUM ANALYZE", "CHECKPOINT"):
        await index.execute(statement)
    await index.close()
