"""6. Existing clients change only their URL and token."""

import asyncio
import json

import pytest

from contracts.runtimes.steps import contents, held_run, resume, wait_for_run_status
from tests.support.users import eventually, say


async def transcript(client):
    """What a client sees of an ordinary life of a thread, less ids and times."""
    sdk, seen = client.sdk, []
    [assistant] = await sdk.assistants.search(graph_id="plain")
    assistant_id = assistant["assistant_id"]
    seen += [await sdk.assistants.get(assistant_id), await sdk.assistants.get_graph(assistant_id)]
    seen += [await sdk.assistants.get_schemas(assistant_id)]

    thread_id = await client.new_thread(metadata={"topic": "tents"})
    modes = ["values", "updates", "custom"]
    stream = sdk.runs.stream(thread_id, assistant_id, input=say("ticks:3"), stream_mode=modes)
    seen += [part.data if part.event == "custom" else part.event async for part in stream]
    waited = await sdk.runs.wait(thread_id, "plain", input=say("Wait"))
    run = await sdk.runs.create(thread_id, "plain", input=say("Background"))
    joined = await sdk.runs.join(thread_id, run["run_id"])
    seen += [len(waited["messages"]), len(joined["messages"])]
    seen += [[run["status"] for run in await sdk.runs.list(thread_id)]]

    await sdk.threads.update_state(thread_id, say("By hand"), as_node="agent")
    await sdk.threads.update(thread_id, metadata={"topic": "stoves"})
    seen += [(await sdk.threads.get(thread_id))["metadata"]["topic"]]
    states = await sdk.threads.get_history(thread_id, limit=100)
    old = await client.post(
        f"/threads/{thread_id}/state/checkpoint", {"checkpoint": states[-3]["checkpoint"]}
    )
    seen += [len(states), len(old["values"]["messages"]), await contents(client, thread_id)]
    await sdk.threads.delete(thread_id)
    return [*seen, (await client.http.get(f"/threads/{thread_id}")).status_code]


async def test_the_sdk_sees_the_same_through_the_proxy_as_without_it(alice, backend):
    proxied, direct = await asyncio.gather(transcript(alice), transcript(backend))
    assert proxied == direct


async def test_a_client_that_pages_by_offset_and_reads_first_messages_shows_titles(alice):
    for number in range(5):
        await alice.rename(await alice.new_thread(metadata={"app": "a"}), f"Title {number}")
    await alice.new_thread(metadata={"app": "b"})

    query = {"metadata": {"app": "a"}, "sort_by": "updated_at", "limit": 2}
    pages = [await alice.sdk.threads.search(**query, offset=offset) for offset in (0, 2, 4)]
    labels = [[row["values"]["messages"][0]["content"] for row in page] for page in pages]
    assert labels == [["Title 4", "Title 3"], ["Title 2", "Title 1"], ["Title 0"]]


async def test_an_inbox_finds_a_paused_thread_as_the_runtime_shows_it(alice, backend):
    await alice.new_thread()
    thread_id = await alice.chat("Please approve")

    [row] = await alice.sdk.threads.search(status="interrupted")
    assert row["interrupts"] == (await backend.sdk.threads.get(thread_id)).get("interrupts", {})
    await resume(alice, thread_id, "yes")
    assert await alice.sdk.threads.search(status="interrupted") == []


async def test_a_client_that_renames_by_a_state_write_renames(alice):
    thread_id = await alice.chat("Tents")
    await alice.sdk.threads.update_state(thread_id, {"title": "Mine"})
    await alice.sees(thread_id, 0, title="Mine", title_source="manual")


async def test_a_client_rejoins_a_stream_and_then_lists_the_turn(alice, latch):
    thread_id = await alice.new_thread()
    run_id = await held_run(alice, latch, thread_id)
    await alice.sees(thread_id, 0, status="busy")

    async with alice.http.stream("GET", f"/threads/{thread_id}/runs/{run_id}/stream") as stream:
        await alice.sdk.runs.get(thread_id, run_id)  # by now the Runtime has subscribed it
        latch.release()
        assert b"You said" in await stream.aread()
    await alice.sees(thread_id, 0, status="idle")


async def test_hanging_up_cancels_the_run_and_the_thread_keeps_its_title(alice, latch):
    thread_id, text = await alice.new_thread(), f"Compare tents hold:{latch.name}"
    run = {"assistant_id": "chat", "input": say(text), "on_disconnect": "cancel"}
    async with alice.http.stream("POST", f"/threads/{thread_id}/runs/stream", json=run):
        await eventually(latch.is_reached)

    async def is_still():
        return (await alice.preview(thread_id))["status"] != "busy"

    await wait_for_run_status(alice, thread_id, "interrupted")
    await eventually(is_still)
    assert await alice.titles() == [text]


async def test_the_store_works_under_the_users_namespace(start_proxy):
    proxy = await start_proxy(store_namespace="notes/{user}")
    ann = proxy.user()
    anna = proxy.user(f"{ann.name}a")
    for user in (ann, anna):
        await user.sdk.store.put_item(["notes", user.name], "diet", {"of": user.name})

    assert (await ann.sdk.store.get_item(["notes", ann.name], "diet"))["value"] == {"of": ann.name}
    found = await ann.sdk.store.search_items(["notes"])
    assert [item["value"] for item in found["items"]] == [{"of": ann.name}]
    for user in (ann, anna):
        await user.sdk.store.delete_item(["notes", user.name], "diet")


async def test_a_runs_context_reaches_a_graph_that_has_a_schema_for_it(alice, graph):
    thread_id = await alice.chat("whoami", graph=graph, context={"tone": "dry"})
    tone = json.loads(await alice.last_answer(thread_id))["context_tone"]
    assert tone == {"chat": None, "contextual": "dry"}[graph]


@pytest.mark.parametrize("name", ["exclude_metadata", "metadata_any", "created_before"])
async def test_a_newer_filter_is_honoured_wherever_the_runtime_takes_it(alice, backend, fact, name):
    group, kinds = {"group": alice.name}, [{"kind": kind} for kind in ("chat", "draft", "note")]
    first, second, _ = [await alice.sdk.threads.create(metadata=group | kind) for kind in kinds]
    filters = {
        "exclude_metadata": kinds[1:],
        "metadata_any": [kinds[0], {"kind": "other"}],
        "created_before": second["created_at"],
    }
    query = {"metadata": group, name: filters[name]}
    unproxied = await backend.http.post("/threads/search", json=query)

    if fact(f"`{name}`", unproxied.is_success and len(unproxied.json()) == 1):
        [row] = await alice.post("/threads/search", query)
        assert row["thread_id"] == first["thread_id"]
        assert await alice.post("/threads/count", query) == 1


async def test_history_takes_select_as_the_runtime_does(alice, backend, fact):
    path, query = f"/threads/{await alice.chat('Tents', graph='plain')}/history", {"limit": 5}
    query["select"] = ["next", "values.messages"]
    unproxied = await backend.http.post(path, json=query)

    if fact("`select` on history", unproxied.is_success and "tasks" not in unproxied.json()[0]):
        assert await alice.post(path, query) == unproxied.json()
