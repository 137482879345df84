"""Crons, which name their owner, and assistants, which are read-only."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web

from threadgate_proxy.common import large_json
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.pages import offset_headers
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import ASSISTANT_USER, CRON_OWNER, OWNER, THREAD, USER, route
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.search import Paged
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.runs import Runs

ASSISTANT = "/assistants/{assistant_id}"
CRON = "/runs/crons/{cron_id}"


class CronSearch(Paged):
    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None


class AssistantSearch(Paged):
    graph_id: str | None = None
    name: str | None = None


@dataclass
class CatalogRoutes:
    access: Access
    checks: BodyChecks
    runs: Runs
    relay: Relay

    @route("POST", THREAD + "/runs/crons", OWNER, "The caller's")
    @route("POST", "/runs/crons", USER, "The caller's, and so are its threads")
    async def create_cron(self, call: Call) -> web.StreamResponse:
        body = await call.body.fields(rewrite.RUN_KEYS)
        cron = await self.checks.cron(call, body, call.params.get("thread_id"))
        return await self.relay.answer(call, await self.runs.send(call, "POST", call.path, cron))

    @route("PATCH", CRON, CRON_OWNER)
    async def patch_cron(self, call: Call) -> web.StreamResponse:
        body = await call.body.fields(rewrite.RUN_KEYS)
        return await self.relay.forward(call, await self.checks.cron_patch(call, body, call.cron))

    @route("POST", "/runs/crons/search", USER, "The caller's crons")
    @route("POST", "/runs/crons/count", USER, "The caller's crons")
    async def find_crons(self, call: Call) -> web.Response:
        body = await call.body.struct(CronSearch)
        return await _page_or_count(call, body, self.access.crons(call, body.filters()))

    @route("POST", "/assistants/search", USER, "Less the titler and others' own")
    @route("POST", "/assistants/count", USER, "Less the titler and others' own")
    async def find_assistants(self, call: Call) -> web.Response:
        body = await call.body.struct(AssistantSearch)
        return await _page_or_count(call, body, self.access.usable_assistants(call, body.filters()))

    @route("GET DELETE", CRON, CRON_OWNER)
    @route("GET", ASSISTANT, ASSISTANT_USER)
    @route("GET", ASSISTANT + "/graph", ASSISTANT_USER)
    @route("GET", ASSISTANT + "/schemas", ASSISTANT_USER)
    @route("GET", ASSISTANT + "/subgraphs", ASSISTANT_USER)
    @route("GET", ASSISTANT + "/subgraphs/{namespace}", ASSISTANT_USER)
    @route("POST", ASSISTANT + "/versions", ASSISTANT_USER)
    async def forward(self, call: Call) -> web.StreamResponse:
        return await self.relay.forward(
            call, await call.body.object() if call.request.method == "POST" else None
        )


async def _page_or_count(call: Call, paged: Paged, items: AsyncIterator[Json]) -> web.Response:
    """By offset, as the Runtime does it."""
    if call.path.endswith("/count"):
        return call.json(sum([1 async for _ in items]))
    page: list[Json] = []
    passed = 0
    async for item in items:
        if (passed := passed + 1) > paged.start:
            call.hold(large_json.size(item))
            page.append(rewrite.only(item, paged.select or item))
        if len(page) > paged.size:
            break
    response = call.json(page[: paged.size])
    response.headers.update(offset_headers(paged, len(page)))
    return response
