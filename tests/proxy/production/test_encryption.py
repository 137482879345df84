"""An encrypted key cannot be searched for, so the owner's must stay in the clear."""

import json
import secrets
import shutil
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from tests.support.runtime import GRAPHS, TITLER, make_runtime
from tests.support.users import say
from threadgate_contracts import keys
from threadgate_proxy.model.errors import SetupError

pytestmark = pytest.mark.xdist_group("encryption")


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    shutil.copy(Path(__file__).with_name("encryption.py"), folder)
    env = {"LANGGRAPH_ENCRYPTION": json.dumps({"path": "./encryption.py:encryption"})}
    env["CIPHER_KEY"] = Fernet.generate_key().decode()
    with make_runtime(folder, GRAPHS | TITLER, env=env) as server:
        yield server


@pytest.fixture
def owner_key():
    return f"clear_{secrets.token_hex(4)}"


async def test_an_encrypted_owner_stops_the_start_and_leaves_no_thread(start_proxy, direct):
    before = await direct.threads.count()
    with pytest.raises(SetupError, match=rf"(?s)(?=.*encrypt).*{keys.OWNER}"):
        await start_proxy(owner_key=keys.OWNER)
    assert await direct.threads.count() == before


@pytest.mark.parametrize(
    "command", ["export ann", "erase ann --yes", "reindex", "retitle", "doctor"]
)
async def test_an_encrypted_owner_stops_every_command(threadgate, command):
    result = await threadgate(*command.split(), owner_key=keys.OWNER, code=1)
    assert keys.OWNER in result.output
    assert "encrypt" in result.output


async def test_with_only_the_owner_in_the_clear_all_works(proxy_running, threadgate, direct, latch):
    async with proxy_running() as proxy:
        ann = proxy.user("ann")
        thread_id = await ann.chat("Compare tents")
        await ann.sees(thread_id, title="Model title")
        await ann.rename(thread_id, "Mine")
        await ann.post(f"/threads/{thread_id}/flags", {"pinned": True})
        assert await direct.threads.search(metadata={keys.MANUAL_TITLE: "Mine"}) == []

        cron = await ann.sdk.crons.create("plain", schedule="0 0 29 2 *", input=say("Later"))
        assert [found["cron_id"] for found in await ann.sdk.crons.search()] == [cron["cron_id"]]
        await ann.sdk.runs.create(thread_id, "chat", input=say(f"hold:{latch.name}"))
        await ann.post("/runs/cancel", {"status": "all"}, 204)
        await ann.sees(thread_id, title="Mine", status="idle", pinned=True)

    await threadgate("reindex")
    assert "Compare tents" in (await threadgate("export", "ann")).stdout
    await threadgate("erase", "ann", "--yes")
    assert await direct.threads.search(ids=[thread_id]) == []
    assert await direct.crons.search() == []


async def test_a_key_for_each_tenant_is_refused_by_name(alice):
    answer = await alice.http.post("/threads", json={}, headers={"X-Encryption-Context": "e30="})
    assert answer.is_client_error
    assert "x-encryption-context" in answer.text.lower()
    assert await alice.sdk.threads.count() == 0
