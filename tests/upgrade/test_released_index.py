"""Today's proxy opens an index that the released one filled."""

import pytest

from tests.proxy.inbox.helpers import flag, found
from tests.support.users import eventually
from tests.test_packaging import ROOT
from tests.upgrade.release import PAGE_SIZE, lists_of

pytestmark = [
    pytest.mark.xdist_group("upgrade"),
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout"),
]


def without_additions(now, before):
    """A later release may add fields at any depth, but no rows."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: without_additions(now[key], before[key]) for key in now if key in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(without_additions, now, before, strict=False))
    return now


async def test_the_lists_are_the_same_and_in_the_same_order(returning):
    user, left = returning("lists")

    assert without_additions(await lists_of(user), left.lists) == left.lists


async def test_a_cursor_leads_to_the_same_page(returning):
    user, left = returning("lists")
    rest = left.lists["previews"][PAGE_SIZE:]

    assert rest
    assert without_additions(await user.previews(cursor=left.cursor), rest) == rest


async def test_old_rows_have_exactly_the_fields_of_new_ones(returning):
    user, _ = returning("lists")
    other, _ = returning("changes")
    await other.rename(thread_id := await other.new_thread(), "Made today")
    new_preview = await other.sees(thread_id)
    [new_row] = await other.sdk.threads.search(ids=[thread_id])
    await other.sdk.threads.delete(thread_id)

    async def are_alike():
        lists = await lists_of(user)
        previews = {frozenset(preview) for preview in lists["previews"] + lists["archived"]}
        rows = {frozenset(row) for row in lists["search"]}
        return previews == {frozenset(new_preview)} and rows == {frozenset(new_row)}

    # Rows may be brought up to date while lists are served.
    await eventually(are_alike)


async def test_a_revision_catches_up_on_changes_from_before_and_after(returning):
    user, left = returning("changes")
    await user.rename(new_id := await user.new_thread(), "Made today")

    changes = await user.get("/previews/changes", since=left.revision)

    titles = {preview["thread_id"]: preview["title"] for preview in changes["previews"]}
    assert titles.items() >= {left.threads["renamed"]: "Missed", new_id: "Made today"}.items()
    assert left.threads["deleted"] in changes["deleted"]
    assert left.threads["untouched"] not in changes["deleted"]


async def test_title_jobs_that_were_queued_or_running_get_done(returning):
    user, left = returning("jobs")
    assert [preview["title_source"] for preview in await user.previews()] == ["default"] * 2

    left.model.release()

    await user.sees(left.threads["running"], title="Resumed", title_source="auto")
    await user.sees(left.threads["queued"], title="Queued", title_source="auto")


async def test_a_paused_thread_goes_on_and_keeps_its_title(returning):
    user, left = returning("approval")
    thread_id = left.threads["paused"]

    await user.sdk.runs.wait(thread_id, "chat", command={"resume": "yes"})

    assert await user.last_answer(thread_id) == "The tool ran."
    await user.sees(thread_id, status="idle", title="Renamed while paused", title_source="manual")


async def test_a_head_cached_before_a_title_copy_makes_no_branch(returning):
    user, left = returning("head")
    thread_id = left.threads["renamed"]
    assert (await user.sdk.threads.get_state(thread_id))["checkpoint"] != left.head

    await user.chat("More", thread_id, checkpoint=left.head)

    history = await user.sdk.threads.get_history(thread_id, limit=100)
    parents = [state["parent_checkpoint_id"] for state in history]
    assert len(parents) == len(set(parents))
    assert await user.last_answer(thread_id) == "You said: More"
    assert history[0]["values"]["title"] == "Copied into state"


async def test_an_old_thread_is_read_and_can_be_searched_marked_and_filed(returning):
    user, left = returning("inbox")
    thread_id = left.threads["unwatched"]
    assert await user.ids(unread="false", folder="") == [thread_id]
    assert await found(user, "walrus", "thread_id") == [thread_id] * 2

    assert not (await flag(user, thread_id, folder="Work"))["unread"]
    await flag(user, thread_id, unread=True)

    assert await user.ids(unread="true", folder="Work") == [thread_id]
    assert (await user.get("/previews"))["unread_count"] == 1


async def test_a_run_that_ends_during_the_upgrade_is_unread(returning):
    user, left = returning("run")

    await user.sees(left.threads["running"], status="idle", unread=True)


def test_doctor_does_not_take_the_released_index_for_an_empty_one(upgraded):
    [finding] = [line for line in upgraded.doctor_before.splitlines() if " index " in line[:18]]

    assert finding.startswith("ok")
    assert "yet to be filled" not in finding


def test_the_release_refuses_the_upgraded_index(upgraded):
    assert "from a newer release" in upgraded.released_doctor()
