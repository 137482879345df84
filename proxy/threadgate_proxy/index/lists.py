"""The queries behind an owner's lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw

from threadgate_proxy.canonical import Json
from threadgate_proxy.index.matching import containing, facet, facets, fold
from threadgate_proxy.index.sql import Sql, Values

SORT_COLUMNS = {
    "updated_at": "order_at",
    "state_updated_at": "order_at",
    "created_at": "created_at",
    "status": "status",
    "thread_id": "thread_id",
}


class Place(NamedTuple):
    """Where a row stands among previews. Greater places come first."""

    pinned: int
    order_at: str
    thread_id: str


async def previews(
    sql: Sql,
    owner: str,
    *,
    limit: int,
    after: Place | None = None,
    archived: bool = False,
    words: str = "",
    agent_id: str | None = None,
) -> list[Raw]:
    values = Values()
    where = [f"listed = 1 AND owner = {values(owner)} AND archived = {values(int(archived))}"]
    if after:
        where.append(f"(pinned, order_at, thread_id) < ({values(*after)})")
    where += [f"folded_title LIKE {values(containing(w))} ESCAPE '!'" for w in fold(words).split()]
    if agent_id is not None:
        where.append(f"facets LIKE {values(containing(facet(agent_id)))}")
    query = f"""
        SELECT preview FROM threads WHERE {" AND ".join(where)}
        ORDER BY pinned DESC, order_at DESC, thread_id DESC LIMIT {values(limit)}
    """
    return [Raw(encoded) for (encoded,) in await sql.fetch(query, *values)]


@dataclass
class Selection:
    """Some of one owner's threads, titled or not, in one order."""

    owner: str
    status: str | None = None
    metadata: Json = field(default_factory=dict)
    ids: Sequence[str] = ()
    sort_by: str = "updated_at"
    descending: bool = True

    async def projections(self, sql: Sql, limit: int, offset: int) -> list[Raw]:
        values = Values()
        page = f"LIMIT {values(limit)} OFFSET {values(offset)}"
        query = f"SELECT projection {self._source(values)} {self._order()} {page}"
        return [Raw(encoded) for (encoded,) in await sql.fetch(query, *values)]

    async def thread_ids(self, sql: Sql) -> list[str]:
        values = Values()
        query = f"SELECT thread_id {self._source(values)} {self._order()}"
        return [thread_id for (thread_id,) in await sql.fetch(query, *values)]

    async def count(self, sql: Sql) -> int:
        values = Values()
        [(count,)] = await sql.fetch(f"SELECT COUNT(*) {self._source(values)}", *values)
        return int(count)

    def _source(self, values: Values) -> str:
        where = [f"owner = {values(self.owner)} AND temporary = 0"]
        if self.status:
            where.append(f"status = {values(self.status)}")
        if self.ids:
            where.append(f"thread_id IN ({values(*self.ids)})")
        where += [f"facets LIKE {values(containing(word))}" for word in facets(self.metadata)]
        return f"FROM threads WHERE {' AND '.join(where)}"

    def _order(self) -> str:
        direction = "DESC" if self.descending else "ASC"
        return f"ORDER BY {SORT_COLUMNS[self.sort_by]} {direction}, thread_id {direction}"
