"""Every other feature, at a usual size and at ten times that."""

import asyncio
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing

from bench import data
from bench.load import median_ms, memory_kb, milliseconds, request, wrk
from bench.results import Result, under
from tests.support.runtime import TITLER, seed
from threadgate_proxy.sync.sweep import SWEPT_AT


def pair(work, usual, tenfold, unit="ms"):
    return Result(work, f"{usual:,.1f} {unit}; {tenfold:,.1f} {unit}")


async def _in_both_sizes(sizes, measure):
    usual, tenfold = [await measure(size) for size in sizes]
    return {name: (usual[name], tenfold[name]) for name in usual}


async def routes(stage):
    runtime, database_url = stage.runtime(TITLER), stage.sqlite()
    await data.fill_index(database_url, {"has-1000": 1000, "has-10000": 10_000})
    proxy, direct = stage.proxy(runtime, database_url), stage.direct(runtime)

    async def on_a_thread(turns):
        user = stage.user(proxy)
        ids = [
            await seed(direct, user.name, data.conversation(turns), graph="chat") for _ in range(18)
        ]
        await user.sees(ids[-1])
        heard = []
        async with user.events() as events:
            for thread_id in ids[:9]:
                renaming = asyncio.create_task(milliseconds(user.rename(thread_id, "New name")))
                started = time.perf_counter()
                while (await anext(events))[1] != "conversation_renamed":
                    pass
                heard.append(((time.perf_counter() - started) * 1e3, await renaming))
        to_event, to_reply = map(statistics.median, zip(*heard, strict=True))
        pins = (user.post(f"/threads/{id_}/flags", {"pinned": True}) for id_ in ids)
        asks = (user.post(f"/threads/{id_}/title/regenerate", status=202) for id_ in ids[9:])
        return {
            "Rename": to_reply,
            "event": to_event,
            "Pin": await median_ms(pins),
            "Regenerate": await median_ms(asks),
        }

    times = await _in_both_sizes([10, 100], on_a_thread)
    usual, tenfold = times.pop("event")
    detail = f"{tenfold:.0f} ms on a 670 KB thread"
    yield under("From sending a rename to another device's event", usual, 100, " ms", detail)
    for name, both in times.items():
        yield pair(f"{name}: a thread of 67 KB; of 670 KB", *both)

    async def on_a_list(count):
        user = stage.user(proxy, f"has-{count}")
        epoch = (await user.get("/previews"))["revision"].partition(".")[0]

        async def catch_up():
            page = {"revision": f"{epoch}.0", "has_more": True}
            while page["has_more"]:
                page = await user.get("/previews/changes", since=page["revision"])

        searches = (user.get("/previews", q=data.words(1) + "zz") for _ in range(20))
        filters = (user.post("/threads/search", {"metadata": {"n": n}}) for n in range(20))
        return {
            "Title search": await median_ms(searches),
            "Search by metadata that no thread has": await median_ms(filters),
            "Catching up with every thread": await milliseconds(catch_up()),
        }

    for name, both in (await _in_both_sizes([1000, 10_000], on_a_list)).items():
        yield pair(f"{name}: 1,000 threads; 10,000", *both)


async def commands(stage):
    async def with_threads(count):
        runtime, folder = stage.runtime(), stage.folder()
        direct = stage.direct(runtime)
        for _ in range(count):
            await seed(direct, None, data.conversation(), metadata={"account": "ann"})

        def seconds(*arguments):
            command = [sys.executable, "-m", "threadgate_proxy", *arguments]
            started = time.perf_counter()
            command += ["--runtime-url", runtime.url]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - started

        times = {
            "adopt": seconds("adopt", "--from-key", "account"),
            "reindex": seconds("reindex"),
            "export": seconds("export", "ann"),
            "erase": seconds("erase", "ann", "--yes"),
        }
        runtime.stop()
        return times

    for name, both in (await _in_both_sizes([100, 1000], with_threads)).items():
        yield pair(f"`threadgate {name}`: 100 threads; 1,000", *both, unit="s")


async def imports(stage):
    """Lists are asked for all the while, by users whose threads the import has yet to reach."""
    lists = [request(f"old-{number}", "/previews") for number in range(200)]
    figures = []
    for count in (10_000, 100_000):
        runtime, database_url = stage.runtime(), stage.sqlite()
        await stage.direct(runtime).runs.wait(None, "filler", input={"count": count})
        await asyncio.sleep(4)  # or polling would take them all for news
        await stage.direct(runtime).threads.create()
        started = time.perf_counter()
        proxy = stage.proxy(runtime, database_url)
        first = time.perf_counter()
        assert len(await stage.user(proxy, "old-999").previews()) == count // 1000
        first, worst = time.perf_counter() - first, []
        for number in range(len(lists) * (count > 10_000)):
            await stage.user(proxy, f"old-{number}").get("/previews")
        with closing(sqlite3.connect(database_url)) as index:
            while not index.execute("SELECT 1 FROM notes WHERE name = ?", [SWEPT_AT]).fetchall():
                if count > 10_000 and len(worst) < 5:
                    worst.append((await wrk(proxy.url, lists, connections=4)).p99_ms)
                await asyncio.sleep(0.2)
            assert index.execute("SELECT COUNT(*) FROM threads").fetchall() == [(count,)]
        taken, peak = time.perf_counter() - started, memory_kb(proxy, "VmHWM") / 1024
        proxy.stop()
        restarted = time.perf_counter()
        proxy.start()
        figures.append((taken, peak, first, time.perf_counter() - restarted))
        proxy.stop()
        runtime.stop()
    yield under("List p99 during an import of 100,000 threads", max(worst), 50, " ms")
    names = ["The first import", "Its peak memory", "The first list during it", "A later start-up"]
    for name, unit, usual, tenfold in zip(names, ["s", "MB", "s", "s"], *figures, strict=True):
        yield pair(f"{name}: 10,000 threads; 100,000", usual, tenfold, unit)
