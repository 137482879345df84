"""Paging through real summaries, and on graphs that keep their messages in other ways."""

import asyncio
from pathlib import Path

import pytest

from tests.proxy.paging import (
    SUMMARY_MARK,
    caught_up,
    ids,
    in_state,
    message,
    numbered,
    page,
    removal,
    status_of,
    transcript,
)
from tests.support.fixtures import one_database
from tests.support.runtime import GRAPHS, make_runtime
from tests.support.users import say

pytestmark = [one_database, pytest.mark.xdist_group("summaries")]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    agents = Path(__file__).with_name("agents.py")
    graphs = {name: f"{agents}:{name}" for name in ("summarizing", "own_key", "no_ids")}
    with make_runtime(tmp_path_factory.mktemp("runtime"), GRAPHS | graphs) as server:
        yield server


def is_summary(each):
    return each["additional_kwargs"] == SUMMARY_MARK


async def turn(user, thread_id, messages, **options):
    """Every message that was in state during the run, summaries aside."""
    seen = {}
    run = {"input": {"messages": messages}, "config": {"recursion_limit": 100}, **options}
    async for part in user.sdk.runs.stream(thread_id, "summarizing", stream_mode="values", **run):
        assert part.event != "error", part.data
        seen |= {each["id"]: each for each in part.data.get("messages", [])}
    return [each for each in seen.values() if not is_summary(each)]


async def test_paging_reaches_the_first_message_also_after_a_restart_and_on_a_copy(
    proxy_running, tmp_path
):
    async with proxy_running() as proxy:
        user = proxy.user()
        thread_id = await user.new_thread()
        said = await turn(user, thread_id, [*numbered(4), message("ask", content="rounds:7")])
        summary, *kept = await in_state(user, thread_id)
        assert (len(said), is_summary(summary), len(kept) < 9) == (27, True, True)
        assert await transcript(user, thread_id, limit=4) == said
        cursor = (await page(user, thread_id, around="ask", limit=1))["next_cursor"]

    async with proxy_running(database_url=f"sqlite:///{tmp_path}/rebuilt.db") as proxy:
        user = proxy.user(user.name)
        assert await transcript(user, thread_id, cursor=cursor) == said[:4]
        copy = (await user.post(f"/threads/{thread_id}/copy"))["thread_id"]
        await user.sdk.threads.delete(thread_id)
        assert await user.get(f"/threads/{copy}/messages/m0") == said[0]
        assert await caught_up(user, copy, "m0") == [said[1:]]
        assert await transcript(user, copy, limit=4) == said


async def test_a_reader_gets_each_message_once_while_a_run_adds_and_summarizes(alice):
    thread_id = await alice.new_thread()
    said = await turn(alice, thread_id, numbered(3))
    first = await page(alice, thread_id, limit=2)
    running = asyncio.create_task(turn(alice, thread_id, [message("ask", content="rounds:10")]))
    followed, steps, is_last = said.copy(), 0, False

    while not is_last:
        is_last = running.done()
        for newer in await caught_up(alice, thread_id, followed[-1]["id"], limit=5):
            followed += newer
            steps += bool(newer)
        assert await transcript(alice, thread_id, cursor=first["next_cursor"]) == said[:2]
        await asyncio.wait([running], timeout=0.05)

    assert followed == await running == await transcript(alice, thread_id)
    assert steps > 1


async def test_what_was_deleted_or_edited_away_does_not_return_from_behind_a_summary(alice):
    thread_id = await alice.new_thread()
    await turn(alice, thread_id, numbered(5))
    before = (await alice.sdk.threads.get_state(thread_id))["checkpoint"]
    said = await turn(alice, thread_id, [removal("m1"), message("ask", content="rounds:4")])
    assert is_summary((await in_state(alice, thread_id))[0])
    assert await transcript(alice, thread_id) == said
    assert await status_of(alice, thread_id, "/m1") == 404

    edit = [message("edit", content="rounds:4")]
    said = await turn(alice, thread_id, edit, checkpoint=before)
    assert await transcript(alice, thread_id) == said
    assert await status_of(alice, thread_id, around="ask") == 410

    await turn(alice, thread_id, [removal("__remove_all__"), message("anew")])
    assert [each["content"] for each in await transcript(alice, thread_id)] == [
        "Text of anew",
        "Done.",
    ]


async def test_the_summary_is_shown_where_no_checkpoint_holds_what_it_replaced(alice):
    thread_id = await alice.new_thread()
    await turn(alice, thread_id, numbered(11), durability="exit")
    state = await in_state(alice, thread_id)
    assert is_summary(state[0])
    assert await transcript(alice, thread_id, limit=2) == state


async def test_what_a_run_that_saves_only_its_end_deleted_does_not_return(alice):
    thread_id = await alice.new_thread()
    await turn(alice, thread_id, numbered(5))
    asked = [removal("m1"), message("ask", content="rounds:4")]
    await turn(alice, thread_id, asked, durability="exit")
    state = await in_state(alice, thread_id)
    assert is_summary(state[0])
    assert await transcript(alice, thread_id) == state


async def test_any_state_key_can_hold_the_messages(start_proxy):
    user = (await start_proxy(messages_key="chat_log")).user()
    thread_id = await user.new_thread()
    values = await user.sdk.runs.wait(thread_id, "own_key", input={"chat_log": numbered(5)})
    assert await transcript(user, thread_id, limit=2) == values["chat_log"]
    assert ids((await page(user, thread_id, around="m2", limit=1))["messages"]) == ["m2"]


async def test_messages_without_ids_come_once_each_while_more_are_added(alice):
    thread_id, same = await alice.new_thread(), say("Again")["messages"] * 5
    values = await alice.sdk.runs.wait(thread_id, "no_ids", input={"messages": same})
    newest = await page(alice, thread_id, limit=2)
    await alice.sdk.runs.wait(thread_id, "no_ids", input={"messages": same})

    older = await transcript(alice, thread_id, limit=2, cursor=newest["next_cursor"])
    assert older + newest["messages"] == values["messages"]
    assert await transcript(alice, thread_id, limit=5) == values["messages"] * 2
