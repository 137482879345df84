"""The life of a serving process: start, serve, drain."""

import asyncio
import gc
import resource
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from threadgate_proxy.app.housekeeping import Housekeeping
from threadgate_proxy.app.metrics_page import MetricsPage
from threadgate_proxy.app.runtime_watch import RuntimeWatch
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.app.wiring import Parts, opened
from threadgate_proxy.common.logs import log
from threadgate_proxy.http.call import Call
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.limits import MAX_HEADER_BYTES

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# Longer than load balancers keep a connection idle, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 650
GC_ALLOCATIONS = 10_000
BACKLOG = 4096
DRAIN_STEP_SECONDS = 0.05
# For answers that are complete, but not yet taken by their clients.
LAST_WRITES_SECONDS = 0.25


class Proxy:
    _site: web.TCPSite

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.gateway = parts.gateway()
        self.url = self.metrics_url = ""
        self.stop = asyncio.Event()
        self.runtime_watch = RuntimeWatch(parts, self.stop)
        self.housekeeping = Housekeeping(parts, self.runtime_watch.has_passed)

    async def start(self, stack: AsyncExitStack) -> None:
        settings = self.parts.settings
        stack.callback(self.gateway.access_log.flush)
        stack.push_async_callback(self.housekeeping.leave)
        await self.runtime_watch.start()
        await self.housekeeping.start()
        if settings.metrics_port is not None:
            page = MetricsPage(self.parts.index, self.parts.activity)
            site = await _listen(stack, page, settings.host, settings.metrics_port)
            self.metrics_url = f"{site.name}/metrics"
            log.info("Metrics are at %s", self.metrics_url)
        self._site = await _listen(stack, self.gateway, settings.host, settings.port)
        self.url = self._site.name
        log.info("Listening on %s", self.url)

    async def drain(self) -> None:
        """Readiness drops and event streams end; other requests get until the deadline.

        New requests are served for as long as earlier ones keep the process alive anyway. Then
        the port closes, so that steady traffic cannot. A second signal ends the wait.
        """
        self.gateway.is_closing = True
        self.parts.lists.close()
        self.stop.clear()
        deadline = time.monotonic() + self.parts.settings.drain_seconds
        open_requests = self.gateway.open_requests

        async def wait_for(requests: set[Call]) -> None:
            while time.monotonic() < deadline and not self.stop.is_set():
                # Looking only after a pause lets a request that is on its way arrive.
                await asyncio.sleep(DRAIN_STEP_SECONDS)
                if not requests & open_requests:
                    return

        await wait_for(set(open_requests))
        await self._site.stop()
        await wait_for(open_requests)
        if open_requests:
            log.warning("Cutting %d requests that are still open.", len(open_requests))


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Proxy]:
    settings.require_runtime()
    settings.require_identity()
    async with opened(settings, may_rebuild=True) as parts, AsyncExitStack() as stack:
        proxy = Proxy(parts)
        await proxy.start(stack)
        yield proxy


async def serve(settings: Settings) -> None:
    _tune_process()
    async with running(settings) as proxy:
        # Only now is all imported. A collection that went through it would stop the loop for 30 ms.
        gc.freeze()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, proxy.stop.set)
        await proxy.stop.wait()
        if proxy.runtime_watch.setup_error:
            raise proxy.runtime_watch.setup_error
        log.info("Draining.")
        await proxy.drain()


def _tune_process() -> None:
    # A stream takes two descriptors, and the usual soft limit is 1,024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own "unlimited"
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # Requests are freed by reference counts, so looking for cycles among them is wasted time.
    gc.set_threshold(GC_ALLOCATIONS)


async def _listen(stack: AsyncExitStack, handler: Handler, host: str, port: int) -> web.TCPSite:
    # With `handler_cancellation`, a client that hangs up is passed on to the Runtime at once.
    server = web.Server(
        handler,
        handler_cancellation=True,
        access_log=None,
        keepalive_timeout=KEEP_ALIVE_SECONDS,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
    )
    runner = web.ServerRunner(server, shutdown_timeout=LAST_WRITES_SECONDS)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    site = web.TCPSite(runner, host, port, backlog=BACKLOG)
    try:
        await site.start()
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    return site
