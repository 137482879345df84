"""The queries behind an owner's lists."""

from collections.abc import Sequence
from itertools import starmap

from msgspec import Struct

from threadgate_proxy.model.cursor import Place
from threadgate_proxy.model.matching import containing, facet, facets, fold, folder_key
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.search import ThreadSearch
from threadgate_proxy.store.database import Values
from threadgate_proxy.store.index import Index

ALL = 2**31 - 1
# So many rows, in the order of an index, are read in no time.
PLAIN_ROWS = 256
PAGE_BYTES = 256 * 1024
QUICK_COUNT = 2000
_PLACE = "pinned, last_message_at, thread_id"
_OWN_COLUMNS = ("created_at", "status", "thread_id")


class Entry(Struct, gc=False):
    thread_id: str
    updated_at: str
    size: int
    # Empty for a large one, which is loaded when it is sent.
    encoded: bytes


async def previews(
    index: Index,
    owner: Owner,
    limit: int,
    *,
    after: Place | None = None,
    archived: bool | None = False,
    unread: bool | None = None,
    folder: str | None = None,
    words: str = "",
    agent_id: str = "",
) -> list[Entry]:
    """None stands for any, and an empty `folder` for none."""
    values = Values()
    where = [f"listed = 1 AND owner = {values(owner)}"]
    if after:
        where.append(f"({_PLACE}) < ({values(*after)})")
    if unread is not None:
        where.append(f"unread = {int(unread)}")
    if folder is not None:
        where.append(
            f"folder != '' AND folder = {values(folder_key(folder))}" if folder else "folder = ''"
        )
    if words:
        where += [
            f"folded_title LIKE {values(containing(w))} ESCAPE '!'" for w in fold(words).split()
        ]
    if agent_id:
        where.append(f"facets LIKE {values(containing(facet(agent_id)))}")
    source = f"FROM threads WHERE {' AND '.join(where)} AND archived ="
    page = f"ORDER BY pinned DESC, last_message_at DESC, thread_id DESC LIMIT {values(limit)}"
    if archived is None:  # each half is read in the order of an index
        halves = (
            f"SELECT * FROM (SELECT {_PLACE}, updated_at, preview {source} {n} {page}) h"
            for n in (0, 1)
        )
        source = f"FROM ({' UNION ALL '.join(halves)}) both_halves"
    else:
        source += f" {int(archived)}"
    is_sifted = words or agent_id or unread is False or folder == "" or (folder and unread)
    read = index.database.scan if is_sifted or limit > PLAIN_ROWS else index.database.fetch_often
    query = f"SELECT thread_id, updated_at, 0, preview {source} {page}"
    return list(starmap(Entry, await read(query, *values)))


async def count_unread(index: Index, owner: Owner) -> int:
    """Those that are not archived."""
    own = "SELECT 1 FROM threads WHERE listed = 1 AND unread = 1 AND owner = $1 AND archived = 0"
    query = f"SELECT COUNT(*) FROM ({own} LIMIT $2) unread"
    [(count,)] = await index.database.fetch_often(query, owner, QUICK_COUNT)
    return int(
        count if count < QUICK_COUNT else (await index.database.scan(query, owner, ALL))[0][0]
    )


async def folders(index: Index, owner: Owner, *, one_by_one: bool) -> list[Entry]:
    """One preview from each folder, or every one. `size` counts those that are not archived."""
    own = "FROM threads WHERE listed = 1 AND folder != '' AND owner = $1"
    query = f"""
        SELECT thread_id, updated_at, size, preview FROM threads JOIN (
            SELECT MIN(thread_id) AS one, SUM(1 - archived) AS size {own}
            GROUP BY {"thread_id" if one_by_one else "folder"}
        ) counted ON thread_id = one
    """
    return list(starmap(Entry, await index.database.scan(query, owner)))


async def search(
    index: Index, owner: Owner, wanted: ThreadSearch, limit: int = ALL, offset: int = 0
) -> list[Entry]:
    """Titled or not."""
    values, size = Values(), "length(search_row)"
    encoded = f"CASE WHEN {size} <= {values(PAGE_BYTES // limit)} THEN search_row ELSE '' END"
    column = wanted.sort_by if wanted.sort_by in _OWN_COLUMNS else "last_message_at"
    direction = "ASC" if wanted.sort_order == "asc" else "DESC"
    query = f"""
        SELECT thread_id, updated_at, {size}, {encoded} {_source(owner, wanted, values)}
        ORDER BY {column} {direction}, thread_id {direction}
        LIMIT {values(limit)} OFFSET {values(offset)}
    """
    is_filtered = wanted.status or wanted.metadata or wanted.ids
    is_plain = column == "last_message_at" and limit + offset <= PLAIN_ROWS and not is_filtered
    read = index.database.fetch_often if is_plain else index.database.scan
    return list(starmap(Entry, await read(query, *values)))


async def count(index: Index, owner: Owner, wanted: ThreadSearch) -> int:
    values = Values()
    query = f"SELECT COUNT(*) {_source(owner, wanted, values)}"
    return int((await index.database.scan(query, *values))[0][0])


async def search_rows(index: Index, owner: Owner, ids: Sequence[str]) -> dict[str, bytes]:
    values = Values()
    where = f"owner = {values(owner)} AND thread_id IN ({values(*ids)})"
    query = f"SELECT thread_id, search_row FROM threads WHERE {where}"
    return {record[0]: record[1] for record in await index.database.fetch(query, *values)}


def _source(owner: Owner, wanted: ThreadSearch, values: Values) -> str:
    where = [f"owner = {values(owner)} AND temporary = 0"]
    if wanted.status:
        where.append(f"status = {values(wanted.status)}")
    if wanted.ids:
        where.append(f"thread_id IN ({values(*wanted.ids)})")
    where += [f"facets LIKE {values(containing(word))}" for word in facets(wanted.metadata or {})]
    return f"FROM threads WHERE {' AND '.join(where)}"
