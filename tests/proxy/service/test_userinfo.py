"""Opaque tokens and sign-in cookies, judged by the app's own service."""

import asyncio
import secrets

import pytest
from aiohttp import web

from tests.proxy.callers import bearer, named, status, with_headers
from tests.support.fixtures import one_database
from tests.support.users import SECRET, eventually, token_for
from threadgate_demo.servers import HOST, free_port

pytestmark = one_database


class Service:
    def __init__(self):
        self.claims = {}
        self.calls = []
        self.answer = None

    def sign_in(self, **claims):
        token = secrets.token_urlsafe()
        self.claims[token] = {"sub": f"user-{secrets.token_hex(4)}", **claims}
        return token

    async def handle(self, request):
        self.calls.append(request)
        if self.answer:
            return self.answer()
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        claims = self.claims.get(request.cookies.get("session", token))
        if not claims:
            return web.Response(status=401)
        return web.json_response(claims, headers={"Set-Cookie": f"session={token}"})


@pytest.fixture
async def service(aiohttp_raw_server):
    service = Service()
    # By name: a client's cookie jar ignores numeric hosts, which would hide a jar.
    service.url = f"http://localhost:{(await aiohttp_raw_server(service.handle)).port}/me"
    return service


@pytest.fixture
def start(service, start_proxy):
    return lambda **given: start_proxy(**{"userinfo_url": service.url, "jwt_secret": "", **given})


async def test_a_credential_costs_one_call(start, service):
    proxy = await start()
    ann, bob = (bearer(proxy, service.sign_in()) for _ in range(2))
    assert await asyncio.gather(*(status(ann) for _ in range(10))) == [200] * 10
    assert await named(ann, "Hers") == await ann.ids()
    assert await bob.ids() == []
    assert [(call.method, call.path) for call in service.calls] == [("GET", "/me")] * 2

    stranger = bearer(proxy, "unknown")
    assert [await status(stranger) for _ in range(3)] == [401] * 3
    assert len(service.calls) == 3


async def test_a_sign_in_cookie_goes_to_the_service_as_that_cookie(start, service):
    proxy, token = await start(token_cookie="session"), service.sign_in()
    user = with_headers(proxy, {"Cookie": f"theme=dark; session={token}"})
    assert await status(user, headers={"Origin": "https://elsewhere.example.com"}) == 403
    assert service.calls == []

    assert await named(user, "Hers") == await bearer(proxy, token).ids()
    assert service.calls[0].cookies["session"] == token


async def test_user_and_tenant_may_be_nested_in_the_answer(start, service):
    proxy = await start(jwt_user_claim="user.id", jwt_tenant_claim="team")
    name = secrets.token_hex(4)
    here, there = (bearer(proxy, service.sign_in(user={"id": name}, team=t)) for t in "ab")
    ids = await named(here, "Hers")
    assert await there.ids() == []
    assert await bearer(proxy, service.sign_in(user={"id": name}, team="a")).ids() == ids


async def test_a_numeric_id_names_a_user(start, service):
    proxy, number = await start(), secrets.randbelow(10**12)
    ids = await named(bearer(proxy, service.sign_in(sub=number)), "Hers")
    assert await bearer(proxy, service.sign_in(sub=str(number))).ids() == ids


async def test_a_refusal_is_401_and_an_outage_503(start, service):
    proxy = await start()
    for answer, wanted in [
        (lambda: web.Response(status=400), 401),
        (lambda: web.Response(status=403), 401),
        (lambda: web.Response(status=302, headers={"Location": "/login"}), 401),
        (lambda: web.json_response({}), 401),
        (lambda: web.json_response(None), 401),
        (lambda: web.Response(status=404), 503),
        (lambda: web.Response(status=429), 503),
        (lambda: web.Response(status=500), 503),
        (lambda: web.Response(text="<html>"), 503),
    ]:
        service.answer, user = answer, bearer(proxy, service.sign_in())
        assert await status(user) == wanted, (answer(), answer().text)
        service.answer = None
    assert {call.path for call in service.calls} == {"/me"}

    unreachable = await start(userinfo_url=f"http://{HOST}:{free_port()}/me")
    assert await status(bearer(unreachable, "any")) == 503


@pytest.mark.parametrize("refusal", [None, lambda: web.json_response({})], ids=["401", "no user"])
async def test_a_flood_of_bad_tokens_reaches_neither_the_service_nor_its_users(
    start, service, refusal
):
    proxy = await start()
    user, flood = bearer(proxy, service.sign_in()), bearer(proxy, "none")
    assert await status(user) == 200
    service.answer = refusal

    async def guess():
        tokens = [{"Authorization": f"Bearer {secrets.token_hex()}"} for _ in range(50)]
        return [await status(flood, headers=headers) for headers in tokens]

    answers = await asyncio.gather(*(guess() for _ in range(6)))
    assert {code for codes in answers for code in codes} == {401, 503}
    assert len(service.calls) < 150
    assert await status(user) == 200


async def test_new_users_sign_in_soon_after_an_outage(start, service, monkeypatch):
    monkeypatch.setattr("threadgate_proxy.service.userinfo.REMEMBER_SECONDS", 0)
    user = bearer(await start(), "none")

    def as_new_user():
        return {"Authorization": f"Bearer {service.sign_in()}"}

    known = [as_new_user() for _ in range(150)]
    assert {await status(user, headers=headers) for headers in known} == {200}
    service.answer = lambda: web.Response(status=500)
    assert {await status(user, headers=headers) for headers in known} == {503}
    service.answer = None

    async def is_let_in():
        return await status(user, headers=as_new_user()) == 200

    await eventually(is_let_in, 5)


async def test_a_jwt_is_judged_by_the_proxy_if_it_has_keys(start, service):
    proxy = await start(jwt_secret=SECRET)
    assert await status(proxy.user()) == 200
    assert await status(proxy.user(seconds=-60)) == 401
    assert service.calls == []
    assert await status(bearer(proxy, service.sign_in())) == 200

    service.claims[token := token_for("ann")] = {"sub": "ann"}
    assert await status(bearer(await start(), token)) == 200
