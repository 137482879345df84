"""The Runtime's real LangSmith auth, as in its cloud. Only the service that it asks is scripted."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET
from threadgate_demo.servers import HOST
from threadgate_proxy.model.errors import SetupError

pytestmark = pytest.mark.xdist_group("langsmith-keys")

KEY, TENANT = f"lsv2_sk_{secrets.token_hex(16)}", str(uuid4())
AUTH = """
import os

import jwt
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None):
    try:
        token = (authorization or "").removeprefix("Bearer ")
        return {"identity": jwt.decode(token, jwt.Key.load(os.environ["SECRET"], "HS256"))["sub"]}
    except jwt.PyJWTError:
        raise Auth.exceptions.HTTPException(401) from None


@auth.on.threads
async def own_threads(ctx, value):
    if isinstance(ctx.user, Auth.types.StudioUser):
        return None
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
"""


class LangSmith(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["x-api-key"] == KEY else 403)
        self.end_headers()
        self.wfile.write(json.dumps({"tenant_id": TENANT, "user_id": "workspace"}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def langsmith():
    """The variables that make a Runtime ask it."""
    with ThreadingHTTPServer((HOST, 0), LangSmith) as server:
        threading.Thread(target=server.serve_forever).start()
        yield {
            "LANGGRAPH_AUTH_TYPE": "langsmith",
            "LANGSMITH_AUTH_ENDPOINT": f"http://{HOST}:{server.server_port}",
            "LANGSMITH_TENANT_ID": TENANT,
        }
        server.shutdown()


async def identity_in_graph(user):
    thread_id = await user.chat("whoami")
    await user.sees(thread_id, title="Model title")
    await user.rename(thread_id, "Mine")
    seen = json.loads(await user.last_answer(thread_id))
    assert seen["user_id"] == user.name
    return seen["langgraph_auth_user_id"]


class TestAlone:
    @pytest.fixture(scope="class")
    @classmethod
    def runtime(cls, tmp_path_factory, langsmith):
        folder = tmp_path_factory.mktemp("runtime")
        with make_runtime(folder, GRAPHS | TITLER, env=langsmith) as server:
            yield server

    async def test_the_start_stops_with_the_remedy(self, start_proxy):
        with pytest.raises(SetupError, match="THREADGATE_FORWARD_TOKEN"):
            await start_proxy(runtime_api_key=KEY)

    @pytest.mark.parametrize("command", ["doctor", "export ann", "erase ann --yes"])
    async def test_so_does_every_command(self, threadgate, command):
        result = await threadgate(*command.split(), runtime_api_key=KEY, code=1)
        assert "THREADGATE_FORWARD_TOKEN" in result.output

    async def test_the_remedy_works(self, start_proxy, threadgate):
        proxy = await start_proxy(runtime_api_key=KEY, forward_token=False)
        ann, bob = proxy.user(), proxy.user()
        assert await identity_in_graph(ann) == "workspace"
        assert (await ann.titles(), await bob.titles()) == (["Mine"], [])
        await threadgate("doctor", runtime_api_key=KEY, forward_token=False)


class TestBesideCustomAuth:
    @pytest.fixture(scope="class")
    @classmethod
    def runtime(cls, tmp_path_factory, langsmith):
        folder = tmp_path_factory.mktemp("runtime")
        (folder / "auth.py").write_text(AUTH)
        config, env = {"auth": {"path": "./auth.py:auth"}}, {**langsmith, "SECRET": SECRET}
        with make_runtime(folder, GRAPHS | TITLER, config, env=env) as server:
            yield server

    async def test_the_key_works_and_users_stay_themselves(self, start_proxy, spy, threadgate):
        proxy = await start_proxy(runtime_url=spy.url, runtime_api_key=KEY)
        ann, bob = proxy.user(), proxy.user()
        ann.http.headers["x-auth-scheme"] = "langsmith"
        assert await identity_in_graph(ann) == ann.name
        assert (await ann.titles(), await bob.titles()) == (["Mine"], [])

        hers = [seen.headers for seen in spy.seen if ann.token in str(seen.headers)]
        assert hers
        assert not [sent for sent in hers if "x-auth-scheme" in sent or KEY in str(sent)]
        await threadgate("doctor", runtime_api_key=KEY)
        assert "whoami" in (await threadgate("export", ann.name, runtime_api_key=KEY)).stdout

    async def test_a_wrong_key_stops_the_start(self, start_proxy):
        with pytest.raises(SetupError, match="THREADGATE_RUNTIME_API_KEY"):
            await start_proxy(runtime_api_key="lsv2_sk_wrong")
