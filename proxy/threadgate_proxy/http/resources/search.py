"""`/threads/search` and `/threads/count`."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
from aiohttp import web

from threadgate_proxy.http import pages
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.pages import PageCache
from threadgate_proxy.http.routes import USER, route
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.search import ThreadSearch
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.service.search import Query, Searches

FIELDS = ThreadSearch.__struct_fields__
PLAIN_BYTES = 100


class _Plain(ThreadSearch, forbid_unknown_fields=True):
    pass


_decode_plain = msgspec.json.Decoder(_Plain).decode
# Not `state_updated_after` or `_before`: the Runtime's time is not the one that is shown.
RUNTIME_FILTERS = ("exclude_metadata", "metadata_any", "created_after", "created_before")


@dataclass
class SearchRoutes:
    searches: Searches
    lists: Lists
    checks: BodyChecks
    cache: PageCache

    @route("POST", "/threads/search", USER, "The caller's threads, with no conversations")
    async def search(self, call: Call) -> web.StreamResponse:
        content = await call.body.raw()
        version = self.lists.views.tag(call, await self.lists.revision(call.owner))
        key = pages.key_of(call, version, bytes(content[: pages.MAX_CACHED_QUERY_BYTES + 1]))
        if page := self.cache.get(key):
            return call.reply(*page)
        query = await self._query(call, content)
        wanted = query.wanted
        entries = await self.searches.entries(call, query, wanted.start, wanted.size + 1)
        headers, entries = pages.offset_headers(wanted, len(entries)), entries[: wanted.size]
        if not query.is_light(entries):
            return await pages.reply_in_batches(
                call, self.searches.in_batches(call, wanted, entries), headers
            )
        page = await pages.encode(call, await self.searches.threads(call, wanted, entries), headers)
        if not query.runtime_filters:  # what they match can change while the revision does not
            self.cache.keep(key, page)
        return call.reply(*page)

    @route("POST", "/threads/count", USER, "The caller's threads")
    async def count(self, call: Call) -> web.Response:
        return call.json(await self.searches.count(call, await self._query(call, None)))

    async def _query(self, call: Call, content: bytes | bytearray | None) -> Query:
        """A field that neither we nor the Runtime's document know is put to it as a filter."""
        if content is not None and len(content) <= PLAIN_BYTES:  # the usual search needs one decode
            with suppress(msgspec.DecodeError, UnicodeError):
                return self.searches.query(call, _decode_plain(content), {})
        given = await call.body.object(content)
        await call.body.only(given, (*FIELDS, *RUNTIME_FILTERS))
        self.checks.check_size(given.get("metadata"))
        wanted = await call.body.converted(rewrite.only(given, FIELDS), ThreadSearch)
        others = {k: value for k, value in given.items() if k not in FIELDS and value is not None}
        return self.searches.query(call, wanted, others)
