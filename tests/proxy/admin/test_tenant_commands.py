"""Commands name an owner by user and tenant, and respect the app's own titles."""

import json

import pytest

from tests.proxy.admin.marks import one_database
from tests.proxy.bodies import CRON
from tests.proxy.callers import bearer, in_tenants, named
from tests.support.fixtures import imported
from tests.support.runtime import seed
from threadgate_contracts import keys

pytestmark = one_database

CLAIM = {"jwt_tenant_claim": "org"}
TENANTS = ("acme", "globex", None)


@pytest.fixture
async def threads(direct, owner_key):
    """One of ann's in each tenant."""
    return [
        await seed(direct, None, "Tents", metadata={owner_key: "ann", "threadgate_tenant": tenant})
        for tenant in TENANTS
    ]


async def test_token(threadgate, serving, threads):
    claims = {"jwt_tenant_claim": "o.id", "jwt_user_claim": "o.member"}
    token = (await threadgate("token", "ann", "--tenant", "acme", **claims)).stdout.strip()
    assert await bearer(await serving(**claims), token).ids() == threads[:1]

    unset = await threadgate("token", "ann", "--tenant", "acme", code=2)
    assert "JWT_TENANT_CLAIM" in unset.stderr


async def test_export(threadgate, threads):
    for flags, thread_id in ((["--tenant", "acme"], threads[0]), ([], threads[2])):
        lines = (await threadgate("export", "ann", *flags, **CLAIM)).stdout.splitlines()
        assert [json.loads(line)["thread_id"] for line in lines] == [thread_id]


async def test_retitle(threadgate, direct, threads):
    await threadgate("retitle", "--user", "ann", "--tenant", "globex", **CLAIM)
    found = [(await direct.threads.get(thread_id))["metadata"] for thread_id in threads]
    assert [metadata.get(keys.MODEL_TITLE) for metadata in found] == [None, "Model title", None]


@pytest.mark.parametrize(("flags", "left"), [(["--tenant", "acme"], [0, 1, 1]), ([], [1, 1, 0])])
async def test_erase(threadgate, serving, owner_key, flags, left):
    settings = {**CLAIM, "store_namespace": f"{owner_key}/{{user}}"}
    users = in_tenants(await serving(**settings), *TENANTS)
    for user in users:
        await named(user, "Hers")
        await user.post("/runs/crons", CRON)
        await user.sdk.store.put_item([owner_key, user.name], "k", {"a": 1})

    await threadgate("erase", users[0].name, "--yes", *flags, **settings)

    for user, count in zip(users, left, strict=True):
        items = (await user.sdk.store.search_items([]))["items"]
        crons = await user.post("/runs/crons/count", {})
        assert (len(await user.ids()), crons, len(items)) == (count,) * 3


async def test_transfer_shows_in_a_proxy_that_is_serving(threadgate, serving, threads):
    proxy = await serving(**CLAIM)
    await imported(proxy)
    flags = ["--from-tenant", "acme", "--to-tenant", "initech"]

    result = await threadgate("transfer", "ann", "bob", *flags, **CLAIM)

    assert "1 thread" in result.stdout
    assert await proxy.user("bob", org="initech").ids() == threads[:1]
    left = [await proxy.user("ann", org=tenant).ids() for tenant in TENANTS]
    assert left == [[], threads[1:2], threads[2:]]


async def test_the_doctor_suggests_a_title_key_and_retitle_then_spares_those(
    threadgate, direct, owner_key
):
    for name in ("Taxes", "Trip to Porto", "Boiler"):
        await seed(direct, None, "Hi", metadata={owner_key: "ann", "title": name})
    await seed(direct, None, "Tents", metadata={owner_key: "ann"})

    assert "TITLE_KEY=title" in (await threadgate("doctor")).stdout
    assert "TITLE_KEY=title" not in (await threadgate("doctor", title_key="title")).stdout
    dry = await threadgate("retitle", "--dry-run", title_key="title")
    assert "Would title: 1 thread" in dry.stdout
