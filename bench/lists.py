"""A 20-row list through the proxy, beside the Runtime's own."""

import shutil
import statistics

from playwright.async_api import async_playwright

from bench import data
from bench.load import request, side_by_side, token
from bench.results import at_least, under
from tests.support.postgres import Postgres
from tests.support.runtime import seed
from threadgate_contracts import keys
from threadgate_proxy.previews.shapes import MAX_PREVIEWS

OWNERS = [f"owner-{number}" for number in range(25)]
# The Runtime's 25 owners would be over the rate limit at the proxy's speed.
CROWD = [f"user-{number}" for number in range(1000)]
PAGE = {"limit": 20}
DRAW = """async ([url, token, way, query]) => {
    const started = performance.now();
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
    const ask = async (path, body) => {
        const post = body && { method: "POST", body: JSON.stringify(body) };
        return (await fetch(url + path, { headers, cache: "no-store", ...post })).json();
    };
    let titles;
    if (way === "previews") titles = (await ask("/previews")).previews.map((row) => row.title);
    else {
        let rows = await ask("/threads/search", query);
        const head = async ({ thread_id }) => (await ask(`/threads/${thread_id}/history`, {}))[0];
        if (way === "history") rows = await Promise.all(rows.map(head));
        titles = rows.map((row) => row.values.messages[0].content);
    }
    if (titles.length !== 20) throw new Error("not twenty rows");
    document.body.innerText = titles.join("\\n");
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


def default_search(owner):
    return {"metadata": {keys.OWNER: owner}, **PAGE}


def best_search(owner):
    select = ["thread_id", "updated_at", "status"]
    return {**default_search(owner), "select": select, "extract": {"title": "values.title"}}


async def lists(stage):
    runtime = stage.runtime()
    direct = stage.direct(runtime)
    for owner in OWNERS * 20:
        title = {"title": data.words(4), "title_source": "default"}
        await seed(direct, owner, data.conversation(), graph="chat", **title)
    real = stage.proxy(runtime, stage.sqlite(), cors_origins=runtime.url)
    async for result in _sizes(stage, runtime, real):
        yield result
    async for result in _drawing(runtime, real):
        yield result
    real.stop()
    async for result in _rates(stage, runtime):
        yield result


async def _rates(stage, runtime):
    databases = [stage.sqlite(), stage.enter_context(Postgres()).new_database()]
    for database_url in databases:
        await data.fill_index(database_url, dict.fromkeys(CROWD, 20))
    # Misses get proxies of their own, or they would push the cached pages out.
    sqlite, postgres, cold_sqlite, cold_postgres = (
        stage.proxy(runtime, url) for url in databases * 2
    )
    contenders = {
        "runtime": (runtime.url, [request(o, "/threads/search", best_search(o)) for o in OWNERS])
    }
    routes = {
        "/threads/search": (
            ("/threads/search", PAGE),
            ("/threads/search", {**PAGE, "n": "@counter"}),
        ),
        "/previews": (("/previews",), ("/previews?n=@counter",)),
    }
    for route, (same, new) in routes.items():
        hits, misses = ([request(user, *asked) for user in CROWD] for asked in (same, new))
        http = stage.user(sqlite, CROWD[0]).http
        answer = await (http.post(route, json=PAGE) if same[1:] else http.get(route))
        contenders |= {
            (route, "bare"): (stage.stand_in("fixed", len(answer.content)).url, hits),
            (route, "every page a cache miss"): (cold_sqlite.url, misses),
            (route, "cached"): (sqlite.url, hits),
            (route, "cache misses, PostgreSQL"): (cold_postgres.url, misses),
            (route, "cached, PostgreSQL"): (postgres.url, hits),
        }
    rates = {name: load.rate for name, load in (await side_by_side(contenders)).items()}
    for route in routes:
        for case in (
            "cached",
            "every page a cache miss",
            "cached, PostgreSQL",
            "cache misses, PostgreSQL",
        ):
            ours, best = rates[route, case], rates["runtime"]
            detail = f"{ours:,.0f} against {best:,.0f} a second"
            work = f"`{route}`, {case}, against the Runtime's best"
            yield at_least(
                work, ours / best, 10 if case == "cached" else 4, detail, chart="," not in case
            )
        ours, bare = rates[route, "cached"], rates[route, "bare"]
        work = f"`{route}`, cached, against a bare aiohttp handler"
        yield at_least(work, ours / bare, 0.5, f"{ours:,.0f} against {bare:,.0f}")


async def _sizes(stage, runtime, proxy):
    straight = stage.direct(runtime).http.client
    whole = len((await straight.post("/threads/search", json=default_search(OWNERS[0]))).content)
    http = stage.user(proxy, OWNERS[0]).http
    for route, answer in {
        "/threads/search": await http.post("/threads/search", json=PAGE),
        "/previews": await http.get("/previews"),
    }.items():
        size, work = len(answer.content), f"Fewer bytes than the default search, `{route}`"
        detail = f"{size:,} against {whole:,}, uncompressed"
        yield at_least(work, whole / size, 100, detail, chart=route == "/previews")
    yield under("Twenty previews on the wire", answer.num_bytes_downloaded, 2048, " bytes")


async def _drawing(runtime, proxy):
    slow = {"offline": False, "latency": 150, "downloadThroughput": 2e5, "uploadThroughput": 9e4}
    times = {"previews": [], "search": [], "history": []}
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for owner in OWNERS[:3]:
            for way, taken in times.items():
                page = await browser.new_page()
                await page.goto(f"{runtime.url}/ok")
                network = await page.context.new_cdp_session(page)
                await network.send("Network.enable")
                await network.send("Network.emulateNetworkConditions", slow)
                url = proxy.url if way == "previews" else runtime.url
                taken.append(
                    await page.evaluate(DRAW, [url, token(owner), way, default_search(owner)])
                )
        await browser.close()
    ms = {way: statistics.median(taken) for way, taken in times.items()}
    for way, name in (("search", "the default search"), ("history", "search and history per row")):
        detail = f"{ms['previews']:,.0f} against {ms[way]:,.0f} ms"
        work = f"A drawn list on a slow phone network, against {name}"
        yield at_least(work, ms[way] / ms["previews"], 10, detail, chart=True)


async def scale(stage):
    """Every page here is a cache miss."""
    upstream, proxies = stage.stand_in("upstream"), {}
    heavy = [f"heavy-{number}" for number in range(10)]
    many = {f"user-{number}": 90 for number in range(10_000)} | dict.fromkeys(heavy, 10_000)
    for name, counts in {"few": dict.fromkeys(CROWD[:500], 20), "many": many}.items():
        await data.fill_index(database_url := stage.sqlite(), counts)
        # Ten heavy users are too few for the default rate limit.
        proxies[name] = stage.proxy(upstream, database_url, requests_per_minute=10**6)
    deep = []
    for name in heavy:
        user, cursor = stage.user(proxies["many"], name), ""
        for limit in [MAX_PREVIEWS] * 49 + [180]:
            cursor = (await user.get("/previews", limit=limit, cursor=cursor))["next_cursor"]
        deep.append(request(name, f"/previews?cursor={cursor}&n=@counter"))

    def pages(users, query=""):
        return [request(user, f"/previews?{query}n=@counter") for user in users]

    url = proxies["many"].url
    loads = await side_by_side(
        {
            "few": (proxies["few"].url, pages(CROWD[:500])),
            "many": (url, pages(many)),
            "first": (url, pages(heavy)),
            "deep": (url, deep),
            "search": (url, pages(heavy, "q=absent&")),
        },
        connections=1,
    )
    for work, ours, base in [
        ("List time with 1,000,000 threads, against 10,000", "many", "few"),
        ("Page 500 by cursor, against page 1", "deep", "first"),
    ]:
        ms, base_ms = loads[ours].median_ms, loads[base].median_ms
        yield under(work, ms / base_ms, 1.5, "×", f"{ms:.3f} against {base_ms:.3f} ms")
    yield under("Title search through 10,000 threads, p99", loads["search"].p99_ms, 20, " ms")
