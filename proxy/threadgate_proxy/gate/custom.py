"""The app's own routes, once the operator has opened them. They do their own access control."""

from urllib.parse import quote, urlencode

from aiohttp import web

from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import caller_headers, relay

USER_HEADER = "X-Threadgate-User"


async def forward_custom(call: Call) -> web.StreamResponse:
    request = call.request
    headers = {**caller_headers(call), USER_HEADER: quote(call.user, safe="@|:")}
    if (content_type := request.headers.get("Content-Type", "")) and content_type.isascii():
        headers["Content-Type"] = content_type
    query = urlencode(list(request.query.items()), errors="replace")
    target = f"{call.path}?{query}" if query else call.path
    body = await call.raw_body(is_json=False) or None
    return await relay(
        call, await call.services.runtime.send(request.method, target, headers, body)
    )
