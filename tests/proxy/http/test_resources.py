"""Crons, assistants, the store, and the user that a graph is told of."""

import json
import uuid

import pytest

from tests.proxy.bodies import CRON, RUN
from tests.support.users import eventually, say
from threadgate_contracts import keys


async def test_a_cron_and_the_threads_it_leaves_are_its_owners(alice, bob, direct):
    cron = {
        **CRON,
        "assistant_id": "contextual",
        "input": say("whoami"),
        "on_run_completed": "keep",
    }
    cron_id = (await alice.post("/runs/crons", cron))["cron_id"]
    assert await bob.post("/runs/crons/search", {}) == []
    assert await alice.post("/runs/crons/count", {}) == 1

    patch = {
        "schedule": "* * * * * *",
        "metadata": {keys.OWNER: bob.name},
        "context": {"tone": "dry", "user_id": bob.name},
    }
    try:
        assert (await alice.http.patch(f"/runs/crons/{cron_id}", json=patch)).status_code == 200
        [thread, *_] = await eventually(lambda: alice.sdk.threads.search(status="idle"), 40)
    finally:
        await alice.sdk.crons.delete(cron_id)
    assert json.loads(await alice.last_answer(thread["thread_id"]))["user_id"] == alice.name
    assert await bob.sdk.threads.count() == 0


@pytest.mark.parametrize(
    "forgery",
    [
        {},
        {"config": {"configurable": {"user_id": "root", "x-user-id": "root", "tone": "dry"}}},
        {"config": {"langgraph_auth_user_id": "root", "user_id": "root"}},
        {"context": {"user_id": "root", "tone": "dry"}},
        {"checkpoint": {"user_id": "root", "checkpoint_ns": ""}},
        {"headers": {"x-user-id": "root", "x-auth-scheme": "root"}},
    ],
)
@pytest.mark.parametrize(
    ("graph", "database_url"),
    [("contextual", "sqlite"), ("opaque", "postgres")],
    indirect=["database_url"],
)
async def test_the_graph_gets_the_verified_user(alice, graph, forgery):
    thread_id = await alice.chat("whoami", graph=graph, **forgery)
    configurable = json.loads(await alice.last_answer(thread_id))
    assert configurable["user_id"] == alice.name
    assert "root" not in configurable.values()
    assert configurable["context_tone"] == ("dry" if "dry" in str(forgery) else "plain")


async def test_a_thread_id_in_the_context_is_the_urls(alice):
    thread_id = await alice.chat("whoami", graph="contextual", context={"thread_id": "another"})
    assert json.loads(await alice.last_answer(thread_id))["context_thread_id"] == thread_id


async def test_others_assistants_are_hidden_and_cannot_be_run(alice, bob, direct):
    label = uuid.uuid4().hex
    made = [
        await direct.assistants.create("chat", metadata={"label": label, **owner})
        for owner in ({keys.OWNER: alice.name}, {keys.OWNER: bob.name}, {})
    ]
    hers, his, shared = (assistant["assistant_id"] for assistant in made)
    thread_id = await alice.chat("Hello", graph=hers)

    found = await alice.sdk.assistants.search(metadata={"label": label}, select=["assistant_id"])
    assert sorted(found, key=str) == sorted(({"assistant_id": i} for i in (hers, shared)), key=str)
    assert await alice.sdk.assistants.count(metadata={"label": label}) == 2
    for spelling in (his, his.upper(), str(uuid.uuid4())):
        await alice.post(f"/threads/{thread_id}/runs", {**RUN, "assistant_id": spelling}, 404)
        await alice.post("/runs/crons", {**CRON, "assistant_id": spelling}, 404)
    # `input.respond` runs the assistant that the thread's metadata names.
    planted = await alice.http.patch(
        f"/threads/{thread_id}", json={"metadata": {"assistant_id": his}}
    )
    assert planted.status_code == 404


async def test_an_opened_store_keeps_users_apart(start_proxy):
    proxy = await start_proxy(store_namespace="memories/{user}")
    ann = proxy.user()
    anna, dotted = proxy.user(f"{ann.name}a"), proxy.user(f"{ann.name}.notes")
    for user in (ann, anna):
        await user.sdk.store.put_item(["memories", user.name, "notes"], "k", {"of": user.name})

    hers = ["memories", ann.name, "notes"]
    assert (await ann.sdk.store.get_item(hers, "k"))["value"] == {"of": ann.name}
    for prefix in ([], ["memories"], hers):
        found = await ann.sdk.store.search_items(prefix)
        assert [item["namespace"] for item in found["items"]] == [hers]
    assert (await ann.sdk.store.list_namespaces())["namespaces"] == [hers]
    await anna.post("/store/items/search", {"namespace_prefix": hers}, 403)
    await anna.post("/store/namespaces", {"prefix": ["memories", "*"]}, 403)
    for user in (anna, dotted):
        stolen = await user.http.get(
            "/store/items", params={"namespace": ".".join(hers), "key": "k"}
        )
        # To `dotted`, that name is their own namespace, which is empty.
        assert stolen.status_code == 403 if user is anna else stolen.json() is None
