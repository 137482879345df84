"""A Runtime with custom auth of its own, using the handler that docs/identity.md shows."""

import json
import re
import secrets

import pytest

from tests.support.docs import ROOT
from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import SECRET, http_client, token_for
from threadgate_proxy.model.errors import SetupError

pytestmark = pytest.mark.xdist_group("runtime-auth")

KEY = secrets.token_hex(16)
VERIFY = """
import jwt

def verify(token):
    try:
        return jwt.decode(token, jwt.Key.load(os.environ["SECRET"], "HS256"))["sub"]
    except jwt.PyJWTError:
        raise Auth.exceptions.HTTPException(401) from None
"""


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    handler = re.search(r"```python\n(.*?)```", (ROOT / "docs/identity.md").read_text(), re.DOTALL)
    (folder / "auth.py").write_text(handler[1] + VERIFY)
    config, env = {"auth": {"path": "./auth.py:auth"}}, {"PROXY_KEY": KEY, "SECRET": SECRET}
    with make_runtime(folder, GRAPHS | TITLER, config, env=env) as server:
        yield server


@pytest.mark.parametrize("owner_key", ["threadgate_owner", "owner"])
async def test_users_stay_themselves_to_the_runtime(runtime, start_proxy, owner_key):
    proxy = await start_proxy(runtime_api_key=KEY, owner_key=owner_key)
    alice, bob = proxy.user(), proxy.user()

    thread_id = await alice.chat("whoami")
    assert json.loads(await alice.last_answer(thread_id))["langgraph_auth_user_id"] == alice.name
    await alice.sees(thread_id, title="Model title")
    await alice.rename(thread_id, "Mine")
    assert (await alice.titles(), await bob.titles()) == (["Mine"], [])
    async with http_client(runtime.url, alice.token) as straight:
        thread = (await straight.get(f"/threads/{thread_id}")).json()
    assert (thread["metadata"]["owner"], thread["values"]["title"]) == (alice.name, "Mine")

    await bob.post("/threads", {"thread_id": thread_id, "if_exists": "do_nothing"}, 409)
    await alice.sdk.threads.delete(thread_id)
    async with http_client(runtime.url, KEY) as service:
        left = await service.post(
            "/threads/search", json={"metadata": {owner_key: "threadgate-probe"}}
        )
    assert left.json() == []


async def test_a_runtime_that_knows_only_the_proxys_key_gets_that(start_proxy):
    user = (await start_proxy(runtime_api_key=KEY, forward_token=False)).user()
    configurable = json.loads(await user.last_answer(await user.chat("whoami")))
    assert (configurable["langgraph_auth_user_id"], configurable["user_id"]) == (
        "threadgate",
        user.name,
    )


@pytest.mark.parametrize(
    ("key", "cause"),
    [("", "refuses"), ("wrong", "refuses"), ("a user's token", "must add no metadata")],
)
async def test_start_up_checks_the_proxys_own_identity(start_proxy, key, cause):
    with pytest.raises(SetupError, match=cause):
        await start_proxy(runtime_api_key=token_for("ann") if key == "a user's token" else key)
