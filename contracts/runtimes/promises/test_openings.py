"""A thread is listed at once, and titled from the first thing said that has a topic."""

import pytest

from contracts.runtimes.steps import wait_for_state_title
from tests.proxy.paging import page


async def test_both_titles_wait_for_a_topic(alice, backend, latch):
    thread_id, question = await alice.chat("hi"), f"Tents titler-waits:{latch.name}"
    await alice.sees(thread_id, title="hi", title_generation_status="idle")
    await alice.chat(f"{question} titler-says:Pegs", thread_id)
    await alice.sees(thread_id, title=f"{question} titler-says:Pegs")
    latch.release()
    await wait_for_state_title(backend, thread_id, "Pegs", "auto")


@pytest.mark.not_on("staging", reason="needs a graph that is not deployed there")
async def test_a_graph_with_no_messages_is_titled_from_its_text(alice, backend, latch, owner_key):
    question = {"question": f"Tower height titler-waits:{latch.name}"}
    ours = await alice.new_thread()
    outside = await backend.new_thread(metadata={owner_key: alice.name})
    for client, thread_id in ((alice, ours), (backend, outside)):
        await client.sdk.runs.wait(thread_id, "exchange", input=question)
    await alice.sees(ours, title=question["question"], unread=False)
    await alice.sees(outside, title=question["question"], unread=True)

    latch.release()
    await alice.sees(ours, title="Model title", unread=False)
    await alice.sees(outside, title="Model title")
    assert (await page(alice, ours))["messages"] == []
