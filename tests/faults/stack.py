"""Two replicas, PostgreSQL and a Runtime as real processes, and the faults that befall them.

replicas -> relay -> balancer -> the Runtime, or by mistake an empty one
         -> the receiver of notifications
"""

import asyncio
import math
import os
import signal
import time
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from langgraph_sdk.client import LangGraphClient

from tests.faults.balancer import Balancer
from tests.faults.receiver import Receiver
from tests.faults.relay import Relay
from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET, http_client
from threadgate_demo.servers import proxy_server

RUNTIME_WORKERS = 40
# Long enough for some stalls to be noticed and others not.
STALL_SECONDS = 3
LONGEST_FAULT_SECONDS = 6
# Long enough for a poll to meet it.
SHORTEST_BALANCER_FAULT_SECONDS = 2.5


class Stack:
    def __init__(self, folder, seed, settings):
        self.folder = folder
        self.settings = settings
        self.started_at = time.monotonic()
        graphs = {"chat": GRAPHS["chat"], **TITLER}
        self.runtime = make_runtime(folder, graphs, workers=RUNTIME_WORKERS)
        (folder / "empty").mkdir()
        self.empty_runtime = make_runtime(folder / "empty", graphs)
        self.postgres = Postgres()
        self.balancer = Balancer(self.runtime.url, seed)
        self.relay = Relay(self.balancer.port)
        self.receiver = Receiver()
        self.receiver.answer = self._refuse_some
        self.database_url = None
        self.replicas = []
        # Differs for each time that the Runtime is cut off; None while it can be reached.
        self.outage = None
        # Differs for each time that PostgreSQL is up; None while it is down.
        self.database_life = object()
        # When lists were last found whole after a fault of the balancer; infinite until they are.
        self.misled_until = 0
        # When requests last went to the empty Runtime; infinite while they do.
        self.empty_until = 0
        # The threads that were created there, which the balancer has lost.
        self.lost_ids = set()
        # From when to when a replica or PostgreSQL was down.
        self.crashes = []

    def proxy(self, database_url, receiver):
        return proxy_server(
            self.folder,
            runtime_url=self.relay.url,
            database_url=database_url,
            jwt_secret=SECRET,
            stall_seconds=STALL_SECONDS,
            title_jobs=16,
            title_retry_seconds=0.5,
            **receiver.settings | self.settings,
        )

    async def kill_replica(self, random, seconds):
        replica, began = random.choice(self.replicas), time.time()
        replica.stop(signal.SIGKILL)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(replica.start)
        self.crashes.append((began, time.time()))

    async def restart_postgres(self, random, seconds):
        self.database_life, began = None, time.time()
        await asyncio.to_thread(self.postgres.stop, random.choice(["fast", "immediate"]))
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self.postgres.start)
        self.database_life = object()
        self.crashes.append((began, time.time()))

    async def stall_runtime(self, random, seconds):
        os.killpg(self.runtime.process.pid, signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            os.killpg(self.runtime.process.pid, signal.SIGCONT)

    async def cut_runtime(self, random, seconds):
        async with self._cut_off():
            await asyncio.sleep(seconds)

    async def restart_runtime(self, random, seconds):
        """By SIGTERM: killed, the dev server loses its own writes."""
        await asyncio.to_thread(self.runtime.stop)
        assert self.runtime.process.returncode != -signal.SIGKILL, "the Runtime had to be killed"
        async with self._cut_off():
            await asyncio.to_thread(self.runtime.start)

    async def stray_404(self, random, seconds):
        await self._stray(404, seconds)

    async def stray_503(self, random, seconds):
        await self._stray(503, seconds)

    async def wrong_runtime(self, random, seconds):
        self.empty_until = math.inf
        self.balancer.target_url = self.empty_runtime.url
        await self._mislead(seconds)
        self.balancer.target_url = self.runtime.url
        self.empty_until = time.monotonic()

    async def clear_empty_runtime(self):
        async with http_client(self.empty_runtime.url) as http:
            threads = LangGraphClient(http).threads
            for thread in await threads.search(limit=1000):
                self.lost_ids.add(thread["thread_id"])
                await http.delete(f"/threads/{thread['thread_id']}")

    async def _refuse_some(self, delivery):
        tries = sum(each.webhook_id == delivery.webhook_id for each in self.receiver.tried)
        is_refused = tries == 1 and len(self.receiver.tried) % 3 == 0
        return web.Response(status=503) if is_refused else None

    async def _stray(self, status, seconds):
        self.balancer.stray_status = status
        await self._mislead(seconds)
        self.balancer.stray_status = None

    async def _mislead(self, seconds):
        self.misled_until = math.inf
        await asyncio.sleep(max(seconds, SHORTEST_BALANCER_FAULT_SECONDS))

    @asynccontextmanager
    async def _cut_off(self):
        self.relay.cut()
        self.outage = object()
        yield
        self.outage = None
        await self.relay.mend()


BALANCER_FAULTS = [Stack.stray_404, Stack.stray_503, Stack.wrong_runtime]
FAULTS = [
    Stack.kill_replica,
    Stack.restart_postgres,
    Stack.stall_runtime,
    Stack.cut_runtime,
    Stack.restart_runtime,
    *BALANCER_FAULTS,
]


@asynccontextmanager
async def started(folder, seed, settings):
    stack = Stack(folder, seed, settings)
    async with AsyncExitStack() as exits:

        async def start(*servers):
            entering = [asyncio.to_thread(exits.enter_context, server) for server in servers]
            for error in await asyncio.gather(*entering, return_exceptions=True):
                if isinstance(error, BaseException):
                    raise error

        await start(stack.runtime, stack.empty_runtime, stack.postgres)
        await exits.enter_async_context(stack.balancer)
        await exits.enter_async_context(stack.relay)
        await exits.enter_async_context(stack.receiver)
        stack.database_url = stack.postgres.new_database()
        stack.replicas = [stack.proxy(stack.database_url, stack.receiver) for _ in range(2)]
        await start(*stack.replicas)
        yield stack
