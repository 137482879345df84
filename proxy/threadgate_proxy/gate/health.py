"""Liveness and readiness."""

from aiohttp import web

from threadgate_proxy.errors import Unavailable
from threadgate_proxy.gate.call import Call


async def alive(call: Call) -> web.Response:
    return call.json({"ok": True})


async def ready(call: Call) -> web.Response:
    """The Runtime is left out: without it a replica still serves lists."""
    if call.services.is_draining:
        raise Unavailable("The proxy is shutting down.")
    await call.services.index.note("shape")
    return call.json({"ok": True})
