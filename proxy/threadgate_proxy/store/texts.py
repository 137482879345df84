"""The text of questions and answers, for search. These tables exist only while that is on.

An owner's texts are numbered as they come, and so fill one sheet after another. A sheet has a word
index of its own, which is made anew in steps as the sheet fills. A search reads all texts that are
in no index yet. So a turn writes only its own rows, and a search meets nothing of other owners'.
"""

import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from threadgate_proxy.common.pacing import heavy_step, in_steps
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.postings import PAGES, SLOTS, Postings, pieces_of
from threadgate_proxy.store import text_queue
from threadgate_proxy.store.database import Database, Notes, Record, Transaction, Values
from threadgate_proxy.store.index import SAVE_NOTE, Index

# Rows that one transaction writes.
BATCH = 25
# The numbers that each sheet has for its texts.
SHEET = 2 * SLOTS
TABLES = {
    # `number` is the sheet's times `SHEET`, plus the text's place in it.
    "texts": """
        owner_key BIGINT NOT NULL, number BIGINT NOT NULL, said_at BIGINT NOT NULL,
        digest BIGINT NOT NULL, size INTEGER NOT NULL, is_past SMALLINT NOT NULL,
        thread_id TEXT NOT NULL, message_id TEXT NOT NULL,
        folded BYTEA NOT NULL, original BYTEA NOT NULL,
        PRIMARY KEY (owner_key, number)
    """,
    # `used` counts its places, `covered` those in its index, and `size` the last step's characters.
    # `due_since` is 0 unless its index is a step behind, or may have words of removed texts.
    "text_sheets": """
        owner_key BIGINT NOT NULL, sheet BIGINT NOT NULL,
        oldest BIGINT NOT NULL, newest BIGINT NOT NULL, due_since BIGINT NOT NULL,
        used INTEGER NOT NULL, size INTEGER NOT NULL, covered INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (owner_key, sheet)
    """,
    "text_pages": """
        owner_key BIGINT NOT NULL, sheet BIGINT NOT NULL, page INTEGER NOT NULL,
        entries BYTEA NOT NULL,
        PRIMARY KEY (owner_key, page, sheet)
    """,
}
_INDEXES = (
    "CREATE INDEX texts_of_thread ON texts (thread_id)",
    "CREATE INDEX text_sheets_due ON text_sheets (due_since) WHERE due_since > 0",
)
_LAST_SHEET = """
    SELECT sheet, used, size FROM text_sheets WHERE owner_key = $1 ORDER BY sheet DESC LIMIT 1
"""
_SAVE_SHEET = """
    INSERT INTO text_sheets AS s (owner_key, sheet, oldest, newest, used, size, due_since)
    VALUES ($1, $2, $3, $3, $4, $5, $6) ON CONFLICT (owner_key, sheet) DO UPDATE
    SET oldest = CASE WHEN s.oldest < $3 THEN s.oldest ELSE $3 END,
        newest = CASE WHEN s.newest > $3 THEN s.newest ELSE $3 END,
        used = $4, size = $5, due_since = COALESCE(NULLIF(excluded.due_since, 0), s.due_since)
"""
_IN_RANGE = "owner_key = $1 AND number >= $2 AND number < $2 + $3"
_DROP_PAGES = f"""
    DELETE FROM text_pages WHERE owner_key = $1 AND sheet = $2 AND page IN {tuple(range(PAGES))}
"""
_READ_AGAIN = f"""
    UPDATE text_queue SET progress = '{{}}', is_doubted = 1, ticket = ticket + 1
    WHERE thread_id IN (SELECT thread_id FROM texts WHERE {_IN_RANGE})
"""
# An owner's deleted threads that still have texts.
_STRAYS = """
    SELECT thread_id FROM changes c WHERE owner = $1
        AND EXISTS (SELECT 1 FROM texts WHERE thread_id = c.thread_id)
        AND NOT EXISTS (SELECT 1 FROM threads WHERE thread_id = c.thread_id AND owner != '')
"""
_RAW = -zlib.MAX_WBITS


class Layout(NamedTuple):
    texts_per_slot: int
    # A step ends with so many places or characters, which bounds what is searched with no index.
    step: int
    step_size: int

    @property
    def places(self) -> int:
        return self.texts_per_slot * SLOTS


