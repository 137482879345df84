"""Every owner has a namespace of their own, whatever their id holds."""

import secrets

import pytest

from tests.proxy.callers import in_tenants, status
from tests.support.fixtures import one_database

pytestmark = one_database


@pytest.fixture
def root():
    return f"root-{secrets.token_hex(4)}"


async def put(user, namespace, value):
    item = {"namespace": namespace, "key": "k", "value": {"of": value}}
    response = await user.http.put("/store/items", json=item)
    assert response.status_code == 204, response.text


async def items(user):
    found = await user.post("/store/items/search", {"namespace_prefix": []})
    return [(item["namespace"], item["value"]["of"]) for item in found["items"]]


async def test_an_address_works_as_it_is_or_escaped(start_proxy, root):
    user = (await start_proxy(store_namespace=f"{root}/{{user}}")).user("a.b@example.com")
    raw, escaped = [root, user.name, "notes"], [root, "a%2Eb@example%2Ecom", "notes"]
    await put(user, raw, "her")

    assert await items(user) == [(escaped, "her")]
    assert (await user.sdk.store.list_namespaces())["namespaces"] == [escaped]
    assert (await user.sdk.store.get_item(escaped, "k"))["value"] == {"of": "her"}
    assert (await user.get("/store/items", namespace=".".join(raw), key="k"))["key"] == "k"
    await user.sdk.store.delete_item(escaped, "k")
    assert await items(user) == []


async def test_no_two_ids_share_a_namespace(start_proxy, root):
    proxy = await start_proxy(store_namespace=f"{root}/{{user}}")
    names = ["a", "a.b", "a%2Eb", "a%252Eb", "a%2eb", "a_b", "a.b.c", "a.b%2Ec", "a%2Eb.c", "."]
    users = [proxy.user(name) for name in names]
    for user in users:
        await put(user, [root, user.name], user.name)
    assert [[of for _, of in await items(user)] for user in users] == [[name] for name in names]
    assert await status(users[0], "/store/items", params={"namespace": f"{root}.b"}) == 403


async def test_what_an_id_without_a_dot_stored_before_is_still_its(start_proxy, direct, root):
    proxy = await start_proxy(store_namespace=f"{root}/{{user}}", jwt_tenant_claim="org")
    for name in ("auth0|5f7c", "50%", "żaneta"):
        await direct.store.put_item([root, name], "k", {"of": name})
        assert await items(proxy.user(name)) == [([root, name], name)]


async def test_the_template_takes_the_tenant(start_proxy, root):
    template = f"{root}/{{tenant}}/{{user}}"
    proxy = await start_proxy(store_namespace=template, jwt_tenant_claim="org")
    labels = {"acme": "acme", "acme.com": "acme%2Ecom", None: "%00"}
    users = in_tenants(proxy, *labels)
    for user, label in zip(users, labels.values(), strict=True):
        await put(user, [root, label, user.name], label)
    for user, label in zip(users, labels.values(), strict=True):
        assert await items(user) == [([root, label, user.name], label)]
    await users[1].post("/store/items/search", {"namespace_prefix": [root, "acme"]}, 403)
    assert await items(proxy.user(users[0].name, org="%00")) == []


async def test_a_template_without_it_still_keeps_tenants_apart(start_proxy, root):
    proxy = await start_proxy(store_namespace=f"{root}/{{user}}", jwt_tenant_claim="org")
    users = in_tenants(proxy, "acme", "globex", None)
    for number, user in enumerate(users):
        await put(user, [root, user.name], number)
    assert [[of for _, of in await items(user)] for user in users] == [[0], [1], [2]]
