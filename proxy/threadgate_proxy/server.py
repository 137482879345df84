"""The life of a serving process: start, keep house, drain."""

import asyncio
import gc
import resource
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from threadgate_contracts import keys
from threadgate_proxy import metrics
from threadgate_proxy.background import logged
from threadgate_proxy.errors import Refusal, SetupError
from threadgate_proxy.gate import streams
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.gateway import Gateway
from threadgate_proxy.index import jobs
from threadgate_proxy.logs import log
from threadgate_proxy.runtime import pulse
from threadgate_proxy.runtime.checks import check_access
from threadgate_proxy.services import Services, open_services
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync import poll, replica

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

FIRST_CONTACT_SECONDS = 5
RETRY_SECONDS = 1
# Longer than load balancers keep a connection idle, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 650
GC_ALLOCATIONS = 10_000
BACKLOG = 4096
DRAIN_STEP_SECONDS = 0.05
# For answers that are complete, but not yet taken by their clients.
LAST_WRITES_SECONDS = 0.25


class Proxy:
    _site: web.TCPSite

    def __init__(self, services: Services) -> None:
        self.services = services
        self.gateway = Gateway(services)
        self.url = self.metrics_url = ""
        self.stop = asyncio.Event()
        # Set if the Runtime, down at the start, turns out not to fit the settings.
        self.setup_error: SetupError | None = None
        self._has_checked_runtime = asyncio.Event()
        self._polled_at = time.time()

    async def start(self, stack: AsyncExitStack) -> None:
        services, settings = self.services, self.services.settings
        contact = services.background.spawn("Checking the Runtime", self._check_runtime)
        await asyncio.wait([contact], timeout=FIRST_CONTACT_SECONDS)
        if self.setup_error:
            raise self.setup_error
        stack.push_async_callback(self._leave)
        await self._keep_house()
        if settings.metrics_port is not None:
            site = await _listen(stack, self._metrics, settings.host, settings.metrics_port)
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
        self.services.is_draining = True
        self.services.index.notices.wake(None)
        self.stop.clear()
        deadline = time.monotonic() + self.services.settings.drain_seconds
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

    async def _keep_house(self) -> None:
        services, background = self.services, self.services.background
        beat = partial(services.replica.beat, self._start_sync)
        await beat()
        listen = partial(services.index.database.listen, services.index.notices.wake)
        background.every(replica.BEAT_SECONDS, "Renewing leases", beat)
        background.every(RETRY_SECONDS, "Listening to the index", listen)
        background.every(pulse.CHECK_SECONDS, "Probing the Runtime", services.runtime.pulse.check)
        background.every(RETRY_SECONDS, "Recovering runs", services.turns.recover)
        background.every(streams.CHECK_SECONDS, "Checking streams", services.streams.cut_disowned)
        services.generator.start()

    def _start_sync(self) -> list[asyncio.Task[None]]:
        services, seconds = self.services, self.services.settings.sync_seconds
        log.info("This replica now runs sync.")
        return [
            services.background.every(seconds, "Polling the Runtime", self._poll),
            services.background.every(seconds, "Sweeping the Runtime", self._sweep),
        ]

    async def _poll(self) -> None:
        await self._has_checked_runtime.wait()
        await self.services.poller.poll()

    async def _sweep(self) -> None:
        # Only once polling has a starting point can nothing fall between the two.
        await self._has_checked_runtime.wait()
        if not await self.services.index.note(poll.SEEN_UP_TO):
            await self.services.poller.poll()
        await self.services.sweeper.sweep_if_due()

    async def _check_runtime(self) -> None:
        """Lists are served while the Runtime is down, so a failure only postpones the check."""
        services = self.services
        try:
            await check_access(services.runtime, services.settings)
            await services.search.newest()  # shows what this Runtime supports
        except SetupError as error:
            self.setup_error = error
            self.stop.set()
            return
        except Refusal as refusal:
            log.warning("The Runtime could not be checked: %s", refusal.detail)
            services.background.spawn("Checking the Runtime", self._check_later)
            return
        self._has_checked_runtime.set()
        if not await services.assistants.has_titler():
            log.info("The Runtime has no %s graph: titles stay derived.", keys.TITLER_GRAPH)

    async def _check_later(self) -> None:
        await asyncio.sleep(RETRY_SECONDS)
        await self._check_runtime()

    async def _leave(self) -> None:
        await self.services.background.close()
        with logged("Releasing leases"):
            await self.services.replica.leave()
        self.gateway.access_log.flush()

    async def _metrics(self, request: web.BaseRequest) -> web.Response:
        index = self.services.index
        with logged("Reading metrics from the index"):
            for state, count in (await jobs.counts(index.database)).items():
                metrics.TITLE_JOBS.labels(state).set(count)
            self._polled_at = float(await index.note(poll.POLLED_AT) or self._polled_at)
        # The lag grows while the index is down too, and before the first poll.
        metrics.SYNC_LAG.set(time.time() - self._polled_at)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Proxy]:
    settings.require_runtime()
    settings.require_identity()
    async with open_services(settings, may_rebuild=True) as services, AsyncExitStack() as stack:
        proxy = Proxy(services)
        await proxy.start(stack)
        yield proxy


async def serve(settings: Settings) -> None:
    _tune_process()
    async with running(settings) as proxy:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, proxy.stop.set)
        await proxy.stop.wait()
        if proxy.setup_error:
            raise proxy.setup_error
        log.info("Draining.")
        await proxy.drain()


def _tune_process() -> None:
    # A stream takes two descriptors, and the usual soft limit is 1,024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own "unlimited"
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # Requests are freed by reference counts, so looking for cycles among them is wasted time.
    gc.freeze()
    gc.set_threshold(GC_ALLOCATIONS)


async def _listen(stack: AsyncExitStack, handler: Handler, host: str, port: int) -> web.TCPSite:
    # With `handler_cancellation`, a client that hangs up is passed on to the Runtime at once.
    server = web.Server(
        handler, handler_cancellation=True, access_log=None, keepalive_timeout=KEEP_ALIVE_SECONDS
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
