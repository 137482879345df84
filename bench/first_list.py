"""What a phone pays for a list of 20 that it has not seen: bytes, and time until it is drawn."""

import json
import statistics

from bench.data import is_imported
from bench.lists import OWNERS, PAGE, best_search, default_search, seeded_runtime
from bench.load import NO_ZSTD, WITH_ZSTD, wire_bytes
from bench.phone import phone
from bench.results import at_least, under
from tests.support.users import eventually

PREVIEWS = "(await ask('/previews')).previews.map((row) => row.title)"
BEST = "(await ask('/threads/search', %s)).map((row) => row.extracted.title)"
DEFAULT = "(await ask('/threads/search', %s)).map((row) => row.values.title)"
WITH_HISTORY = """await Promise.all((await ask('/threads/search', %s)).map(async (row) =>
    (await ask(`/threads/${row.thread_id}/history`, {}))[0].values.title))"""


async def first_list(stage):
    runtime = await seeded_runtime(stage)
    nginx, proxy = stage.gzipping(runtime), stage.proxy(runtime, database_url := stage.sqlite())
    await eventually(lambda: is_imported(database_url), 60)
    async for result in _sizes(stage, runtime, nginx, proxy):
        yield result

    async with phone() as draw:

        async def median(server, lines, query, times):
            """Each time as an owner who has asked for nothing before."""
            drawn = [
                await draw(server, owner, lines % json.dumps(query(owner)) if query else lines)
                for owner in OWNERS[-times:]
            ]
            return statistics.median(drawn)

        ours = await median(proxy, PREVIEWS, None, 5)
        for baseline, way, target in [
            ("search and a history for each row", (runtime, WITH_HISTORY, default_search, 1), 10),
            ("the Runtime's default search", (runtime, DEFAULT, default_search, 1), 10),
            ("that search behind nginx with gzip", (nginx, DEFAULT, default_search, 1), None),
            ("the Runtime's best query", (runtime, BEST, best_search, 5), None),
        ]:
            theirs = await median(*way)
            work = f"A list drawn sooner than by {baseline}"
            detail = f"{ours:,.0f} against {theirs:,.0f} ms"
            yield at_least(work, theirs / ours, target, detail, chart="Runtime" in baseline)


async def _sizes(stage, runtime, nginx, proxy):
    owner, search = OWNERS[0], "/threads/search"
    direct, gzipped, user = (stage.user(server, owner) for server in (runtime, nginx, proxy))
    whole = await wire_bytes(direct, search, default_search(owner))
    for route, answer in {
        search: await user.http.post(search, json=PAGE),
        "/previews": await user.http.get("/previews"),
    }.items():
        size, work = len(answer.content), f"`{route}` smaller than the Runtime's default search"
        yield at_least(work, whole / size, 100, f"{size:,} against {whole:,} bytes, uncompressed")
    ours = await wire_bytes(user, "/previews")
    yield under("Twenty previews on the wire", ours, 2048, " bytes")
    for baseline, asker, query, codings in [
        ("the default search behind nginx with gzip", gzipped, default_search, NO_ZSTD),
        ("the Runtime's best query", direct, best_search, NO_ZSTD),
        ("that query behind nginx with gzip", gzipped, best_search, NO_ZSTD),
        ("that query for a client with zstd", direct, best_search, WITH_ZSTD),
    ]:
        theirs = await wire_bytes(asker, search, query(owner), codings)
        work = f"Previews smaller on the wire than {baseline}"
        yield at_least(work, theirs / ours, None, f"{ours:,} against {theirs:,} bytes")
