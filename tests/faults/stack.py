"""Two replicas, PostgreSQL and a Runtime as real processes, and the faults that befall them."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, asynccontextmanager

from tests.faults.relay import Relay
from tests.support.postgres import Postgres
from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET
from threadgate_demo.servers import proxy_server

RUNTIME_WORKERS = 40
# Long enough for some stalls to be noticed and others not.
STALL_SECONDS = 3
LONGEST_FAULT_SECONDS = 6


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.runtime = make_runtime(
            folder, {"chat": GRAPHS["chat"], **TITLER}, workers=RUNTIME_WORKERS
        )
        self.postgres = Postgres()
        self.relay = Relay(self.runtime.port)
        self.database_url = None
        self.replicas = []
        # Differs for each time that the Runtime is cut off; None while it can be reached.
        self.outage = None
        # Differs for each time that PostgreSQL is up; None while it is down.
        self.database_life = object()

    def proxy(self, database_url):
        return proxy_server(
            self.folder,
            runtime_url=self.relay.url,
            database_url=database_url,
            jwt_secret=SECRET,
            stall_seconds=STALL_SECONDS,
            title_jobs=16,
            title_retry_seconds=0.5,
        )

    async def kill_replica(self, random, seconds):
        replica = random.choice(self.replicas)
        replica.stop(signal.SIGKILL)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(replica.start)

    async def restart_postgres(self, random, seconds):
        self.database_life = None
        await asyncio.to_thread(self.postgres.stop, random.choice(["fast", "immediate"]))
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self.postgres.start)
        self.database_life = object()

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

    @asynccontextmanager
    async def _cut_off(self):
        self.relay.cut()
        self.outage = object()
        yield
        self.outage = None
        await self.relay.mend()


FAULTS = [
    Stack.kill_replica,
    Stack.restart_postgres,
    Stack.stall_runtime,
    Stack.cut_runtime,
    Stack.restart_runtime,
]


@asynccontextmanager
async def started(folder):
    stack = Stack(folder)
    async with AsyncExitStack() as exits:

        async def start(*servers):
            entering = [asyncio.to_thread(exits.enter_context, server) for server in servers]
            for error in await asyncio.gather(*entering, return_exceptions=True):
                if isinstance(error, BaseException):
                    raise error

        await start(stack.runtime, stack.postgres)
        await exits.enter_async_context(stack.relay)
        stack.database_url = stack.postgres.new_database()
        stack.replicas = [stack.proxy(stack.database_url) for _ in range(2)]
        await start(*stack.replicas)
        yield stack
