"""Finding the caller's questions and answers by their words."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct, json

from threadgate_proxy.common.pacing import in_steps, paced
from threadgate_proxy.model import cursor as cursors
from threadgate_proxy.model import words
from threadgate_proxy.model.errors import Forbidden
from threadgate_proxy.model.owner import Caller
from threadgate_proxy.model.previews import Preview
from threadgate_proxy.service.lists import Lists
from threadgate_proxy.service.text_indexing import TextIndexing
from threadgate_proxy.store import text_search
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.text_search import Hit

# Of matches that the caller may not see. After so many reads the page is cut short.
MAX_READS = 5
MORE_ROWS = 200
_NEWEST = (2**62, 0)
Number = Annotated[int, Meta(ge=0, le=2**62)]


class Match(Struct):
    thread_id: str
    title: str | None
    message_id: str
    snippet: str
    ranges: Annotated[list[list[int]], Meta(description="Start and end, in code points.")]


class Matches(Struct):
    """Newest first. `partial` is true while some of the caller's threads have yet to be read."""

    matches: list[Match]
    next_cursor: str | None
    partial: bool


@dataclass
class MessageSearch:
    index: Index
    lists: Lists
    # None while it is off.
    indexing: TextIndexing | None

    async def find(self, caller: Caller, query: str, limit: int, cursor: str) -> Matches:
        if not self.indexing:
            raise Forbidden(
                "Search inside messages is off. THREADGATE_SEARCH_MESSAGES turns it on.",
                "search_off",
            )
        after: tuple[int, int] | None = (
            cursors.unpacked(cursor, tuple[Number, Number]) if cursor else _NEWEST
        )
        await self.lists.revision(caller.owner)
        is_partial, wanted = (
            await self.indexing.favour(caller.owner),
            list(dict.fromkeys(words.words_in(query))),
        )
        found: list[Hit] = []
        async with self.lists.locks.of(caller.owner):
            for reads in range(MAX_READS):
                if not after or not wanted or len(found) > limit:
                    break
                size = limit + 1 if reads == 0 else MORE_ROWS
                hits, after = await text_search.find(self.index, caller.owner, wanted, after, size)
                found += await self.lists.views.visible(
                    caller, [hit for hit in hits if hit.preview]
                )
                if len(hits) < size:
                    break
            matches = [await _match(hit, wanted) async for hit in in_steps(found[:limit])]
        if len(found) > limit:
            after = found[limit - 1].place
        return Matches(matches, cursors.packed(after) if after and wanted else None, is_partial)


async def _match(hit: Hit, wanted: list[str]) -> Match:
    text = await paced(len(hit.folded), lambda: hit.text)
    places = [place async for place in in_steps(words.steps_to_first(text, hit.folded, wanted))]
    snippet, ranges = words.snippet_of(text, places[-1], wanted)
    title = json.decode(hit.preview or b"", type=Preview).title
    return Match(hit.thread_id, title, hit.message_id, snippet, [list(each) for each in ranges])
