"""Calls over TLS: through a company's proxy, and to a server that is not trusted."""

import asyncio
import os
import ssl
from contextlib import closing, suppress

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric import ec

from tests.proxy.certificates import write_certificate
from tests.support.fixtures import one_database
from tests.support.users import SECRET, http_client
from threadgate_demo.servers import HOST
from threadgate_proxy.app.cli import main

pytestmark = [one_database, pytest.mark.usefixtures("database_url")]

KEY = ec.generate_private_key(ec.SECP256R1())
CLAIMS = {"sub": "ann", "iss": "me", "aud": "app", "exp": 2**32}
JWT = jwt.encode(CLAIMS, jwt.Key.load(KEY, "ES256"), headers={"kid": "k"})


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def secure(spy, tmp_path, cleanup):
    """Settings that name the Runtime, the keys and userinfo, each on a TLS port of its own."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*write_certificate(tmp_path))
    key = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
    answers = {"/keys": {"keys": [{**key, "kid": "k"}]}, "/me": CLAIMS}

    async def answer(request, seen):
        return web.json_response(answers[seen.path]) if seen.path in answers else None

    spy.intercept = answer
    settings = {"jwt_issuer": "me", "jwt_audience": "app"}
    for name, path in (("runtime_url", ""), ("jwks_url", "/keys"), ("userinfo_url", "/me")):
        server = RawTestServer(spy.handle)
        await server.start_server(ssl=context)
        cleanup.push_async_callback(server.close)
        settings[name] = f"https://localhost:{server.port}{path}"
    return settings


@pytest.fixture
async def tunnelled(monkeypatch):
    """Sets HTTPS_PROXY to a proxy that knows only CONNECT, and gives the ports asked of it."""
    ports = set()

    async def pipe(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        port = int((await reader.readuntil(b"\r\n\r\n")).split()[1].rpartition(b":")[2])
        ports.add(port)
        far_reader, far_writer = await asyncio.open_connection(HOST, port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    with closing(await asyncio.start_server(tunnel, HOST, 0)) as server:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{HOST}:{server.sockets[0].getsockname()[1]}")
        yield ports


async def ask(url, token):
    async with http_client(url, token) as http:
        return await http.get("/info")


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("example.com", 3), ("a.test,localhost", 0)])
async def test_https_proxy_and_no_proxy_are_honoured(
    secure, tunnelled, start_process, tmp_path, monkeypatch, no_proxy, tunnels
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    process = await start_process(**secure)
    assert [(await ask(process.url, t)).status_code for t in (JWT, "opaque")] == [200, 200]
    await asyncio.to_thread(process.stop)
    assert len(tunnelled) == tunnels


async def test_an_untrusted_certificate_is_named_in_the_log(secure, runtime, start_proxy, caplog):
    proxy = await start_proxy(**{**secure, "runtime_url": runtime.url})
    for token in (JWT, "opaque"):
        caplog.clear()
        assert (await ask(proxy.url, token)).status_code == 503
        assert "certificate" in " ".join(caplog.messages)


async def test_and_by_the_doctor(secure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in secure.items()]
    result = await asyncio.to_thread(
        CliRunner().invoke, main, ["doctor", f"--jwt-secret={SECRET}", *flags]
    )
    problems = [line for line in result.stdout.splitlines() if "PROBLEM" in line]
    assert ["certificate" in line for line in problems] == [True] * 3, result.stdout
