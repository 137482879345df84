"""`/threads/search` and `/threads/count`: the Runtime's contract, for the caller's threads."""

from itertools import islice
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from msgspec import UNSET

from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call, decode
from threadgate_proxy.gate.forward import caller_headers
from threadgate_proxy.gate.paging import Paged
from threadgate_proxy.index.lists import SORT_COLUMNS, Selection
from threadgate_proxy.index.matching import facets, has_only_facets
from threadgate_proxy.index.row import Row
from threadgate_proxy.previews import pages
from threadgate_proxy.previews.projection import thread_object
from threadgate_proxy.previews.routes import takes_gzip
from threadgate_proxy.runtime.client import Refused
from threadgate_proxy.runtime.search import BARE_FIELDS, MAX_PAGE

SELECTABLE = {*thread_object(Row("")), "config"}
MAX_FILTER_VALUES = 100


class ThreadSearch(Paged):
    ids: Annotated[list[str], msgspec.Meta(max_length=MAX_PAGE)] | None = None
    status: Literal["idle", "busy", "interrupted", "error"] | None = None
    values: Json | None = None
    extract: dict[str, str] | None = None

    @property
    def has_runtime_filter(self) -> bool:
        return bool(self.values) or not has_only_facets(self.metadata or {})

    @property
    def has_runtime_fields(self) -> bool:
        return bool(self.extract) or "config" in (self.select or ())


class _Uncached(Exception):
    """The Runtime's part of an answer can change while the owner's revision does not."""


async def search(call: Call) -> web.Response:
    content, services = bytes(await call.raw_body()), call.services
    standing = await services.pages.standing(call.user)
    compress = takes_gzip(call)

    async def make() -> tuple[object, dict[str, str]]:
        body = _parse(call, content)
        if body.has_runtime_filter or body.has_runtime_fields:
            raise _Uncached
        return await _page(call, body)

    try:
        page = await services.pages.cached(call.user, standing, content, compress, make)
    except _Uncached:
        page = pages.encode(*await _page(call, _parse(call, content)), compress=compress)
    return call.reply(*page)


async def count(call: Call) -> web.Response:
    body = _parse(call, await call.raw_body())
    await call.services.pages.standing(call.user)
    if body.has_runtime_filter:
        return call.json(len(await _matching_ids(call, body)))
    return call.json(await _selection(call, body).count(call.services.index.database))


def _parse(call: Call, content: bytes | bytearray) -> ThreadSearch:
    body = decode(content, ThreadSearch)
    body.ids = [canonical.uuid(thread_id, "ids") for thread_id in body.ids or ()]
    body.metadata = rewrite.without_our_keys(
        body.metadata, "metadata", call.services.settings.owner_key
    )
    if body.sort_by and body.sort_by not in SORT_COLUMNS:
        raise Invalid(f"`sort_by` must be one of {', '.join(SORT_COLUMNS)}.")
    if (body.sort_order or "desc").lower() not in ("asc", "desc"):
        raise Invalid("`sort_order` must be `asc` or `desc`.")
    if not set(body.select or ()) <= SELECTABLE:
        raise Invalid(f"`select` takes only {', '.join(sorted(SELECTABLE))}.")
    if len(list(islice(facets(body.metadata), MAX_FILTER_VALUES + 1))) > MAX_FILTER_VALUES:
        raise Invalid(f"The metadata filter is over the limit of {MAX_FILTER_VALUES} values.")
    return body


def _selection(call: Call, body: ThreadSearch) -> Selection:
    return Selection(
        call.user,
        status=body.status,
        metadata=body.metadata or {},
        ids=body.ids or (),
        sort_by=body.sort_by or "updated_at",
        descending=(body.sort_order or "desc").lower() == "desc",
    )


async def _page(call: Call, body: ThreadSearch) -> tuple[object, dict[str, str]]:
    database, selection = call.services.index.database, _selection(call, body)
    if body.has_runtime_filter:
        selection.ids = (await _matching_ids(call, body))[body.start :][: body.size + 1]
        selection.metadata = {}
        rows = await selection.projections(database, body.size + 1, 0) if selection.ids else []
    else:
        rows = await selection.projections(database, body.size + 1, body.start)
    stand_in = call.services.settings.stand_in_message and not body.select
    if stand_in and not body.has_runtime_fields:
        return rows[: body.size], body.headers(len(rows))
    threads = [msgspec.json.decode(row) for row in rows[: body.size]]
    for thread in threads:
        if thread["values"] and not stand_in:
            thread["values"].pop("messages", None)
    if threads and body.has_runtime_fields:
        await _add_runtime_fields(call, body, threads)
    if body.select:
        threads = [rewrite.only(thread, {*body.select, "extracted"}) for thread in threads]
    return threads, body.headers(len(rows))


async def _matching_ids(call: Call, body: ThreadSearch) -> list[str]:
    """The Runtime says which threads match; the index says in what order they stand."""
    services = call.services
    own = await _selection(call, body).thread_ids(services.index.database)
    filters = {"metadata": {**(body.metadata or {}), services.settings.owner_key: call.user}}
    if body.values:
        filters["values"] = body.values
    matching: set[str] = set()
    for start in range(0, len(own), MAX_PAGE):
        # The Runtime fails on a `values` filter if any candidate has no state.
        rows = await services.index.rows(own[start : start + MAX_PAGE])
        candidates = [id_ for id_, row in rows.items() if row.values is not None or not body.values]
        matching |= await _matching(call, filters, list(rows), candidates)
    return [thread_id for thread_id in own if thread_id in matching]


async def _matching(call: Call, filters: Json, ids: list[str], surely_run: list[str]) -> set[str]:
    walk = call.services.search.walk({**filters, "ids": ids}, caller=caller_headers(call))
    try:
        return {thread.thread_id async for page, _ in walk for thread in page}
    except Refused as refusal:
        if refusal.answered != 500 or ids == surely_run:
            raise
    return await _matching(call, filters, surely_run, surely_run) if surely_run else set()


async def _add_runtime_fields(call: Call, body: ThreadSearch, threads: list[Json]) -> None:
    services = call.services
    if not services.search.features.select:
        return  # it has no `extract` either, and could not be asked for just these threads
    by_id = {thread["thread_id"]: thread for thread in threads}
    wants_config = "config" in (body.select or ())
    query: Json = {
        "ids": list(by_id),
        "metadata": {services.settings.owner_key: call.user},
        "select": BARE_FIELDS + ["config"] * wants_config,
        "limit": len(by_id),
    }
    if body.extract:
        query["extract"] = body.extract
    for found in await services.search(query, caller_headers(call)):
        thread = by_id.get(found.thread_id, {})
        if wants_config and found.config is not UNSET:
            thread["config"] = found.config
        if body.extract and isinstance(found.extracted, dict):
            shown = {f"values.{key}": value for key, value in (thread.get("values") or {}).items()}
            shown.pop("values.messages", None)
            thread["extracted"] = {
                name: shown.get(path, found.extracted.get(name))
                for name, path in body.extract.items()
            }
