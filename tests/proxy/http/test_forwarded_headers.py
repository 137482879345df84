"""The app's own request headers, and those of its own routes."""

import pytest
from aiohttp import web

from tests.proxy.callers import TENANTS
from tests.support.fixtures import one_database

pytestmark = [one_database, pytest.mark.usefixtures("database_url")]

TRUSTED = (
    *("x-auth-scheme", "x-api-key", "x-user-id", "x-tenant-id", "x-service-key"),
    *("x-threadgate-user", "x-threadgate-tenant", "x-app-token", "cookie"),
)


async def arriving(spy, user, headers):
    path = f"/threads/{await user.new_thread()}/runs"
    assert (await user.http.get(path, headers=headers)).status_code == 200
    return next(seen.headers for seen in spy.seen if seen.path == path)


async def test_named_headers_are_passed_on_and_no_others(spy, start_proxy):
    proxy = await start_proxy(runtime_url=spy.url, forward_headers="X-Locale,langsmith-*,baggage")
    wanted = {"x-locale": "pl", "langsmith-trace": "2027.abc", "baggage": "a=b,c=d"}
    seen = await arriving(spy, proxy.user(), {**wanted, "x-locale-2": "en", "x-other": "1"})
    assert wanted.items() <= seen.items()
    assert not {"x-locale-2", "x-other"} & seen.keys()


@pytest.mark.parametrize("pattern", ["*", "x-*,c*,h*"])
async def test_a_pattern_never_passes_what_is_trusted(spy, start_proxy, pattern):
    proxy = await start_proxy(
        runtime_url=spy.url, forward_headers=pattern, token_header="X-App-Token"
    )
    forged = dict.fromkeys([*TRUSTED, "host", "content-encoding"], "forged")
    seen = await arriving(spy, proxy.user(), {**forged, "x-locale": "pl"})
    assert seen["x-locale"] == "pl"
    assert [name for name, value in seen.items() if value == "forged"] == []


async def test_a_dropped_header_is_named_once_and_the_log_is_bounded(start_process):
    process = await start_process(forward_headers="x-passed")
    user = process.user()
    path = f"/threads/{await user.new_thread()}"
    for name in ("X-Locale", "x-locale"):
        await user.http.get(path, headers={name: "whispered", "x-passed": "1", "x-request-id": "a"})
    for batch in range(20):
        await user.http.get(path, headers={f"x-made-up-{batch}-{n}": "1" for n in range(50)})
    process.stop()

    log = process.log.read_text().lower()
    [line] = [line for line in log.splitlines() if "x-locale" in line]
    assert "forward_headers" in line
    assert not [text for text in ("whispered", "x-passed", "x-request-id") if text in log]
    assert 0 < log.count("x-made-up") <= 200


async def test_a_custom_route_keeps_ranges_and_conditions_both_ways(spy, start_proxy, tmp_path):
    (tmp_path / "report.txt").write_text("0123456789")

    async def files(request, seen):
        if seen.path == "/files/report":
            return web.FileResponse(tmp_path / "report.txt")
        if seen.path == "/files/new":
            return web.Response(headers={"Idempotency-Key": seen.headers["idempotency-key"]})
        return None

    spy.intercept = files
    proxy = await start_proxy(**TENANTS, runtime_url=spy.url, custom_routes="/files/*")
    user = proxy.user(org="acme")

    def get(headers):
        return user.http.get("/files/report", headers=headers)

    whole = await get({"X-Threadgate-Tenant": "globex"})
    assert whole.headers["accept-ranges"] == "bytes"
    etag, modified = whole.headers["etag"], whole.headers["last-modified"]
    part = await get({"Range": "bytes=2-4", "If-Range": modified})
    assert (part.status_code, part.text) == (206, "234")
    assert part.headers["content-range"] == "bytes 2-4/10"
    for headers, status in [
        ({"If-None-Match": etag}, 304),
        ({"If-Modified-Since": modified}, 304),
        ({"If-Match": '"another"'}, 412),
        ({"If-Unmodified-Since": "Mon, 01 Jan 2001 00:00:00 GMT"}, 412),
        ({"Range": "bytes=2-4", "If-Range": "Mon, 01 Jan 2001 00:00:00 GMT"}, 200),
        ({"Range": "bytes=20-"}, 416),
    ]:
        assert (await get(headers)).status_code == status, headers
    made = await user.http.post("/files/new", headers={"Idempotency-Key": "once"})
    assert made.headers["idempotency-key"] == "once"
    assert {s.headers["x-threadgate-tenant"] for s in spy.seen if "/files" in s.path} == {"acme"}
