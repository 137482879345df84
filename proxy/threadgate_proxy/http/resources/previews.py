"""`/previews`: the list, one row of it, and what changed in it."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Annotated, cast

from aiohttp import web
from msgspec import UNSET, Meta, Raw, Struct, UnsetType, json

from threadgate_proxy.common import metrics
from threadgate_proxy.http import pages
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.pages import PageCache
from threadgate_proxy.http.routes import OWNER, USER, Schema, route
from threadgate_proxy.model import cursor
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.limits import MAX_PREVIEWS, MAX_TITLE_LENGTH
from threadgate_proxy.model.matching import plain
from threadgate_proxy.model.previews import Preview, PreviewDetail, preview_detail
from threadgate_proxy.model.revision import Revision, RevisionTooOld
from threadgate_proxy.service.flags import folder_name
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.store.revisions import Change

STALL_SECONDS = 30
HEARTBEAT = b": heartbeat\n\n"
EVENT_HEADERS = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}

Limit = Annotated[int, Meta(ge=1, le=MAX_PREVIEWS)]
RevisionText = Annotated[
    str, Meta(description="Opaque. Stands for the caller's whole list at a time.")
]
UnreadCount = Annotated[int, Meta(description="Of all threads that are not archived.")]
_ARCHIVED = {"true": True, "1": True, "false": False, "0": False, "all": None}


class PageQuery(Struct, forbid_unknown_fields=True):
    limit: Limit = 20
    cursor: Annotated[str, Meta(description="`next_cursor` of the page before.")] = ""
    q: Annotated[str, Meta(max_length=200, description="Words that the title must hold.")] = ""
    archived: Annotated[
        str, Meta(description="true for the archived threads instead, or all for both.")
    ] = "false"
    unread: bool | UnsetType = UNSET
    folder: (
        Annotated[str, Meta(description="A folder's name; empty for no folder.")] | UnsetType
    ) = UNSET
    source_agent_id: str = ""

    def __post_init__(self) -> None:
        if self.archived.lower() not in _ARCHIVED:
            raise Invalid("Bad query: `archived` must be true, false or all.")


class Page(Struct):
    """Pinned threads first, then by the time of the last message."""

    previews: list[Preview]
    next_cursor: str | None
    revision: RevisionText
    unread_count: UnreadCount


class Folder(Struct):
    name: str
    count: Annotated[int, Meta(description="Its threads that are not archived.")]


class Folders(Struct):
    folders: list[Folder]


class ChangesQuery(Struct, forbid_unknown_fields=True):
    since: RevisionText
    limit: Limit = MAX_PREVIEWS


class Changes(Struct):
    """Put `previews` in, take `deleted` out, and ask again from `revision` while `has_more`."""

    previews: list[Preview]
    deleted: list[str]
    revision: RevisionText
    has_more: bool
    unread_count: UnreadCount


class EventsQuery(Struct, forbid_unknown_fields=True):
    since: Annotated[str, Meta(description="A revision; `Last-Event-ID` goes before it.")] = ""


@dataclass
class PreviewRoutes:
    lists: Lists
    cache: PageCache

    @route(
        "GET",
        "/previews",
        USER,
        "A page of the list",
        Schema("listPreviews", Page, PageQuery, header="If-None-Match"),
    )
    async def page(self, call: Call) -> web.Response:
        revision = await self.lists.revision(call.owner)
        tag = f'W/"{self.lists.views.tag(call, revision)}"'
        if (unchanged := pages.not_modified(call, tag)) is not None:
            call.query(PageQuery)
            return unchanged
        key = pages.key_of(call, tag, call.request.rel_url.raw_query_string)
        if not (page := self.cache.get(key)):
            page = await pages.encode(call, await self._page(call, revision), {"ETag": tag})
            self.cache.keep(key, page)
        return call.reply(*page)

    @route(
        "GET",
        "/previews/{thread_id}",
        OWNER,
        "One preview, with its generation record",
        Schema("getPreview", PreviewDetail),
    )
    async def detail(self, call: Call) -> web.Response:
        return call.json(preview_detail(await self.lists.once_recorded(call.thread)))

    @route("GET", "/previews/folders", USER, "Folders, with counts", Schema("listFolders", Folders))
    async def folders(self, call: Call) -> web.Response:
        counts = await self.lists.folders(call)
        folders = [
            Folder(name, counts[name]) for name in sorted(counts, key=lambda n: (plain(n), n))
        ]
        return call.reply(*await pages.encode(call, Folders(folders), {}))

    @route(
        "GET",
        "/previews/changes",
        USER,
        "What changed since a revision",
        Schema("listChanges", Changes, ChangesQuery, problems=(410,)),
    )
    async def changes(self, call: Call) -> web.Response:
        query, now = call.query(ChangesQuery), await self.lists.revision(call.owner)
        found, up_to = await self.lists.changes(call, query.since, now, query.limit)
        latest = {change.thread_id: change.preview for change in found}
        answer = Changes(
            previews=_as_they_are(filter(None, latest.values())),
            deleted=[thread_id for thread_id, preview in latest.items() if preview is None],
            revision=now.text(up_to),
            has_more=up_to < now.number,
            unread_count=await self.lists.count_unread(call, now),
        )
        return call.reply(*await pages.encode(call, answer, {}))

    @route(
        "GET",
        "/previews/events",
        USER,
        "The changes, live: conversation_renamed, conversation_updated and conversation_deleted",
        Schema("streamEvents", None, EventsQuery, problems=(410,), header="Last-Event-ID"),
    )
    async def events(self, call: Call) -> web.StreamResponse:
        """Nothing is queued for a reader but its place in the change log."""
        query, now = call.query(EventsQuery), await self.lists.revision(call.owner)
        since = call.request.headers.get("Last-Event-ID") or query.since or now.text()
        response = web.StreamResponse(headers=EVENT_HEADERS)
        async with aclosing(self.lists.follow(call, since)) as batches:
            first = await anext(batches)
            await call.start(response)
            # On a revision that is too old, the reader's next try gets 410.
            with metrics.OPEN_STREAMS.track_inprogress(), suppress(RevisionTooOld):
                # An id with no event: a reader that drops before the first one resumes from here.
                await _write(
                    response, f"id: {since}\n: connected\n\n".encode() + _events(now, first)
                )
                async for changes in batches:
                    await _write(response, _events(now, changes) or HEARTBEAT)
        return response

    async def _page(self, call: Call, revision: Revision) -> Page:
        query = call.query(PageQuery)
        entries = await self.lists.previews(
            call,
            query.limit + 1,
            after=cursor.decode(query.cursor) if query.cursor else None,
            archived=_ARCHIVED[query.archived.lower()],
            unread=None if query.unread is UNSET else query.unread,
            folder=None if query.folder is UNSET else folder_name(query.folder, MAX_TITLE_LENGTH),
            words=query.q,
            agent_id=query.source_agent_id,
        )
        next_cursor = None
        if len(entries) > query.limit:
            last = json.decode(entries[query.limit - 1].encoded, type=Preview)
            next_cursor = cursor.encode(
                cursor.Place(last.pinned, last.last_message_at, last.thread_id)
            )
        previews = _as_they_are(entry.encoded for entry in entries[: query.limit])
        return Page(
            previews, next_cursor, revision.text(), await self.lists.count_unread(call, revision)
        )


def _as_they_are(encoded: Iterable[bytes]) -> list[Preview]:
    return cast(list[Preview], list(map(Raw, encoded)))


def _events(revision: Revision, changes: list[Change]) -> bytes:
    events = []
    for change in changes:
        kind = "renamed" if change.kind == "renamed" else "updated"
        kind = kind if change.preview else "deleted"
        head = f"id: {revision.text(change.number)}\nevent: conversation_{kind}"
        data = change.preview or json.encode({"thread_id": change.thread_id})
        events.append(head.encode() + b"\ndata: " + data + b"\n\n")
    return b"".join(events)


async def _write(response: web.StreamResponse, content: bytes) -> None:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(content)
    except TimeoutError:
        raise ConnectionAbortedError("The reader stalled.") from None