def layout_of(database: Database) -> Layout:
    """Large sheets and small steps are quicker to search. But PostgreSQL keeps replaced rows until
    a vacuum, so there a sheet is one step, and its index is written once."""
    return Layout(1, SLOTS, 128_000) if database.is_postgres else Layout(2, SLOTS // 2, 64_000)


class Text(NamedTuple):
    message_id: str
    digest: int
    # It has left state for a summary.
    is_past: int
    size: int
    # Both are compressed. The original has the folded text as its dictionary, and so takes little.
    folded: bytes
    original: bytes

    @classmethod
    def of(cls, message_id: str, text: str, folded: str, *, is_past: bool) -> Text:
        encoded = text.encode()
        packer = zlib.compressobj(wbits=_RAW, zdict=folded.encode())
        original = packer.compress(encoded) + packer.flush()
        packed = zlib.compress(folded.encode(), wbits=_RAW)
        return cls(message_id, zlib.crc32(encoded), int(is_past), len(folded), packed, original)


class Stored(NamedTuple):
    owner_key: int
    number: int
    message_id: str
    digest: int
    is_past: int


_TEXT = ", ".join(Text._fields)


def unpack_folded(folded: bytes) -> str:
    return zlib.decompress(folded, _RAW).decode()


def unpack_original(original: bytes, folded: str) -> str:
    return zlib.decompressobj(_RAW, folded.encode()).decompress(original).decode()


def key_of(owner: Owner) -> int:
    """Only narrows a search: the thread's row says whose a message is."""
    return int.from_bytes(blake2b(owner.encode(), digest_size=7).digest())


def _lock_of(owner_key: int) -> str:
    return f"texts of {owner_key}"


async def switch(index: Index, is_on: bool) -> None:
    """Off, it leaves no text behind."""
    async with index.database.transaction([Notes.TEXTS_QUEUED]) as sql:
        if is_on and await text_queue.queued_up_to(sql) is not None:
            return
        for table in TABLES:
            await sql.fetch(f"DROP TABLE IF EXISTS {table}")
        await sql.fetch("DELETE FROM text_queue")
        await sql.fetch("DELETE FROM notes WHERE name = $1", Notes.TEXTS_QUEUED)
        if is_on:
            for table, columns in TABLES.items():
                await sql.fetch(f"CREATE TABLE {table} ({columns}) {_storage(index, table)}")
            for statement in _INDEXES:
                await sql.fetch(statement)
            await sql.fetch(SAVE_NOTE, Notes.TEXTS_QUEUED, "")


async def of_thread(index: Index, thread_id: str) -> list[Stored]:
    query = f"SELECT {', '.join(Stored._fields)} FROM texts WHERE thread_id = $1"
    return sorted(map(Stored._make, await index.database.scan(query, thread_id)))


async def has_any(index: Index, thread_id: str, message_ids: Sequence[str]) -> bool:
    if not message_ids or await text_queue.queued_up_to(index.database) is None:
        return False
    values = Values()
    where = f"thread_id = {values(thread_id)} AND message_id IN ({values(*message_ids)})"
    return bool(await index.database.scan(f"SELECT 1 FROM texts WHERE {where} LIMIT 1", *values))


async def add(
    index: Index, thread_id: str, texts: Sequence[tuple[int, Text]], owner: Owner
) -> None:
    """Each comes with its time, in microseconds."""
    key = key_of(owner)
    async with index.database.transaction([_lock_of(key)]) as sql:
        await _put(sql, layout_of(index.database), thread_id, key, texts)


async def remove(index: Index, thread_id: str, stored: Sequence[Stored]) -> None:
    async with index.database.transaction(_lock_of(each.owner_key) for each in stored) as sql:
        await _take(sql, thread_id, stored)


async def move(index: Index, thread_id: str, stored: Sequence[Stored], owner: Owner) -> None:
    key = key_of(owner)
    keys = [key, *(each.owner_key for each in stored)]
    async with index.database.transaction(map(_lock_of, keys)) as sql:
        await _put(
            sql, layout_of(index.database), thread_id, key, await _take(sql, thread_id, stored)
        )


async def turn_over(index: Index, thread_id: str, stored: Sequence[Stored]) -> None:
    """Those that were in state are now behind a summary, and the other way round."""
    query = """
        UPDATE texts SET is_past = 1 - is_past
        WHERE owner_key = $1 AND number = $2 AND thread_id = $3
    """
    async with index.database.transaction() as sql:
        await sql.many(query, [(each.owner_key, each.number, thread_id) for each in stored])


async def erase(index: Index, owner: Owner) -> None:
    """Once their threads are deleted. A transfer's texts may have yet to move, from them or to."""
    if await text_queue.queued_up_to(index.database) is None:
        return
    key = key_of(owner)
    while True:
        async with index.database.transaction([_lock_of(key)]) as sql:
            if not (last := await sql.fetch(_LAST_SHEET, key)):
                break
            await sql.fetch(_READ_AGAIN, key, last[0][0] * SHEET, SHEET)
            await _drop_sheet(sql, key, last[0][0])
    strays = await index.database.scan(_STRAYS, owner)
    for (thread_id,) in strays:
        await remove(index, thread_id, await of_thread(index, thread_id))
    while strays and await index_a_sheet(index):
        pass


async def index_a_sheet(index: Index) -> bool:
    """Makes the word index that has been due for the longest. False if none is."""
    query = """
        SELECT owner_key, sheet, used, due_since FROM text_sheets WHERE due_since > 0
        ORDER BY due_since LIMIT 1
    """
    if not (due := await index.database.fetch(query)):
        return False
    [(key, sheet, used, due_since)] = due
    layout = layout_of(index.database)
    covered = used - used % layout.step
    query = f"SELECT number, folded FROM texts WHERE {_IN_RANGE}"
    rows = await index.database.scan(query, key, sheet * SHEET, covered)
    pages = await _pages_of(rows, layout)
    query = """
        UPDATE text_sheets SET due_since = 0, covered = $4
        WHERE owner_key = $1 AND sheet = $2 AND due_since = $3 RETURNING 1
    """
    async with heavy_step(), index.database.transaction([_lock_of(key)]) as sql:
        if not await sql.fetch(query, key, sheet, due_since, covered):
            return True  # it has changed meanwhile
        is_spent = used == layout.places and not rows
        await (_drop_sheet(sql, key, sheet) if is_spent else sql.fetch(_DROP_PAGES, key, sheet))
        await sql.many(
            "INSERT INTO text_pages (owner_key, sheet, page, entries) VALUES ($1, $2, $3, $4)",
            [(key, sheet, *page) for page in pages],
        )
    return True


def _storage(index: Index, table: str) -> str:
    if index.database.is_postgres:
        # Or it would try to compress a row of over 2 KB, and then move it to another table.
        return "WITH (toast_tuple_target = 8160)"
    # Every search reads all the owner's sheets, so they are kept side by side.
    return "WITHOUT ROWID" if table == "text_sheets" else ""


async def _pages_of(rows: Sequence[Record], layout: Layout) -> list[tuple[int, bytes]]:
    postings, pages = Postings(), defaultdict[int, list[bytes]](list)
    pieces = (
        (n % SHEET // layout.texts_per_slot, piece)
        for n, folded in rows
        for piece in pieces_of(unpack_folded(folded))
    )
    async for slot, piece in in_steps(pieces):
        postings.add(slot, piece)
    async for page, entry in in_steps(postings.entries()):
        pages[page].append(entry)
    return [(page, b"".join(sorted(pages[page]))) async for page in in_steps(pages)]


async def _drop_sheet(sql: Transaction, owner_key: int, sheet: int) -> None:
    await sql.fetch(f"DELETE FROM texts WHERE {_IN_RANGE}", owner_key, sheet * SHEET, SHEET)
    await sql.fetch(_DROP_PAGES, owner_key, sheet)
    await sql.fetch("DELETE FROM text_sheets WHERE owner_key = $1 AND sheet = $2", owner_key, sheet)


async def _put(
    sql: Transaction, layout: Layout, thread_id: str, key: int, texts: Sequence[tuple[int, Text]]
) -> None:
    sheet, used, size = next(iter(await sql.fetch(_LAST_SHEET, key)), (0, 0, 0))
    rows, sheets = [], []
    for said_at, text in texts:
        if used == layout.places:
            sheet, used = sheet + 1, 0
        rows.append((key, sheet * SHEET + used, said_at, thread_id, *text))
        used, size, due_since = used + 1, size + text.size, 0
        if used % layout.step == 0 or size >= layout.step_size:
            used, size, due_since = used + -used % layout.step, 0, time.time_ns()
        sheets.append((key, sheet, said_at, used, size, due_since))
    columns = f"owner_key, number, said_at, thread_id, {_TEXT}"
    await sql.many(f"INSERT INTO texts ({columns}) VALUES ({Values()(*columns.split())})", rows)
    await sql.many(_SAVE_SHEET, sheets)


async def _take(
    sql: Transaction, thread_id: str, stored: Sequence[Stored]
) -> list[tuple[int, Text]]:
    query = f"""
        DELETE FROM texts WHERE owner_key = $1 AND number = $2 AND thread_id = $3
        RETURNING said_at, {_TEXT}
    """
    taken = [
        (said_at, Text(*text))
        for each in stored
        for said_at, *text in await sql.fetch(query, each.owner_key, each.number, thread_id)
    ]
    query = """
        UPDATE text_sheets SET due_since = $4
        WHERE owner_key = $1 AND sheet = $2 AND (covered > $3 OR due_since > 0)
    """
    now = time.time_ns()
    await sql.many(query, [(each.owner_key, *divmod(each.number, SHEET), now) for each in stored])
    return taken
