"""Health, the Runtime's odds and ends, what is closed, and the app's own routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from aiohttp import web

from threadgate_proxy.http import openapi
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.credentials import TENANT_HEADER, USER_HEADER
from threadgate_proxy.http.forwarding import TO_CUSTOM_ROUTES
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import (
    ANY_METHOD,
    ANYONE,
    NO_ONE,
    ROUTES,
    THREAD,
    USER,
    Route,
    route,
)
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.owner import tenant_of, user_of
from threadgate_proxy.service.lists import Lists

KEPT_FROM_CUSTOM_ROUTES = (
    *("ETag", "Last-Modified", "Accept-Ranges", "Content-Range", "Vary", "Expires"),
    *("Idempotency-Key", "Idempotent-Replayed", "X-Idempotency-Key"),
)
CLOSED = {
    "Making or listing all assistants": ["* /assistants"],
    "Assistant writes": [
        "PATCH DELETE /assistants/{assistant_id}",
        "POST /assistants/{assistant_id}/latest",
    ],
    "Listing everyone's threads": ["GET /threads"],
    "Setting a run's status": [f"PATCH {THREAD}/runs/{{run_id}}"],
    "A2A": ["* /a2a/*", "* /.well-known/*"],
    "MCP": ["* /mcp", "* /mcp/*"],
    "The Runtime's internal routes": [
        *("* /", "* /internal/*", "* /deploy", "* /deploy/*", "* /noauth/*", "* /metrics"),
        *("* /profile", "* /docs", "* /health", "* /live", "* /ready"),
    ],
}


@dataclass
class OtherRoutes:
    lists: Lists
    relay: Relay

    @route("GET HEAD", "/healthz", ANYONE, "The process is up")
    async def alive(self, call: Call) -> web.Response:
        return call.json({"ok": True})

    @route("GET HEAD", "/readyz", ANYONE, "The index answers, and no shutdown has begun")
    async def ready(self, call: Call) -> web.Response:
        await self.lists.check_ready()
        return call.json({"ok": True})

    @route("GET", "/openapi.json", ANYONE, "Describes the proxy's own routes")
    async def describe(self, call: Call) -> web.Response:
        return call.json(openapi.document())

    @route("GET", "/ok", USER)
    @route("GET", "/info", USER)
    @route("POST", "/ui/{graph}", USER)
    @route("GET", "/ui/{graph}/*", ANYONE, "Script tags load these with no token")
    async def forward(self, call: Call) -> web.StreamResponse:
        return await self.relay.forward(
            call, await call.body.object() if call.request.method == "POST" else None
        )

    async def closed(self, call: Call) -> web.StreamResponse:
        raise AssertionError("The rule lets no one through.")

    async def forward_custom(self, call: Call) -> web.StreamResponse:
        """The app's own routes do their own access control."""
        request = call.request
        named = {USER_HEADER: user_of(call.owner), TENANT_HEADER: tenant_of(call.owner)}
        headers = call.headers | {k: quote(v, safe="@|:") for k, v in named.items() if v}
        headers |= {n: v for n in TO_CUSTOM_ROUTES if (v := request.headers.get(n)) and v.isascii()}
        query = urlencode(list(request.query.items()), errors="replace")
        target = f"{call.path}?{query}" if query else call.path
        body = await call.body.raw(is_json=False)
        upstream = await self.relay.runtime.send_bytes(request.method, target, headers, [body])
        for name in filter(upstream.headers.__contains__, KEPT_FROM_CUSTOM_ROUTES):
            ours = [call.reply_headers[name]] if name in call.reply_headers else []
            call.reply_headers[name] = ", ".join([*ours, upstream.headers[name]])
        return await self.relay.answer(call, upstream, as_it_is=True)


for note, entries in CLOSED.items():
    for methods, _, path in (entry.rpartition(" ") for entry in entries):
        route(methods, path, NO_ONE, note)(OtherRoutes.closed)


def custom_routes(entries: Sequence[str]) -> list[Route]:
    taken, opened = {each.path.split("/")[1] for each in ROUTES}, []
    for *method, path in dict.fromkeys(tuple(entry.split()) for entry in entries):
        if path.split("/")[1] in taken or {".", ".."} & set(path.split("/")):
            raise SetupError(
                f"THREADGATE_CUSTOM_ROUTES: {path} is under a path of the Runtime's own."
            )
        opened.append(
            Route(method[0] if method else ANY_METHOD, path, USER, OtherRoutes.forward_custom)
        )
    return opened
