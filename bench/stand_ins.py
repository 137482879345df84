"""Plain aiohttp servers, each a process of its own: `-m bench.stand_ins KIND PORT ARGUMENT`."""

import asyncio
import sys
import time
from itertools import cycle, islice

import aiohttp
import uvloop
from aiohttp import web

from bench.prose import prose

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
# Seconds between tokens, the bytes of each, and the bytes of the state before them.
PACES = {"tokens": (0.002, 300, 315_000), "idle": (5, 10, 30_000), "flood": (0, 30_000, 30_000)}
# Longer than any compressor's window.
TEXT_BYTES = 10_000_000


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
    text = prose(TEXT_BYTES).encode()

    async def handle(request):
        if request.path.endswith("/search"):
            return web.Response(body=b"[]", headers=JSON)
        if request.path.startswith("/assistants"):
            return web.Response(status=404)
        async for _ in request.content.iter_any():
            pass
        response = web.StreamResponse(headers=EVENTS if request.path.endswith("/stream") else JSON)
        await response.prepare(request)
        if request.path.endswith("/state"):
            await response.write(b'{"values":{"messages":[')
            for piece in islice(pieces(text, 50_000), 1000):
                await response.write(b'{"type":"tool","content":"%s"},' % piece)
            await response.write(b"null]}}")
        elif request.path.endswith("/stream"):
            await tokens(response, request.headers["Accept"], text)
        return response

    return handle


def pieces(text, size):
    return (text[start : start + size] for start in cycle(range(0, len(text), size)))


async def tokens(response, pace, text):
    """A state, and then tokens that hold the time they were sent at. `Accept` carries the pace."""
    pause, size, state = PACES[pace]
    await response.write(b"event: values\ndata: %s\n\n" % text[-state:])
    await asyncio.sleep(0.1)  # a model's wait for its first token
    for piece in pieces(text, size):
        await response.write(b"data: %d %s\n\n" % (time.monotonic_ns(), piece))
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
