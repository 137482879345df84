"""A thread is listed as `interrupted` exactly when it waits for its user."""

import pytest

from tests.support.users import say


@pytest.mark.not_on("aegra", reason="it has no rollback, and takes no run without input")
@pytest.mark.parametrize("action", ["interrupt", "rollback"])
@pytest.mark.parametrize("status", ["idle", "interrupted"])
async def test_a_queued_run_that_is_stopped_leaves_the_status_as_it_was(alice, action, status):
    thread_id = await alice.new_thread()
    if status == "interrupted":
        await alice.chat("Compare tents", thread_id, interrupt_before=["agent"])
    given = say("Compare tents") if status == "idle" else None
    run = await alice.sdk.runs.create(thread_id, "chat", input=given, after_seconds=600)

    await alice.sdk.runs.cancel(thread_id, run["run_id"], action=action)

    await alice.sees(thread_id, status=status)
