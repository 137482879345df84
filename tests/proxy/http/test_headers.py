"""Large request headers, preflights, and what shared caches are told."""

import uuid

import pytest
from aiohttp import web

from tests.proxy.bodies import RUN
from tests.support.fixtures import one_database
from tests.support.users import http_client

pytestmark = one_database

ORIGIN = "https://app.example.com"


def is_kept_from_shared_caches(response):
    directives = {part.strip() for part in response.headers.get("cache-control", "").split(",")}
    return bool(directives & {"private", "no-store"}) and "public" not in directives


@pytest.mark.parametrize("way", ["x-api-key", "cookie"])
async def test_no_shared_cache_may_keep_a_private_answer(start_proxy, cleanup, way):
    proxy = await start_proxy(token_cookie="session")
    user = proxy.user()
    thread_id = await user.chat("bytes:100000")
    thread, page = f"/threads/{thread_id}", await user.http.get("/previews")
    [run] = await user.sdk.runs.list(thread_id)
    http = await cleanup.enter_async_context(http_client(proxy.url))
    http.headers[way] = f"session={user.token}" if way == "cookie" else user.token
    http.headers["origin"] = proxy.url
    reads = ["", "/state", "/history", "/runs", f"/runs/{run['run_id']}/join", "/stream"]
    cacheable = []

    for method, path, status, options in [
        *(("GET", thread + path, 200, {}) for path in reads),
        ("GET", "/previews", 304, {"headers": {"If-None-Match": page.headers["etag"]}}),
        ("GET", "/previews", 200, {}),
        ("GET", "/previews/events", 200, {}),
        ("GET", f"/previews/{thread_id}", 200, {}),
        ("GET", "/info", 200, {}),
        ("POST", "/threads/search", 200, {}),
        ("POST", "/threads/count", 200, {}),
        ("POST", "/assistants/search", 200, {"json": {}}),
        ("POST", f"{thread}/title", 200, {"json": {"title": "Mine"}}),
        ("POST", f"{thread}/runs/stream", 200, {"json": RUN}),
        ("GET", f"/threads/{uuid.uuid4()}", 404, {}),
        ("GET", "/previews?limit=0", 422, {}),
        ("GET", "/previews/changes?since=0.0", 410, {}),
        ("GET", f"{thread}/title", 405, {}),
        ("GET", "/unlisted", 403, {}),
        ("GET", "/previews", 401, {"headers": {way: "session=wrong"}}),
        ("DELETE", thread, 204, {}),
    ]:
        async with http.stream(method, path, **options) as response:
            assert response.status_code == status, path
            if not is_kept_from_shared_caches(response):
                cacheable.append((method, path, status))
    assert cacheable == []


@pytest.mark.parametrize("upstream", [None, "no-cache", "public, max-age=600", "s-maxage=600"])
async def test_nor_an_answer_of_a_custom_route(spy, start_proxy, upstream):
    async def custom(request, seen):
        headers = {"Cache-Control": upstream} if upstream else {}
        return web.Response(text="hers", headers=headers) if seen.path == "/files/a" else None

    spy.intercept = custom
    user = (await start_proxy(runtime_url=spy.url, custom_routes="GET /files/*")).user()
    response = await user.http.get("/files/a")
    assert response.text == "hers"
    assert is_kept_from_shared_caches(response)


@pytest.mark.parametrize("claim_bytes", [6_300, 45_000])
async def test_a_large_token_works(proxy, claim_bytes):
    user = proxy.user(groups="g" * claim_bytes)
    await user.rename(thread_id := await user.new_thread(), "Mine")
    assert (await user.get(f"/threads/{thread_id}"))["values"]["title"] == "Mine"
    assert await user.titles() == ["Mine"]


@pytest.mark.parametrize("cookie_bytes", [12_000, 62_000])
async def test_a_token_is_found_among_many_cookies(start_proxy, cookie_bytes):
    proxy = await start_proxy(token_cookie="session")
    user = proxy.user()
    others = "".join(f"c{number}={'x' * 994}; " for number in range(cookie_bytes // 1000))
    async with http_client(proxy.url) as http:
        headers = {"Cookie": f"{others}session={user.token}"}
        response = await http.get(f"/threads/{await user.new_thread()}", headers=headers)
    assert response.status_code == 200


async def test_a_preflight_from_an_allowed_origin_gets_the_headers_it_asks_for(start_proxy):
    asked = ["authorization", "baggage", "sentry-trace", "x-made-up"]
    headers = {
        "Origin": ORIGIN,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": ",".join(asked),
    }
    async with http_client((await start_proxy(cors_origins=ORIGIN)).url) as http:
        allowed = await http.options("/threads/search", headers=headers)
        other = await http.options("/threads", headers={**headers, "Origin": "https://example.org"})
    names = allowed.headers["access-control-allow-headers"].lower().split(",")
    assert set(asked) <= {name.strip() for name in names}
    assert "access-control-allow-headers" not in other.headers
