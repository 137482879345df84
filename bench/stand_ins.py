"""Plain aiohttp servers, each run as a process of its own: `stand_ins.py KIND PORT ARGUMENT`."""

import asyncio
import sys
import time

import aiohttp
import uvloop
from aiohttp import web

JSON = {"Content-Type": "application/json"}
MESSAGE = b'{"type":"tool","content":"' + b"word " * 395 + b'"},'


async def fixed(size):
    """The ceiling for a list: the same bytes to anyone."""
    body = b" " * int(size)

    async def handle(request):
        return web.Response(body=body, headers=JSON)

    return handle


async def hop(upstream_url):
    """The ceiling for a forwarded read: no checks at all."""
    session = aiohttp.ClientSession(upstream_url, auto_decompress=False)

    async def handle(request):
        async with session.get(request.rel_url, headers=request.headers) as upstream:
            return web.Response(body=await upstream.read(), status=upstream.status, headers=JSON)

    return handle


async def upstream(_):
    """A Runtime that costs nothing, so that what is measured is the proxy."""

    async def handle(request):
        if request.path.endswith("/search"):
            return web.Response(body=b"[]", headers=JSON)
        if request.path.startswith("/assistants"):
            return web.Response(status=404)
        async for _ in request.content.iter_any():
            pass
        response = web.StreamResponse(headers=JSON)
        await response.prepare(request)
        if request.path.endswith("/state"):
            await response.write(b'{"values":{"messages":[')
            for _ in range(1000):
                await response.write(MESSAGE * 25)
            await response.write(b"null]}}")
        elif request.path.endswith("/stream"):
            await tokens(response, request.headers["Accept"])
        return response

    return handle


async def tokens(response, pace):
    """Each holds the time it was sent at. The `Accept` header carries the pace."""
    pause, padding = {"tokens": (0.002, 300), "idle": (5, 10), "flood": (0, 30_000)}[pace]
    while True:
        await response.write(b"data: %d %s\n\n" % (time.monotonic_ns(), b"x" * padding))
        await asyncio.sleep(pause)


async def main(kind, port, argument):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", await globals()[kind](argument))
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(port), backlog=4096).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
