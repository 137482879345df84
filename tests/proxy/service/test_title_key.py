"""Renames that an app keeps in a metadata key of its own."""

import pytest

from tests.proxy.callers import named
from tests.support.fixtures import one_database
from tests.support.runtime import seed

pytestmark = one_database


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(title_key="name", sync_seconds=0.3)


async def shown(user, thread_id):
    preview = await user.preview(thread_id)
    return preview["title"], preview["title_source"]


async def test_the_keys_value_is_a_manual_title_whoever_writes_it(alice, direct):
    old = await seed(direct, alice.name, "Hello", metadata={"name": "Tax return"})
    await alice.sees(old, title="Tax return", title_source="manual")
    await direct.threads.update(old, metadata={"name": "Taxes"})
    await alice.sees(old, title="Taxes", title_source="manual")

    new = await alice.new_thread(metadata={"name": "Trip"})
    assert await shown(alice, new) == ("Trip", "manual")
    assert await alice.ids(q="trip") == [new]


@pytest.mark.parametrize("value", ["", "  ", 7, {"en": "Trip"}])
async def test_a_value_that_is_no_text_is_no_title(alice, direct, value):
    thread_id = await seed(direct, alice.name, "Boiler noise", metadata={"name": value})
    await alice.sees(thread_id, title="Boiler noise", title_source="default")


async def test_a_patch_is_a_rename_and_null_takes_it_back(alice, direct):
    thread_id = await seed(direct, alice.name, "Boiler noise", graph="chat")
    await alice.sees(thread_id, title="Boiler noise")
    [newer] = await named(alice, "Newer")

    patched = await alice.sdk.threads.update(thread_id, metadata={"name": "Heating", "tag": 1})
    assert {"name": "Heating", "tag": 1}.items() <= patched["metadata"].items()
    assert await shown(alice, thread_id) == ("Heating", "manual")
    assert (await direct.threads.get_state(thread_id))["values"]["title"] == "Heating"
    assert await alice.ids() == [newer, thread_id]

    await alice.sdk.threads.update(thread_id, metadata={"name": None})
    assert await shown(alice, thread_id) == ("Boiler noise", "default")


async def test_a_rename_writes_the_key_and_the_latest_of_either_wins(alice, direct):
    thread_id = await seed(direct, alice.name, "Hello", metadata={"name": "First"})
    await alice.rename(thread_id, "Second")
    assert (await direct.threads.get(thread_id))["metadata"]["name"] == "Second"
    assert (await alice.sdk.threads.search())[0]["metadata"]["name"] == "Second"

    await direct.threads.update(thread_id, metadata={"name": "Third"})
    await alice.sees(thread_id, title="Third", title_source="manual")


async def test_turning_it_on_keeps_renames_made_through_the_proxy(proxy_running, direct):
    async with proxy_running() as before:
        user = before.user()
        ids = [await seed(direct, user.name, "Hello", metadata={"name": "Old"}) for _ in range(2)]
        await user.rename(ids[0], "Renamed since")
        await user.sees(ids[1], title="Hello")
    async with proxy_running(title_key="name") as after:
        assert sorted(await after.user(user.name).titles()) == ["Old", "Renamed since"]


async def test_a_rename_made_while_it_was_off_again_is_kept(proxy_running):
    async with proxy_running(title_key="name") as proxy:
        user = proxy.user()
        [thread_id] = await named(user, "First")
    async with proxy_running() as proxy:
        await proxy.user(user.name).rename(thread_id, "Second")
    async with proxy_running(title_key="name") as proxy:
        assert await proxy.user(user.name).titles() == ["Second"]
