"""Large bodies are checked like small ones, and a large approval stays out of lists."""

import json

import pytest

from tests.support.fixtures import one_database
from threadgate_contracts import keys

pytestmark = one_database

TEXT = {"type": "text", "text": "What is in this?"}
ODD_VALUES = [2**63 - 1, -0.5, 1e300, True, None, [], {}, '"\\\n{[,', "é😀\u2028"]
CONTENTS = {
    "many small objects": [TEXT, {"type": "rows", "rows": [{"n": n} for n in range(100_000)]}],
    "a file before the text": [{"type": "file", "base64": "QUJD" * 400_000}, TEXT],
}


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("route", ["runs", "commands"])
async def test_a_large_run_arrives_the_same_less_its_forgeries(spy, spied, route, content):
    user = spied.user()
    thread_id = await user.new_thread()
    given = {"messages": [{"type": "human", "content": CONTENTS[content]}], "odd": ODD_VALUES}
    forged = {keys.OWNER: "root", keys.MANUAL_TITLE: "Forged"}
    run = {
        "assistant_id": "chat",
        "input": {"title_source": "manual", **given, "SPELLED": "manual"},
        "metadata": forged,
        "config": {"metadata": forged, "configurable": {"user_id": "root"}},
    }
    body = {"id": 1, "method": "run.start", "params": run} if route == "commands" else run
    text = json.dumps(body).replace("SPELLED", r"title\u005fsource")
    assert len(text) > 1024 * 1024

    path = f"/threads/{thread_id}/{route}"
    assert (await user.http.post(path, content=text)).status_code == 200
    [seen] = [seen for seen in spy.seen if (seen.method, seen.path) == ("POST", path)]
    arrived = seen.body.get("params", seen.body)
    assert arrived.pop("input") == given
    assert arrived["metadata"][keys.OWNER] == user.name
    assert "root" not in str(arrived)
    assert "Forged" not in str(arrived)
    assert await user.titles() == [TEXT["text"]]
    await user.sdk.threads.delete(thread_id)


async def test_a_large_state_write_arrives_the_same_less_its_forgeries(spy, spied):
    user = spied.user()
    thread_id = await user.new_thread(graph_id="chat")
    given = {"messages": [{"type": "human", "content": CONTENTS["a file before the text"]}]}
    path = f"/threads/{thread_id}/state"

    await user.post(path, {"values": {**given, "title_source": "manual"}, "as_node": "write_title"})
    [seen] = [seen for seen in spy.seen if (seen.method, seen.path) == ("POST", path)]
    assert seen.body["values"] == given
    assert await user.titles() == [TEXT["text"]]
    await user.sdk.threads.delete(thread_id)


@pytest.mark.parametrize("route", ["search", "count"])
async def test_a_metadata_filter_is_limited_like_metadata(alice, route):
    for metadata in ({"k" * 70_000: list(range(50))}, {"k": "v" * 70_000}):
        response = await alice.http.post(f"/threads/{route}", json={"metadata": metadata})
        assert response.is_client_error
        assert "MAX_METADATA_BYTES" in response.json()["detail"]


async def test_a_large_approval_is_cut_in_a_search_and_whole_in_state(alice):
    small, large = await alice.chat("approve file:4000"), await alice.chat("approve file:200000")

    async def listed(thread_id):
        [thread] = await alice.sdk.threads.search(ids=[thread_id], status="interrupted")
        [[interrupt]] = thread["interrupts"].values()
        return interrupt

    [whole] = (await alice.sdk.threads.get_state(large))["interrupts"]
    assert whole["value"]["file"] == "x" * 200_000
    assert "truncated" not in await listed(small)
    assert (await listed(small))["value"]["file"] == "x" * 4000
    cut = await listed(large)
    assert len(json.dumps(cut)) < 10_000
    assert (cut["truncated"], cut["id"], "value" in cut) == (True, whole["id"], True)
