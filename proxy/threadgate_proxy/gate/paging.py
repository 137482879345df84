"""Offset paging as the Runtime's searches do it, for results that the proxy filters itself."""

from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from aiohttp import web

from threadgate_proxy.canonical import Json
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call
from threadgate_proxy.runtime.search import MAX_PAGE

DEFAULT_LIMIT = 10


class Paged(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_PAGE)] | None = None
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**31)] | None = None
    select: list[str] | None = None
    metadata: Json | None = None
    sort_by: str | None = None
    sort_order: str | None = None

    @property
    def start(self) -> int:
        return self.offset or 0

    @property
    def size(self) -> int:
        return self.limit or DEFAULT_LIMIT

    def filters(self) -> Json:
        fields = msgspec.structs.asdict(self).items()
        return {k: v for k, v in fields if v is not None and k not in ("limit", "offset", "select")}

    def headers(self, found: int) -> dict[str, str]:
        """`found` may be one more than the page holds, to show that there is a next one."""
        headers = {"X-Pagination-Total": str(self.start + found)}
        if found > self.size:
            headers["X-Pagination-Next"] = str(self.start + self.size)
        return headers


async def reply_with_page(call: Call, paged: Paged, items: AsyncIterator[Json]) -> web.Response:
    page: list[Json] = []
    to_skip = paged.start
    async for item in items:
        if to_skip:
            to_skip -= 1
        else:
            page.append(rewrite.only(item, paged.select) if paged.select else item)
        if len(page) > paged.size:
            break
    response = call.json(page[: paged.size])
    response.headers.update(paged.headers(len(page)))
    return response


async def reply_with_count(call: Call, items: AsyncIterator[Json]) -> web.Response:
    return call.json(sum([1 async for _ in items]))
