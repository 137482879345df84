"""One case at one size: a proxy under a memory cap, a heavy user, and another who lists."""

import asyncio
import json
import resource
from collections import Counter
from contextlib import asynccontextmanager

import aiohttp

from bench.load import listing, memory_kb, p99, token
from bench.results import Result
from bench.stage import Stage
from tests.support.users import eventually
from threadgate_contracts import keys

HEAVY, OTHER = "heavy", "other"
CAP_BYTES = 2 * 1024**3
TARGET_MB, TARGET_MS = 500, 50
# A p99 needs a few hundred samples, however short the load is.
LEAST_SECONDS = 2
GIVE_UP_SECONDS = 60


class Trial(Stage):
    def __init__(self, runtime, divisor):
        super().__init__()
        self.behind = self.direct(runtime)
        self.database_url = self.sqlite()
        self._runtime = runtime
        self._divisor = divisor
        self._answers = Counter()

    def sized(self, full):
        return full // self._divisor

    async def make_threads(self, count, **metadata):
        """The heavy user's, straight in the Runtime."""
        metadata = {keys.OWNER: HEAVY, **metadata}
        create = self.behind.threads.create
        return [(await create(metadata=metadata))["thread_id"] for _ in range(count)]

    async def start(self, wait_for_threads=0, **settings):
        self._proxy = self.proxy(self._runtime, self.database_url, **settings)
        resource.prlimit(self._proxy.process.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        self._idle_kb = memory_kb(self._proxy)
        self.heavy, self.other = (self.user(self._proxy, name) for name in (HEAVY, OTHER))
        self._session = await self.enter_async_context(
            aiohttp.ClientSession(
                self._proxy.url,
                headers={"Authorization": f"Bearer {token(HEAVY)}"},
                timeout=aiohttp.ClientTimeout(GIVE_UP_SECONDS),
                auto_decompress=False,
            )
        )

        async def is_imported():
            count = await self.heavy.http.post("/threads/count", json={})
            return count.is_success and count.json() >= wait_for_threads

        # A first list waits for its owner's import, which is not what is measured.
        await self.other.http.get("/previews")
        if wait_for_threads:
            await eventually(is_imported, GIVE_UP_SECONDS)

    async def send(self, path, body, *, method="POST", encoding="identity", reads=True):
        """As the heavy user. Gives the answer's size, and counts its status for the result."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Accept-Encoding": encoding}
        outcome, size = "no answer", 0
        try:
            payload = aiohttp.BytesPayload(content)
            response = await self._session.request(method, path, data=payload, headers=headers)
            self.callback(response.close)
            if reads:
                size = sum([len(chunk) async for chunk in response.content.iter_any()])
            outcome = str(response.status)
        except aiohttp.ClientError, TimeoutError:
            pass  # an overwhelmed proxy is a result, and not an error of the benchmark
        finally:
            self._answers[outcome] += 1
        return size

    @asynccontextmanager
    async def sampling(self):
        """The other user lists for as long as the block lasts."""
        async with listing(self._proxy, OTHER) as self._samples:
            least = asyncio.create_task(asyncio.sleep(LEAST_SECONDS))
            yield
            await least

    def result(self, work, *notes):
        target = f"under {TARGET_MB} MB and {TARGET_MS} ms, no 5xx"
        if self._proxy.process.poll() is not None:
            return Result(work, "**The proxy died**", target, False)
        grown_mb = (memory_kb(self._proxy, "VmHWM") - self._idle_kb) / 1024
        ms = p99([ms for ms, _ in self._samples])
        answers = ", ".join(f"{n} × {status}" for status, n in sorted(self._answers.items()))
        notes = [answers, *notes]
        if failed := sum(not is_listed for _, is_listed in self._samples):
            notes.append(f"{failed} of the other user's {len(self._samples)} lists failed")
        measured = f"**{grown_mb:,.0f} MB, list p99 {ms:,.1f} ms** ({'; '.join(notes)})"
        # The heavy user may be refused, but not failed.
        has_failures = failed or any(status.startswith("5") for status in self._answers)
        is_met = grown_mb < TARGET_MB and ms < TARGET_MS and not has_failures
        return Result(work, measured, target, is_met)
