"""10. A conversation costs a phone its size once, and a page of it costs a page."""

import pytest

from tests.proxy.paging import (
    ids,
    in_state,
    message,
    numbered,
    page,
    removal,
    status_of,
    summarized,
    thread_of,
    transcript,
    write,
)
from tests.support.users import say


async def test_pages_hold_each_message_once_and_a_turn_as_soon_as_it_ends(alice, backend):
    thread_id = await thread_of(alice, numbered(7))
    newest = await page(alice, thread_id, limit=3)
    await alice.chat("Hello", thread_id, graph="plain")

    newer = await page(alice, thread_id, after="m6")
    older = await transcript(alice, thread_id, limit=3, cursor=newest["next_cursor"])
    assert [each["content"] for each in newer["messages"]] == ["Hello", "You said: Hello"]
    assert older + newest["messages"] + newer["messages"] == await in_state(backend, thread_id)
    assert (await page(alice, await alice.new_thread()))["messages"] == []


async def test_a_state_write_shows_at_once(alice):
    thread_id = await thread_of(alice, numbered(3))
    await page(alice, thread_id)
    head = await write(alice, thread_id, [removal("m0")])
    newest = await page(alice, thread_id)
    assert (ids(newest["messages"]), newest["checkpoint_id"]) == (["m1", "m2"], head)


async def test_a_page_shows_what_the_thread_waits_for(alice):
    paused = await page(alice, await alice.chat("Please approve"))
    assert paused["status"] == "interrupted"
    assert [each["value"] for each in paused["interrupts"]] == ["May I?"]


async def summarized_twice(user):
    """Returns the thread and the ids that it should show."""
    messages = numbered(12)
    thread_id = await thread_of(user, messages[:6])
    await write(user, thread_id, [removal("m1")])
    await write(user, thread_id, summarized("first", messages[4:6]))
    for each in messages[6:]:
        await write(user, thread_id, [each])
    await write(user, thread_id, summarized("second", messages[10:]))
    return thread_id, [id_ for id_ in ids(messages) if id_ != "m1"]


async def test_paging_goes_back_past_summaries_on_the_current_branch(alice):
    thread_id, shown = await summarized_twice(alice)
    before = (await alice.sdk.threads.get_state(thread_id))["checkpoint"]
    await write(alice, thread_id, [message("abandoned")])
    await write(alice, thread_id, summarized("third", []))
    assert ids(await transcript(alice, thread_id, limit=4)) == [*shown, "abandoned"]

    await alice.sdk.runs.wait(thread_id, "plain", input=say("Edited"), checkpoint=before)
    *older, question, _ = await transcript(alice, thread_id, limit=4)
    assert (ids(older), question["content"]) == (shown, "Edited")
    assert await status_of(alice, thread_id, after="abandoned") == 410
    assert (await alice.get(f"/threads/{thread_id}/messages/m0"))["content"] == "Text of m0"


async def test_a_copy_pages_as_far_back(alice, offers):
    if not offers("copy"):
        pytest.skip("this Runtime cannot copy a thread")
    thread_id, shown = await summarized_twice(alice)
    copy = (await alice.post(f"/threads/{thread_id}/copy"))["thread_id"]
    await alice.sdk.threads.delete(thread_id)
    assert ids(await transcript(alice, copy, limit=4)) == shown


async def test_history_is_compressed_and_select_is_honoured(alice, backend):
    thread_id = await thread_of(alice, numbered(40))
    await write(alice, thread_id, [message("more")])
    path = f"/threads/{thread_id}/history"
    original = await backend.http.post(path, json={"limit": 10})

    through = await alice.http.post(path, json={"limit": 10}, headers={"Accept-Encoding": "gzip"})
    assert (through.headers["Content-Encoding"], through.json()) == ("gzip", original.json())
    assert len(through.content) == len(original.content)  # keys may come in another order
    assert await alice.post(path, {"limit": 10, "select": ["checkpoint"]}) == [
        {"checkpoint": state["checkpoint"]} for state in original.json()
    ]
    assert await alice.get(f"/threads/{thread_id}/state", select="values.messages") == {
        "values": {"messages": await in_state(backend, thread_id)}
    }
