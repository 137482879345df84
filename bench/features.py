"""Every other feature, at a usual size and at ten times that."""

import asyncio
import statistics
import subprocess
import sys
import time

from bench import data
from bench.filler import fill
from bench.load import median_ms, memory_kb, milliseconds, request, wrk
from bench.results import Result, under
from tests.support.runtime import TITLER, seed
from tests.support.users import eventually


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
    detail = f"{tenfold:.0f} ms on a 650 KB thread"
    yield under("From sending a rename to another device's event", usual, 100, " ms", detail)
    for name, both in times.items():
        yield pair(f"{name}: a thread of 65 KB; of 650 KB", *both)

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


async def _filled(stage, count):
    fill(runtime := stage.runtime(on_disk=True), count)
    await stage.direct(runtime).threads.create()
    return runtime


async def imports(stage):
    async def whole(count):
        runtime, database_url = await _filled(stage, count), stage.sqlite()
        started = time.perf_counter()
        proxy = stage.proxy(runtime, database_url)
        await eventually(lambda: data.is_imported(database_url), 300)
        taken, peak = time.perf_counter() - started, memory_kb(proxy, "VmHWM") / 1024
        proxy.stop()
        async with data.index_at(database_url) as index:
            assert await index.count() == count
        restarted = time.perf_counter()
        proxy.start()
        restart = time.perf_counter() - restarted
        proxy.stop()
        runtime.stop()
        return {
            ("The first import", "s"): taken,
            ("Its peak memory", "MB"): peak,
            ("A later start-up", "s"): restart,
        }

    for (name, unit), both in (await _in_both_sizes([2000, 20_000], whole)).items():
        yield pair(f"{name}: 2,000 threads; 20,000", *both, unit)

    # This import is not waited for. Its users list threads that it has yet to reach.
    runtime, database_url = await _filled(stage, 100_000), stage.sqlite()
    proxy = stage.proxy(runtime, database_url, requests_per_minute=10**6)
    owners = [f"old-{number}" for number in range(10)]

    async def first_list(owner):
        assert len(await stage.user(proxy, owner).previews()) == 100

    first = await median_ms(map(first_list, owners))
    yield Result("An owner's first list during an import of 100,000 threads", f"{first:,.0f} ms")
    lists = [request(owner, "/previews") for owner in owners]
    load = await wrk(proxy.url, lists, connections=4, seconds=8)
    assert not data.is_imported(database_url)
    yield under("List p99 during that import", load.p99_ms, 50, " ms")
