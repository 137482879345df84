"""The released proxy, and what its users leave in an index."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from tests.support.runtime import Latch
from tests.support.users import User, eventually, say
from tests.test_packaging import ROOT, install

RELEASED_COMMIT = "eae563134b27b8b30bf6459db7ddbd89b7c491a8"
# With one job at a time, a title model that waits keeps the next job in the queue.
SETTINGS = {"title_jobs": 1, "title_attempts": 1, "title_timeout_seconds": 170}
PAGE_SIZE = 3


def install_release(folder):
    """Returns its Python."""
    source = f"git+{ROOT.as_uri()}@{RELEASED_COMMIT}"
    return install(f"threadgate[proxy,postgres] @ {source}", folder) / "python"


def as_released(server, python):
    # `-I`, or PYTHONPATH could put today's code in its place.
    return replace(server, command=[str(python), "-I", "-m", "threadgate_proxy", "serve"])


@dataclass
class Left:
    """What one user left behind, and what their app remembers."""

    user: str
    threads: dict
    lists: dict | None = None
    cursor: str | None = None
    revision: str | None = None
    head: dict | None = None
    model: Latch | None = None
    agent: Latch | None = None


async def lists_of(user):
    previews, archived = await user.previews(), await user.previews(archived="true")
    return {
        "previews": previews,
        "archived": archived,
        "each": [await user.preview(preview["thread_id"]) for preview in previews + archived],
        "title search": await user.previews(q="tromso"),
        "search": await user.sdk.threads.search(limit=100),
        "by creation": await user.sdk.threads.search(limit=100, sort_by="created_at"),
        "by metadata": await user.sdk.threads.search(metadata={"project": "north"}),
    }


async def fill(proxy, runtime):
    """Each subject has a user of its own, so that no test disturbs another."""

    async def by_new_user(leave, *arguments):
        user = User(proxy.url)
        async with user.http:
            return await leave(user, *arguments)

    subjects = {"lists": _lists, "changes": _changes, "approval": _approval, "head": _head}
    subjects |= {"inbox": _inbox, "run": partial(_run, runtime)}
    left = await asyncio.gather(*map(by_new_user, subjects.values()))
    return {**dict(zip(subjects, left, strict=True)), "jobs": await by_new_user(_jobs, runtime)}


async def _lists(user):
    tagged = await user.new_thread(metadata={"project": "north"})
    making = {
        "default": user.chat("A question titler-down:forever"),
        "auto": _titled(user, tagged),
        "manual": _titled(user),
        "graph's own": user.chat("A question", graph="own_title"),
        "pinned": _titled(user),
        "archived": _titled(user),
        "paused": user.chat("Please approve"),
        "failed": user.chat("Please fail"),
        "empty": user.new_thread(),
    }
    threads = dict(zip(making, await asyncio.gather(*making.values()), strict=True))
    await _rename(user, threads["manual"], "Tromsø <b>旅行</b>")
    for flag in ("pinned", "archived"):
        await user.post(f"/threads/{threads[flag]}/flags", {flag: True})
    await user.sees(threads["default"], title_source="default", title_generation_status="failed")
    await user.sees(threads["graph's own"], title="Named by the graph", status="idle")
    await user.sees(threads["paused"], status="interrupted")
    await user.sees(threads["failed"], status="error")
    lists = await lists_of(user)
    assert all(lists.values()), lists
    page = await user.get("/previews", limit=PAGE_SIZE)
    return Left(user.name, threads, lists=lists, cursor=page["next_cursor"])


async def _changes(user):
    threads = {name: await user.new_thread() for name in ("renamed", "deleted", "untouched")}
    for thread_id in threads.values():
        await user.rename(thread_id, "Seen")
    revision = (await user.get("/previews"))["revision"]
    await user.rename(threads["renamed"], "Missed")
    await user.sdk.threads.delete(threads["deleted"])
    return Left(user.name, threads, revision=revision)


async def _approval(user):
    thread_id = await user.chat("Please approve")
    await user.rename(thread_id, "Renamed while paused")
    await user.sees(thread_id, status="interrupted")
    return Left(user.name, {"paused": thread_id})


async def _head(user):
    thread_id = await _titled(user)
    head = (await user.sdk.threads.get_state(thread_id))["checkpoint"]
    await _rename(user, thread_id, "Copied into state")
    return Left(user.name, {"renamed": thread_id}, head=head)


async def _inbox(user):
    thread_id = await user.new_thread()
    await user.sdk.runs.create(thread_id, "chat", input=say("About walruses"))
    await user.sees(thread_id, seconds=60, title_source="auto")
    await _copied(user, thread_id, "Model title")
    return Left(user.name, {"unwatched": thread_id})


async def _run(runtime, user):
    agent, thread_id = Latch(runtime), await user.new_thread()
    await user.sdk.runs.create(thread_id, "chat", input=say(f"hold:{agent.name}"))
    await eventually(agent.is_reached)
    return Left(user.name, {"running": thread_id}, agent=agent)


async def _jobs(user, runtime):
    model = Latch(runtime)
    running = await user.chat(f"titler-waits:{model.name} titler-says:Resumed")
    await eventually(model.is_reached)
    queued = await user.chat(f"titler-waits:{model.name} titler-says:Queued")
    await user.sees(queued, title_generation_status="pending")
    return Left(user.name, {"running": running, "queued": queued}, model=model)


async def _titled(user, thread_id=None):
    thread_id = await user.chat("A question", thread_id)
    await user.sees(thread_id, seconds=60, title_source="auto")
    await _copied(user, thread_id, "Model title")
    return thread_id


async def _rename(user, thread_id, title):
    await _copied(user, thread_id, (await user.rename(thread_id, title))["title"])


async def _copied(user, thread_id, title):
    """Waits for the release's last step in copying a title, after which the thread is still."""

    async def is_recorded():
        # Unlike the state, the history is shown as the Runtime has it.
        [state] = await user.sdk.threads.get_history(thread_id, limit=1)
        thread = await user.sdk.threads.get(thread_id)
        heads = thread["metadata"].get("threadgate_title_checkpoints", [])
        return state["values"]["title"] == title and state["checkpoint_id"] in heads[1:]

    await eventually(is_recorded)
