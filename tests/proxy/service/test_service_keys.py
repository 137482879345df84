"""A backend acts as a user with a service key. No one else does."""

import json
import secrets

import pytest

from tests.proxy.callers import SERVICE_KEY, TENANTS, backend, in_tenants, named, status
from tests.support.fixtures import one_database
from tests.support.users import http_client

pytestmark = [one_database, pytest.mark.usefixtures("database_url")]


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(**TENANTS)


@pytest.mark.parametrize("name", ["auth0|5f7c", "żaneta@example.com", "50% off"])
async def test_a_backend_is_the_user_that_it_names(proxy, name):
    tenant = f"Łoś {secrets.token_hex(4)}"
    user, acting = proxy.user(name, org=tenant), backend(proxy, name, tenant)
    [hers], [made] = await named(user, "Hers"), await named(acting, "For her")

    assert await user.ids() == await acting.ids() == [made, hers]
    for other in (backend(proxy, name), backend(proxy, "another", tenant)):
        assert await other.ids() == []
        assert await status(other, f"/threads/{hers}") == 404
    await acting.post("/assistants", {"graph_id": "chat"}, 403)


async def test_a_key_needs_a_user(proxy):
    for acting in (backend(proxy), backend(proxy, tenant="acme"), backend(proxy, "a" * 256)):
        response = await acting.http.get("/previews")
        assert response.status_code == 401
        assert "X-Threadgate-User" in response.json()["detail"]


async def test_from_anyone_else_the_headers_do_nothing(proxy):
    here, there = in_tenants(proxy, "acme", "globex")
    await named(here, "Secret")
    for other in (there, proxy.user()):
        other.http.headers.update({"X-Threadgate-User": here.name, "X-Threadgate-Tenant": "acme"})
        assert await other.ids() == []
    for key in (SERVICE_KEY[:-1], SERVICE_KEY + "0", SERVICE_KEY.upper()):
        assert await status(backend(proxy, here.name, "acme", key)) == 401
    assert await status(there, headers={b"Authorization": "Bearer łoś".encode()}) == 401


async def test_keys_rotate_and_are_enough_for_a_team_with_its_own_gateway(proxy_running):
    old, new = SERVICE_KEY, secrets.token_urlsafe(32)
    for keys, wanted in ((f"{old},{new}", [200, 200]), (new, [401, 200])):
        async with proxy_running(service_keys=keys, jwt_secret="") as proxy:
            assert [await status(backend(proxy, "ann", key=key)) for key in (old, new)] == wanted
            assert await status(proxy.user()) == 401


async def test_a_key_is_logged_as_used_and_goes_no_further(start_process, spy):
    process = await start_process(**TENANTS, runtime_url=spy.url, runtime_api_key="the-proxys")
    user = process.user()
    thread = f"/threads/{await user.new_thread()}"
    headers = {"X-Threadgate-User": user.name, "X-Request-Id": "acting"}
    async with http_client(process.url, SERVICE_KEY) as http:
        assert (await http.get(f"{thread}/runs", headers=headers)).status_code == 200
    await user.http.get(thread, headers={**headers, "X-Request-Id": "own"})
    process.stop()

    [seen] = [seen for seen in spy.seen if seen.path == f"{thread}/runs"]
    assert seen.headers["authorization"] == "Bearer the-proxys"
    log = process.log.read_text()
    assert SERVICE_KEY not in log + repr(spy.seen)
    lines = {line.get("request_id"): line for line in map(json.loads, log.splitlines())}
    assert (lines["acting"]["user"], lines["acting"]["service_key"]) == (user.name, True)
    assert not lines["own"].get("service_key")
