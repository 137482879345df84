"""Tokens, where they come from, and the keys that verify them."""

import asyncio
import re
import time

import aiohttp
import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.docs import ROOT
from tests.support.users import SECRET, eventually, http_client, token_for
from threadgate_proxy.app.settings import PREFIX
from threadgate_proxy.service import jwks

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

KEYS = {
    "RS256": rsa.generate_private_key(public_exponent=65537, key_size=2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
}
ISSUER = "https://id.example.com/"


class Provider:
    """Publishes each key under its algorithm's name."""

    def __init__(self):
        self.published = list(KEYS)
        self.is_down = False
        self.fetches = 0

    async def handle(self, request):
        self.fetches += 1
        if self.is_down:
            return web.Response(status=502)
        keys = [
            {**jwt.get_algorithm_by_name(name).to_jwk(KEYS[name].public_key(), True), "kid": name}
            for name in self.published
        ]
        return web.json_response({"keys": keys})


def signed(algorithm="RS256", kid=None, **claims):
    claims = {"sub": "ann", "iss": ISSUER, "aud": "app", "exp": time.time() + 600, **claims}
    claims = {name: value for name, value in claims.items() if value is not None}
    key = None if algorithm == "none" else jwt.Key.load(KEYS.get(algorithm, SECRET), algorithm)
    return jwt.encode(claims, key, algorithm, {"kid": kid or algorithm})


@pytest.fixture
async def provider(aiohttp_raw_server):
    provider = Provider()
    provider.url = str((await aiohttp_raw_server(provider.handle)).make_url("/keys"))
    return provider


@pytest.fixture
async def keyed(provider, start_proxy):
    return await start_proxy(
        jwt_secret="", jwks_url=provider.url, jwt_issuer=ISSUER, jwt_audience="app"
    )


async def ask(proxy, token=None, **headers):
    async with http_client(proxy.url, token) as http:
        return await http.get("/previews", headers=headers)


async def status(proxy, token=None, **headers):
    return (await ask(proxy, token, **headers)).status_code


async def test_a_missing_or_bad_token_is_refused_with_its_cause(keyed):
    assert await status(keyed, signed()) == await status(keyed, signed("ES256")) == 200
    for token, cause in [
        (None, "No token"),
        ("nonsense", "malformed"),
        (signed()[:-6] + "AAAAAA", "wrongly signed"),
        (signed("RS256", kid="ES256"), "wrongly signed"),
        (signed(exp=time.time() - 1), "expired"),
        (signed(exp=None), "exp"),
        (signed(exp=float("nan")), "malformed"),
        (signed(nbf=time.time() + 600), "not valid yet"),
        (signed(sub=None), "sub"),
        (signed(sub=""), "sub"),
        (signed(sub="a\0b"), "sub"),
        (signed(iss="https://id.example.com"), "issuer"),
        (signed(iss=None), "iss"),
        (signed(aud="other"), "audience"),
        (signed(aud=None), "audience"),
        (signed("none"), "algorithm"),
        (signed("HS256", kid="RS256"), "algorithm"),
        (signed(kid="retired"), "unknown key"),
    ]:
        response = await ask(keyed, token)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), (
            cause
        )
        assert cause in response.json()["detail"]


async def test_keys_rotate_and_unknown_ids_cool_down(keyed, provider, monkeypatch):
    provider.published = ["RS256"]
    assert await asyncio.gather(*(status(keyed, signed()) for _ in range(5))) == [200] * 5

    provider.published = ["ES256"]
    for number in range(5):
        assert await status(keyed, signed(kid=f"guess-{number}")) == 401
    assert provider.fetches == 1
    monkeypatch.setattr(jwks, "COOL_DOWN_SECONDS", 0)
    assert await status(keyed, signed("ES256")) == 200
    assert await status(keyed, signed()) == 401


