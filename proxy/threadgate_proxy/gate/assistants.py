"""Assistants: read-only, less the titler and those of other users."""

from collections.abc import AsyncIterator

from aiohttp import web

from threadgate_proxy.canonical import Json
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import caller_headers, forward, forward_object
from threadgate_proxy.gate.guards import check_assistant, may_see_assistant
from threadgate_proxy.gate.paging import Paged, reply_with_count, reply_with_page
from threadgate_proxy.runtime.scans import scan


class AssistantSearch(Paged):
    graph_id: str | None = None
    name: str | None = None


async def read(call: Call) -> web.StreamResponse:
    await check_assistant(call, call.params["assistant_id"])
    return await (forward(call) if call.request.method == "GET" else forward_object(call))


async def search(call: Call) -> web.Response:
    body = await call.body(AssistantSearch)
    return await reply_with_page(call, body, _visible(call, body))


async def count(call: Call) -> web.Response:
    return await reply_with_count(call, _visible(call, await call.body(AssistantSearch)))


async def _visible(call: Call, body: AssistantSearch) -> AsyncIterator[Json]:
    runtime = call.services.runtime
    async for item in scan(runtime, "/assistants/search", body.filters(), caller_headers(call)):
        if may_see_assistant(call, item.get("graph_id"), item.get("metadata")):
            yield item
