"""1. The list is light."""

from contracts.runtimes.steps import wait_for_state_title, written_thread
from tests.support.fixtures import imported
from tests.support.runtime import conversation
from tests.support.users import eventually

SEARCHES = [
    {},
    {"select": ["thread_id", "values", "metadata"]},
    {"select": ["config", "values"]},
    {"values": {"title": "Model title"}},
]


async def test_no_form_of_the_list_holds_a_message(alice, backend):
    thread_id = await alice.chat("Compare tents")
    await alice.chat("SECRET bytes:100000", thread_id)
    await wait_for_state_title(backend, thread_id, "Model title", "auto")
    await eventually(lambda: alice.post("/threads/search", SEARCHES[-1]))  # a row follows its state

    answers = [await alice.http.post("/threads/search", json=query) for query in SEARCHES]
    for answer in [*answers, await alice.http.get("/previews")]:
        assert "Model title" in answer.text
        assert "SECRET" not in answer.text
        assert len(answer.content) < 1500


async def test_a_list_asks_nothing_of_the_runtime(backend, owner_key, spy, start_proxy):
    for _ in range(3):
        await written_thread(backend, conversation("Compare tents"), **{owner_key: "ann"})
    proxy = await start_proxy(runtime_url=spy.url, sync_seconds=600)
    await imported(proxy)
    ann = proxy.user("ann")

    assert await ann.titles() == ["Compare tents"] * 3
    assert len(await ann.sdk.threads.search()) == await ann.sdk.threads.count() == 3
    assert [seen.path for seen in spy.seen if seen.headers.get("x-request-id")] == []
    assert "/runs/wait" not in [seen.path for seen in spy.seen]
    # What the proxy asks on a user's behalf does carry a request id.
    await ann.new_thread()
    assert "x-request-id" in spy.seen[-1].headers
