"""What must hold once the faults are over."""

import asyncio
import json
import time
from collections import Counter

import asyncpg

from tests.faults.receiver import Receiver
from threadgate_contracts import keys

CALM_SECONDS = 60
WHOLE_AGAIN_SECONDS = 30
# A notification that is taken so shortly before a crash, or after one, may come again.
NEAR_CRASH_SECONDS = 5
EVENTS = {"success": "run.finished", "error": "run.failed", "timeout": "run.failed"}
_UNFINISHED = """
    SELECT 'a title job for ' || thread_id FROM jobs
    UNION ALL SELECT 'an admission on ' || thread_id FROM admissions
    UNION ALL SELECT 'a busy row for ' || thread_id FROM threads WHERE status = 'busy'
    UNION ALL SELECT 'a notification of ' || thread_id
        FROM notifications JOIN threads USING (thread_id) WHERE owner != ''
"""


async def check_all(stack, session, users, report):
    for words in await _once_calm(lambda: _unfinished(stack)):
        report.find("stuck", words)
    for user in users:
        await asyncio.gather(
            *(_check_runtime(stack, session, user, t, report) for t in user.threads.values())
        )
        for thread in user.threads.values():
            thread.has_indexed_turn = bool(thread.answered)
        for replica in stack.replicas:
            previews, _ = await _lists(user, replica)
            user.check_list(previews)
            _check_titles(user, previews, report)
    for words in await _once_calm(lambda: _missing_news(stack, session, users)):
        report.find("lost", words)
    _check_notifications(stack, users, report)
    await _check_rebuild(stack, users, report)
    for replica in stack.replicas:
        for line in replica.log.read_text().splitlines():
            if not line.startswith("{") or '"level":"error"' in line:
                report.find("error", f"in {replica.log.name}: {line}")


async def check_lists_become_whole(stack, users, report, fault_ended_at):
    """Only lists are asked for meanwhile: reading a thread might help the proxy to find it."""

    async def lacking():
        found = []
        for user in users:
            due = {thread.id for thread in user.threads.values() if thread.must_be_listed}
            for replica in stack.replicas:
                status, page = await user.request(replica.url, "GET", "/previews?limit=200")
                previews = json.loads(page)["previews"] if status == 200 else []
                found += due - {preview["thread_id"] for preview in previews}
        return found

    seconds_left = fault_ended_at + WHOLE_AGAIN_SECONDS - time.monotonic()
    for thread_id in await _once_calm(lacking, seconds_left):
        report.find("lost", f"{thread_id} is unlisted {WHOLE_AGAIN_SECONDS} s after the fault")


async def _check_rebuild(stack, users, report):
    async with Receiver() as receiver:
        rebuilt = stack.proxy(f"sqlite:///{stack.folder}/rebuilt.db", receiver)
        await asyncio.to_thread(rebuilt.start)
        # Users who saturate the Runtime leave polls behind, which catch up within their budget.
        seconds = max(CALM_SECONDS, time.monotonic() - stack.started_at)
        try:
            for words in await _once_calm(lambda: _differences(stack, rebuilt, users), seconds):
                report.find("rebuild", words)
        finally:
            await asyncio.to_thread(rebuilt.stop)
    for delivery in receiver.tried:
        report.find("rebuild", f"a rebuild sent {delivery.body}")


async def _missing_news(stack, session, users):
    """A run that was left to itself is told of, and its thread is unread until it is read."""
    found = []
    for user in users:
        previews, _ = await _lists(user, stack.replicas[0])
        unread = {preview["thread_id"] for preview in previews if preview["unread"]}
        found += [f"{id_} is unread, untold" for id_ in unread if not stack.receiver.events(id_)]
        for thread in user.threads.values():
            if not thread.is_left or thread.exists.allowed != {True}:
                continue
            async with session.get(f"{stack.runtime.url}/threads/{thread.id}/runs") as response:
                ends = {EVENTS.get(run["status"]) for run in await response.json()} - {None}
            if (events := set(stack.receiver.events(thread.id))) != ends:
                found.append(f"{thread.id} was told of as {events}, not {ends}")
            if ends and (thread.id not in unread) not in thread.is_read.allowed:
                found.append(f"{thread.id} is {'unread' if thread.id in unread else 'read'}")
    return found


