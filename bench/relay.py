"""A proxy behind a relay that records what the real Runtime is asked, and can make it slow."""

import asyncio
import time

from bench.data import is_imported
from tests.support.spy import Spy
from tests.support.users import eventually


class Relay(Spy):
    """`delay(seen)` gives the seconds for which a request is held up."""

    def __init__(self, runtime_url):
        super().__init__(runtime_url)
        self.delay = lambda seen: 0
        self.intercept = self._hold_up
        self.spans = []

    async def handle(self, request):
        started = time.monotonic()
        try:
            return await super().handle(request)
        finally:
            self.spans.append((started, time.monotonic()))

    async def _hold_up(self, request, seen):
        await asyncio.sleep(self.delay(seen))


def is_listing(seen):
    """As polls and sweeps are. Reading particular threads is not."""
    return seen.path in ("/threads/search", "/threads/count") and not seen.body.get("ids")


async def relayed(stage, runtime, **settings):
    """Gives the relay and the proxy, once the first import is over."""
    relay = Relay(runtime.url)
    stage.push_async_callback(relay.session.close)
    relay.url, database_url = await stage.serving(relay.handle), stage.sqlite()
    # In a thread, since the relay must answer the proxy as it starts.
    proxy = await asyncio.to_thread(stage.proxy, relay, database_url, **settings)
    await eventually(lambda: is_imported(database_url), 60)
    return relay, proxy
