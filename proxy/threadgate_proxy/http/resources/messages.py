"""A thread's messages, a page at a time, and search inside them."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from threadgate_proxy.http import pages
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.compression import codings_for
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import OWNER, THREAD, USER, Schema, route
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.service.message_search import Matches, MessageSearch
from threadgate_proxy.service.messages import MessagePage, Messages

MAX_LIMIT = 200


class MessagesQuery(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 30
    cursor: Annotated[str, Meta(description="`next_cursor` of the page after.")] = ""
    after: Annotated[str, Meta(description="A message's id: what came after it.")] = ""
    around: Annotated[str, Meta(description="A message's id: the page that holds it.")] = ""


class SearchQuery(Struct, forbid_unknown_fields=True):
    q: Annotated[str, Meta(max_length=200, description="Words that the message must hold.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 20
    cursor: Annotated[str, Meta(description="`next_cursor` of the page before.")] = ""


class Message(Struct):
    """One of the Runtime's own message objects."""


@dataclass
class MessageRoutes:
    messages: Messages
    searching: MessageSearch
    lists: Lists
    relay: Relay

    @route(
        "GET",
        THREAD + "/messages",
        OWNER,
        "A page of messages",
        Schema("listMessages", MessagePage, MessagesQuery, problems=(410,), header="If-None-Match"),
    )
    async def page(self, call: Call) -> web.Response:
        thread = await self.lists.once_recorded(call.thread)
        key = call.request.rel_url.raw_query_string, "gzip" in codings_for(call)
        if not (page := self.messages.encoded(thread, key)):
            query = call.query(MessagesQuery)
            found = await self.messages.page(
                call, thread, query.limit, query.cursor, query.after, query.around
            )
            page = await pages.encode(call, found, {}, may_gzip=key[1])
            page.headers["ETag"] = f'W/"{blake2b(page.body, digest_size=12).hexdigest()}"'
            self.messages.keep_encoded(thread, key, page, len(page.body) + len(key[0]))
        unchanged = pages.not_modified(call, page.headers["ETag"])
        return call.reply(*page) if unchanged is None else unchanged

    @route(
        "GET",
        THREAD + "/messages/{message_id}",
        OWNER,
        "One message, whole",
        Schema("getMessage", Message),
    )
    async def whole(self, call: Call) -> web.StreamResponse:
        thread = await self.lists.once_recorded(call.thread)
        raw = await self.messages.whole(call, thread, call.params["message_id"])
        call.hold(len(raw))
        return await self.relay.reply_with(call, [raw], len(raw))

    @route(
        "GET",
        "/messages/search",
        USER,
        "Closed until `SEARCH_MESSAGES` is set; then the caller's questions and answers",
        Schema("searchMessages", Matches, SearchQuery),
    )
    async def search(self, call: Call) -> web.Response:
        query = call.query(SearchQuery)
        found = await self.searching.find(call, query.q, query.limit, query.cursor)
        return call.reply(*await pages.encode(call, found, {}, may_gzip=bool(codings_for(call))))