def _check_notifications(stack, users, report):
    owners, firsts = {id_: user.name for user in users for id_ in user.threads}, {}
    for each in stack.receiver.taken:
        if each.body["data"]["owner"]["user"] != owners.get(each.thread_id):
            report.find("leak", f"a notification has the wrong owner: {each.body}")
        first = firsts.setdefault((each.thread_id, each.body["timestamp"]), each)
        may_repeat = first.webhook_id == each.webhook_id and any(
            began - NEAR_CRASH_SECONDS < first.at < ended + NEAR_CRASH_SECONDS
            for began, ended in stack.crashes
        )
        if each is not first and not may_repeat:
            report.find("doubled", f"{each} repeats {first}")
    report.counts["notifications"] = len(firsts)
    report.counts["refused notifications"] = len(stack.receiver.tried) - len(stack.receiver.taken)


async def _once_calm(problems, seconds=CALM_SECONDS):
    """The index follows the Runtime by a moment, so only what stays wrong counts."""
    deadline = time.monotonic() + seconds
    while (found := await problems()) and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    return found


async def _unfinished(stack):
    connection = await asyncpg.connect(stack.database_url)
    try:
        return [words for (words,) in await connection.fetch(_UNFINISHED)]
    finally:
        await connection.close()


async def _check_runtime(stack, session, user, thread, report):
    async def read(path=""):
        async with session.get(f"{stack.runtime.url}/threads/{thread.id}{path}") as response:
            return None if response.status == 404 else await response.json()

    stored, found = await read(), None
    if stored:
        metadata = stored["metadata"]
        found = {
            "title": metadata.get(keys.MANUAL_TITLE),
            "pinned": bool(metadata.get(keys.PINNED)),
            "folder": metadata.get(keys.FOLDER),
        }
    if words := thread.mismatch(found):
        report.find("lost", f"in the Runtime, {words}")
    if not stored:
        return
    report.counts["threads"] += 1
    if metadata[keys.OWNER] != user.name:
        report.find("leak", f"{thread.id} passed to {metadata[keys.OWNER]}")
    runs = Counter(run["metadata"]["message"] for run in await read("/runs?limit=1000"))
    for text, register in thread.runs.items():
        if runs[text] not in register.allowed:
            kind = "doubled" if runs[text] else "lost"
            report.find(kind, f"{thread.id} has {runs[text]} runs for {text!r}")
    messages = {m["content"] for m in (await read("/state"))["values"].get("messages", [])}
    for text in thread.answered - messages:
        report.find("lost", f"{thread.id} lacks the message {text!r}")
    _check_history(thread, await read("/history?limit=1000"), report)


def _check_history(thread, history, report):
    """Users never write state here, so each update is a title copy. None may have a sibling."""
    children = Counter(state["parent_checkpoint_id"] for state in history)
    for state in history:
        if state["metadata"]["source"] == "update":
            report.counts["title copies"] += 1
            if children[parent := state["parent_checkpoint_id"]] > 1:
                report.find("forked", f"{thread.id} has a title copy and a branch after {parent}")


def _check_titles(user, previews, report):
    for preview in previews:
        thread = user.threads.get(preview["thread_id"])
        is_owed = thread and thread.answered and preview["title_source"] == "default"
        if is_owed or preview["title_generation_status"] in ("pending", "running"):
            report.find("stuck", f"no model title came for {preview}")


async def _lists(user, proxy):
    """Both kinds. A user has fewer threads than fill a page."""
    status, page = await user.request(proxy.url, "GET", "/previews?limit=200")
    assert status == 200, page
    status, threads = await user.request(proxy.url, "POST", "/threads/search", {"limit": 200})
    assert status == 200, threads
    return json.loads(page)["previews"], json.loads(threads)


def _without_lost(stack, rows):
    """To the proxy they were deleted behind its back, which only a sweep need notice."""
    return [row for row in rows if row["thread_id"] not in stack.lost_ids]


async def _differences(stack, rebuilt, users):
    found = []
    for user in users:
        wanted = await _lists(user, rebuilt)
        for replica in stack.replicas:
            for both in zip(await _lists(user, replica), wanted, strict=True):
                kept, fresh = (_without_lost(stack, rows) for rows in both)
                if kept != fresh:
                    pairs = zip([*kept, None], [*fresh, None], strict=False)
                    first = next(pair for pair in pairs if pair[0] != pair[1])
                    found.append(f"the index has {first[0]}, a rebuild {first[1]}")
    return found
