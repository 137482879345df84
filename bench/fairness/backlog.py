"""How long one user's model title waits behind another's."""

import time
from contextlib import suppress

from bench.fairness.trial import HEAVY
from bench.results import Result, under
from tests.support.runtime import seed

# The dev Runtime takes up to a second to pick up a run: one for a job under way, and one for ours.
TARGET_SECONDS = 5
GIVE_UP_SECONDS = 20


async def backlog(trial):
    count = trial.sized(300)
    ids = [await seed(trial.behind, HEAVY, "A question", graph="chat") for _ in range(count)]
    # Chats would fill the queue within the default limits too, only more slowly.
    await trial.start(wait_for_threads=count, regenerates_per_minute=count)
    for thread_id in ids:
        await trial.heavy.post(f"/threads/{thread_id}/title/regenerate", status=202)
    thread_id = await trial.other.chat("A question")
    started, waiting = time.monotonic(), await _waiting(trial.heavy)
    assert waiting, "the backlog was gone before the other user's turn ended"
    work = f"Another user's model title, behind one user's backlog of {count}"
    with suppress(AssertionError):
        await trial.other.sees(thread_id, seconds=GIVE_UP_SECONDS, title_source="auto")
    if (seconds := time.monotonic() - started) >= GIVE_UP_SECONDS:
        return Result(work, f"**over {GIVE_UP_SECONDS} s**", f"under {TARGET_SECONDS} s", False)
    detail = f"{waiting} were waiting before, {await _waiting(trial.heavy)} after"
    return under(work, seconds, TARGET_SECONDS, " s", detail)


async def _waiting(user):
    return sum(row["title_generation_status"] == "pending" for row in await user.previews())
