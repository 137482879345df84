"""A 20-row list through the proxy, beside the Runtime's own."""

import json
from uuid import UUID

from bench import data, texts
from bench.inbox import all_on
from bench.load import request, side_by_side
from bench.results import at_least, under
from tests.support.postgres import Postgres
from tests.support.runtime import seed
from threadgate_contracts import keys
from threadgate_proxy.model.cursor import Place, encode
from threadgate_proxy.model.limits import MAX_PREVIEWS

OWNERS = [f"owner-{number}" for number in range(25)]
# The Runtime's 25 owners would be over the rate limit at the proxy's speed.
CROWD = [f"user-{number}" for number in range(1000)]
PAGE = {"limit": 20}
NEW_SEARCH = json.dumps(PAGE) + "@enough_blanks@"
BEFORE_ALL = encode(Place(1, "2999-01-01T00:00:00+00:00", str(UUID(int=0))))


def new_page(cursor=BEFORE_ALL):
    """A cache miss: the digits fall in the cursor's thread id, which only breaks ties."""
    return f"/previews?cursor={cursor[:12]}@digits@{cursor[20:]}"


def default_search(owner):
    return {"metadata": {keys.OWNER: owner}, **PAGE}


def best_search(owner):
    select = ["thread_id", "updated_at", "status"]
    return {**default_search(owner), "select": select, "extract": {"title": "values.title"}}


async def seeded_runtime(stage):
    runtime = stage.runtime()
    direct = stage.direct(runtime)
    for owner in OWNERS * 20:
        title = {"title": data.words(4), "title_source": "default"}
        await seed(direct, owner, data.conversation(), graph="chat", **title)
    return runtime


async def lists(stage):
    runtime = await seeded_runtime(stage)
    databases = [stage.sqlite(), stage.enter_context(Postgres()).new_database()]
    for database_url in databases:
        await data.fill_index(database_url, dict.fromkeys(CROWD, 20))
    # Misses get proxies of their own, or they would push the cached pages out.
    sqlite, postgres, cold_sqlite, cold_postgres = (
        stage.proxy(runtime, url) for url in databases * 2
    )
    await data.fill_index(with_inbox := stage.sqlite(), dict.fromkeys(CROWD, 20))
    await texts.switch_on(with_inbox)
    inbox = stage.proxy(runtime, with_inbox, **await all_on(stage))
    contenders = {
        "runtime": (runtime.url, [request(o, "/threads/search", best_search(o)) for o in OWNERS])
    }
    routes = {
        "/threads/search": (
            ("/threads/search", PAGE),
            ("/threads/search", NEW_SEARCH),
        ),
        "/previews": (("/previews",), (new_page(),)),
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
    contenders["inbox"] = inbox.url, contenders["/previews", "cached"][1]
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
            work = f"Lists a second by `{route}`, {case}, against the Runtime's best query"
            chart = route == "/previews" and "," not in case
            yield at_least(work, ours / best, 10 if case == "cached" else 4, detail, chart=chart)
        ours, bare = rates[route, "cached"], rates[route, "bare"]
        work = f"`{route}`, cached, against a bare aiohttp handler"
        yield at_least(work, ours / bare, 0.5, f"{ours:,.0f} against {bare:,.0f}")
    ours, best = rates["inbox"], rates["runtime"]
    work = "`/previews`, cached, with notifications and message search on, against that best query"
    yield at_least(work, ours / best, 10, f"{ours:,.0f} against {best:,.0f} a second")


async def scale(stage):
    """Every page here is a cache miss."""
    upstream, proxies = stage.stand_in("upstream"), {}
    usual, copies = dict.fromkeys(CROWD, 90) | {"heavy": 10_000}, [f"+{n}" for n in range(9)]
    heavy, many = (
        [owner + suffix for owner in owners for suffix in ("", *copies)]
        for owners in (["heavy"], usual)
    )
    for name, counts, suffixes in [
        ("few", dict.fromkeys(CROWD[:500], 20), []),
        ("many", usual, copies),
    ]:
        await data.fill_index(database_url := stage.sqlite(), counts)
        data.copy_owners(database_url, suffixes)
        # Ten heavy users are too few for the default rate limit.
        proxies[name] = stage.proxy(upstream, database_url, requests_per_minute=10**6)
    deep = []
    for name in heavy:
        user, cursor = stage.user(proxies["many"], name), ""
        for limit in [MAX_PREVIEWS] * 49 + [180]:
            cursor = (await user.get("/previews", limit=limit, cursor=cursor))["next_cursor"]
        deep.append(request(name, new_page(cursor)))

    def pages(users, query=""):
        return [request(user, new_page() + query) for user in users]

    url = proxies["many"].url
    loads = await side_by_side(
        {
            "few": (proxies["few"].url, pages(CROWD[:500])),
            "many": (url, pages(many)),
            "first": (url, pages(heavy)),
            "deep": (url, deep),
            "search": (url, pages(heavy, "&q=absent")),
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
