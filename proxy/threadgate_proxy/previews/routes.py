"""`/previews`: the list, one row of it, what changed in it, and its flags."""

import re
from typing import cast

from aiohttp import web
from msgspec import UNSET, Raw, json

from threadgate_contracts import keys
from threadgate_proxy.errors import Invalid
from threadgate_proxy.gate.call import Call
from threadgate_proxy.index import revisions
from threadgate_proxy.index.lists import Place, previews
from threadgate_proxy.previews import cursor, pages
from threadgate_proxy.previews.shapes import (
    Changes,
    ChangesQuery,
    Flags,
    Page,
    PageQuery,
    Preview,
    preview,
    preview_detail,
)

_GZIP = re.compile(r"gzip(?!\s*;\s*q=0(\.0*)?\s*(,|$))")


def takes_gzip(call: Call) -> bool:
    return bool(_GZIP.search(call.request.headers.get("Accept-Encoding", "")))


async def page(call: Call) -> web.Response:
    services, request = call.services, call.request
    standing = await services.pages.standing(call.user)
    revision = standing.revision()
    tag = f'"{revision}"'
    if tag in request.headers.get("If-None-Match", ""):
        return call.reply(None, {**pages.HEADERS, "ETag": f"W/{tag}"}, 304)

    async def make() -> tuple[Page, dict[str, str]]:
        return await _page(call, revision), {"ETag": f"W/{tag}"}

    query = request.rel_url.raw_query_string
    return call.reply(
        *await services.pages.cached(call.user, standing, query, takes_gzip(call), make)
    )


async def detail(call: Call) -> web.Response:
    services = call.services
    if call.row.lifted_at:
        await services.pages.standing(call.user)  # a turn that has just ended shows here too
        call.row = await services.mirror.owned(call.row.thread_id, call.user)
    return _private(call, preview_detail(call.row))


async def changes(call: Call) -> web.Response:
    query, services = call.query(ChangesQuery), call.services
    standing = await services.pages.standing(call.user)
    after, database = standing.number_of(query.since), services.index.database
    found = await revisions.changes(database, call.user, after, standing.number, query.limit + 1)
    has_more = len(found) > query.limit
    rows = {change.thread_id: change.preview for change in found[: query.limit]}
    answer = Changes(
        previews=_as_previews([Raw(row) for row in rows.values() if row]),
        deleted=[thread_id for thread_id, row in rows.items() if row is None],
        revision=standing.revision(found[query.limit - 1].number if has_more else None),
        has_more=has_more,
    )
    return _private(call, answer)


async def set_flags(call: Call) -> web.Response:
    flags = await call.body(Flags)
    given = {keys.PINNED: flags.pinned, keys.ARCHIVED: flags.archived}
    metadata = {key: value or None for key, value in given.items() if value is not UNSET}
    if not metadata:
        raise Invalid("Give `pinned`, `archived` or both.")
    return call.json(preview(await call.services.mirror.patch(call.row, metadata)))


async def _page(call: Call, revision: str) -> Page:
    query = call.query(PageQuery)
    rows = await previews(
        call.services.index.database,
        call.user,
        limit=query.limit + 1,
        after=cursor.decode(query.cursor) if query.cursor else None,
        archived=query.archived,
        words=query.q,
        agent_id=query.source_agent_id or None,
    )
    next_cursor = None
    if len(rows) > query.limit:
        last = json.decode(rows[query.limit - 1], type=Preview)
        next_cursor = cursor.encode(Place(last.pinned, last.last_message_at, last.thread_id))
    return Page(_as_previews(rows[: query.limit]), next_cursor, revision)


def _as_previews(encoded: list[Raw]) -> list[Preview]:
    """They are written out as they are."""
    return cast(list[Preview], encoded)


def _private(call: Call, value: object) -> web.Response:
    return call.reply(*pages.encode(value, {}, compress=takes_gzip(call)))