async def test_the_last_good_keys_outlast_an_outage(keyed, provider, monkeypatch):
    monkeypatch.setattr(jwks, "COOL_DOWN_SECONDS", 0)
    monkeypatch.setattr(jwks, "FRESH_SECONDS", 0)
    provider.is_down = True
    assert await status(keyed, signed()) == 503
    provider.is_down = False
    assert await status(keyed, signed()) == 200

    provider.is_down, fetches = True, provider.fetches
    assert await status(keyed, signed()) == 200
    await eventually(lambda: provider.fetches > fetches)
    assert await status(keyed, signed()) == 200


def documented_settings(name):
    """The lines that docs/identity.md gives for a provider."""
    page = (ROOT / "docs/identity.md").read_text()
    block = re.search(rf"# {name}\n(.*?)\n(\n|```)", page, re.DOTALL)[1]
    return {key.lower(): value for key, value in re.findall(rf"{PREFIX}(\w+)=(\S+)", block)}


@pytest.mark.parametrize(
    ("name", "algorithm", "claims", "not_a_users"),
    [
        (
            "Auth0",
            "RS256",
            {"sub": "auth0|5f7c", "aud": ["https://api.example.com", "x"]},
            {"aud": ["x"]},
        ),
        ("Clerk", "RS256", {"aud": None, "azp": "https://app.example.com"}, {"azp": "https://x"}),
        ("Cognito", "RS256", {"aud": None, "client_id": "APP_CLIENT_ID"}, {"client_id": "other"}),
        ("Firebase", "RS256", {"aud": "PROJECT", "auth_time": 1}, {"aud": "other"}),
        ("Supabase", "ES256", {"aud": "authenticated"}, {"sub": None, "role": "anon"}),
        ("Supabase, with a shared secret", "HS256", {"aud": "authenticated"}, {"sub": None}),
    ],
)
async def test_each_providers_tokens_work_with_its_documented_settings(
    provider, start_proxy, name, algorithm, claims, not_a_users
):
    settings = documented_settings(name)
    keys = (
        {"jwks_url": provider.url, "jwt_secret": ""}
        if "jwks_url" in settings
        else {"jwt_secret": SECRET}
    )
    proxy = await start_proxy(**{**settings, **keys})
    claims = {"iss": settings["jwt_issuer"], "iat": int(time.time()) + 5, **claims}

    assert await status(proxy, signed(algorithm, **claims)) == 200
    assert await status(proxy, signed(algorithm, **{**claims, **not_a_users})) == 401


async def test_the_token_may_come_in_several_places(start_proxy):
    proxy = await start_proxy(token_header="X-App-Token", token_cookie="session")
    token = token_for("ann")
    for headers in (
        {"authorization": f"bearer {token}", "x-api-key": "the pass-through's own"},
        {"x-api-key": token},
        {"x-app-token": token},
        {"cookie": f"theme=dark; session={token}", "x-api-key": ""},
    ):
        assert await status(proxy, **headers) == 200, headers
    assert await status(proxy, cookie=f"other={token}") == 401


async def test_a_cookie_counts_only_from_a_trusted_origin(start_proxy, cleanup):
    trusted, other = "https://app.example.com", "https://elsewhere.example.com"
    proxy = await start_proxy(token_cookie="session", cors_origins=trusted)
    user = proxy.user()
    cookie = f"session={user.token}"

    response = await ask(proxy, cookie=cookie, origin=trusted)
    assert response.headers["access-control-allow-credentials"] == "true"
    assert response.status_code == await status(proxy, cookie=cookie, origin=proxy.url) == 200
    for headers in ({"origin": other}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert await status(proxy, cookie=cookie, **headers) == 403

    session = await cleanup.enter_async_context(aiohttp.ClientSession(proxy.url))
    path = f"/threads/{await user.new_thread()}/stream/events"
    async with session.ws_connect(path, headers={"cookie": cookie}, origin=trusted) as socket:
        assert not socket.closed
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await session.ws_connect(path, headers={"cookie": cookie}, origin=other)
