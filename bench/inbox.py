"""How soon a run's end is told and its words are found, and what indexing does to lists."""

import asyncio
import base64
import secrets
import statistics
import time
from datetime import datetime
from functools import partial

from aiohttp import web

from bench import corpus
from bench.load import listing, others_lists
from bench.results import under
from tests.support.postgres import Postgres
from tests.support.runtime import Latch, seed
from tests.support.users import eventually, say

OTHER = "other"
RUNS = 9
# For indexing: threads, and the messages in each.
THREADS, MESSAGES = 4, 1000
# Enough for a p99 to rest on over a thousand lists.
ROUNDS = 6


async def all_on(stage, notified=lambda notification: None):
    """The settings that turn the inbox on, with a receiver of notifications."""

    async def receive(request):
        notified(await request.json())
        return web.Response()

    return {
        "search_messages": True,
        "notify_url": await stage.serving(receive),
        "notify_secret": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    }


async def inbox(stage):
    postgres = stage.enter_context(Postgres())
    for name, url in {"SQLite": stage.sqlite(), "PostgreSQL": postgres.new_database()}.items():
        runtime, arrivals = stage.runtime(), asyncio.Queue()
        await seed(stage.direct(runtime), OTHER, "A question")
        settings = await all_on(stage, arrivals.put_nowait)
        proxy = stage.proxy(runtime, url, requests_per_minute=10**6, **settings)
        assert await stage.user(proxy, OTHER).previews()
        async for result in _endings(stage.user(proxy), runtime, name, arrivals):
            yield result
        yield await _indexing(stage, proxy, name)
        proxy.stop()
        runtime.stop()


async def _endings(user, runtime, name, arrivals):
    """Of runs in the background, from the time at which the Runtime says that they ended."""
    runs = []
    for _ in range(RUNS):
        thread_id, agent = await user.new_thread(), Latch(runtime)
        run = await user.sdk.runs.create(thread_id, "chat", input=say(f"hold:{agent.name}"))
        runs.append((thread_id, run["run_id"], agent))
    notified, found = [], []
    for number, (thread_id, run_id, agent) in enumerate(runs):
        await eventually(agent.is_reached)
        await asyncio.sleep(0.3 + 0.1 * number / RUNS)  # so as not to keep step with any timer
        agent.release()
        notification = await asyncio.wait_for(arrivals.get(), 20)
        notified_at = time.time()
        assert notification["data"]["thread_id"] == thread_id
        await eventually(lambda word=agent.name: _count(user, f"said {word}"))
        found_at = time.time()
        run = await user.sdk.runs.get(thread_id, run_id)
        ended_at = datetime.fromisoformat(run["updated_at"]).timestamp()
        notified.append((notified_at - ended_at) * 1e3)
        found.append((found_at - ended_at) * 1e3)
    for what, times, target in [("its notification", notified, 250), ("a match", found, 2000)]:
        work = f"From a run's end to {what}, on {name}, slowest of {RUNS}"
        yield under(work, max(times), target, " ms", f"median {statistics.median(times):.0f} ms")


async def _count(user, query):
    return len((await user.get("/messages/search", q=query))["matches"])


async def _indexing(stage, proxy, name):
    """Each of the users brings a long conversation, and all are indexed at once."""
    users, said = [stage.user(proxy) for _ in range(THREADS)], []
    for _ in users:
        texts = [corpus.message(corpus.ENGLISH, n) for n in range(MESSAGES - 1)] + ["Theend"]
        said.append([{"type": ("human", "ai")[n % 2], "content": t} for n, t in enumerate(texts)])
    rounds = [[await user.new_thread(graph_id="plain") for user in users] for _ in range(ROUNDS)]

    async def has_ends(user, count):
        return await _count(user, "theend") == count

    async with listing(proxy, OTHER) as samples:
        started = time.monotonic()
        for number, threads in enumerate(rounds, 1):
            for user, id_, messages in zip(users, threads, said, strict=True):
                await user.sdk.threads.update_state(id_, {"messages": messages}, as_node="agent")
            for user in users:
                await eventually(partial(has_ends, user, number), 120)
        seconds = time.monotonic() - started
    detail = f"{ROUNDS * THREADS * MESSAGES:,} messages in {seconds:.1f} s"
    return others_lists(f"indexing on {name}", samples, detail)
