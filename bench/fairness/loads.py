"""The heaviest things that one user can do. Sizes are the full ones."""

import asyncio
import json

from bench import data
from bench.fairness.trial import HEAVY, OTHER
from tests.support.users import eventually, say

MB = 1_000_000
UNREAD_SECONDS = 4
# Such a run stays in the Runtime's queue: taking it in is the proxy's whole part.
QUEUED = {"assistant_id": "plain", "after_seconds": 3600}
NOTES = data.words(12_000)[:60_000]


async def _start_with_large_rows(trial):
    count = trial.sized(1000)
    await trial.make_threads(count, notes=NOTES)
    await trial.start(wait_for_threads=count)
    return f"{count:,} threads with 60 KB of metadata"


async def unread(trial):
    rows = await _start_with_large_rows(trial)
    async with trial.sampling():
        asking = [trial.send("/threads/search", {"limit": 1000}, reads=False) for _ in range(20)]
        searches = [asyncio.create_task(search) for search in asking]
        await asyncio.sleep(UNREAD_SECONDS)
        for search in searches:
            search.cancel()
        await asyncio.wait(searches)
    return trial.result(f"20 unread searches of {rows}")


async def gzip(trial):
    rows = await _start_with_large_rows(trial)
    async with trial.sampling():
        size = await trial.send("/threads/search", {"limit": 1000}, encoding="gzip")
    return trial.result(f"A page of {rows}, asked for gzipped", f"{size / MB:.1f} MB sent")


async def objects(trial):
    ids = await trial.make_threads(trial.sized(30))
    run = {**QUEUED, "input": {**say("Hello"), "items": [{"a": 1}] * 330_000}}
    body = json.dumps(run, separators=(",", ":")).encode()
    await trial.start(wait_for_threads=len(ids))
    async with trial.sampling():
        await asyncio.gather(*(trial.send(f"/threads/{id_}/runs", body) for id_ in ids))
    return trial.result(f"{len(ids)} bodies at once, each of 330,000 small objects")


async def filter_key(trial):
    size = trial.sized(10 * MB)
    await trial.make_threads(20)
    await trial.start(wait_for_threads=20)
    metadata = {"k" * size: {f"key-{number}": number for number in range(100)}}
    async with trial.sampling():
        await trial.send("/threads/search", {"metadata": metadata})
    return trial.result(f"A metadata filter with a {size // MB} MB key over 100 values")


async def message(trial):
    size = trial.sized(90 * MB)
    [thread_id] = await trial.make_threads(1)
    # Digits, because the test graphs act on words.
    text = "0123 4567 " * (size // 10)
    run = {"assistant_id": "chat", "input": say(text), "stream_mode": ["custom"]}
    await trial.start(wait_for_threads=1)
    async with trial.sampling():
        if await trial.send(f"/threads/{thread_id}/runs/stream", run):
            await trial.heavy.sees(thread_id, seconds=60, title_source="auto")
    return trial.result(f"A first message of {size // MB} MB, until it has a model title")


async def sorts(trial):
    count = trial.sized(50_000)
    await data.fill_index(trial.database_url, {HEAVY: count, OTHER: 20})
    await trial.start()
    pages = [{"sort_by": "created_at", "limit": 20, "offset": 20 * page} for page in range(100)]
    async with trial.sampling():
        await asyncio.gather(*(trial.send("/threads/search", page) for page in pages))
    return trial.result(f"100 searches by `created_at` at once, among {count:,} threads")


async def approval(trial):
    size = trial.sized(20 * MB)
    [thread_id] = await trial.make_threads(1)
    run = {"assistant_id": "approval", "input": {**say("Sign this"), "file_bytes": size}}
    await trial.start(wait_for_threads=1)
    async with trial.sampling():
        await trial.send(f"/threads/{thread_id}/runs/wait", run)
        await trial.heavy.sees(thread_id, status="interrupted")
        sizes = await asyncio.gather(*(trial.send("/threads/search", {}) for _ in range(20)))
    work = f"An approval with a {size // MB} MB file, and 20 searches"
    return trial.result(work, f"{max(sizes):,} bytes a search")


async def broken(trial):
    """On a new index, so that the import meets it."""
    ids = await trial.make_threads(trial.sized(1000))
    runs, thread_id = trial.behind.runs, ids[len(ids) // 2]
    await runs.create(thread_id, "approval", input={**say("Sign this"), "depth": 250})

    async def is_broken():
        return (await trial.behind.http.client.get(f"/threads/{thread_id}")).status_code == 500

    await eventually(is_broken)
    await trial.start()
    async with trial.sampling():
        for _ in range(10):
            await asyncio.gather(trial.send("/threads/search", {}), asyncio.sleep(0.3))
    return trial.result(f"Lists of {len(ids):,} threads, when the Runtime answers 500 for one")


async def batches(trial):
    count = trial.sized(701)
    run = {**QUEUED, "input": say("Hello")}
    await trial.start()
    async with trial.sampling():
        for start in range(0, count, 100):
            await trial.send("/runs/batch", [run] * min(100, count - start))
    return trial.result(f"{count} stateless runs in batches of up to 100")


async def patches(trial):
    count = trial.sized(40)
    [thread_id] = await trial.make_threads(1)
    await trial.start(wait_for_threads=1)
    bodies = [{"metadata": {f"notes-{number}": NOTES}} for number in range(count)]
    path = f"/threads/{thread_id}"
    async with trial.sampling():
        await asyncio.gather(*(trial.send(path, body, method="PATCH") for body in bodies))
    stored = len(json.dumps((await trial.behind.threads.get(thread_id))["metadata"]))
    work = f"{count} PATCHes at once, each with 60 KB of new metadata"
    return trial.result(work, f"{stored // 1000:,} KB stored")
