"""What must hold once the faults are over."""

import asyncio
import json
import time
from collections import Counter

import asyncpg

from threadgate_contracts import keys

CALM_SECONDS = 60
_UNFINISHED = """
    SELECT 'a title job for ' || thread_id FROM jobs
    UNION ALL SELECT 'a mark on ' || thread_id FROM marks
    UNION ALL SELECT 'a busy row for ' || thread_id FROM threads WHERE status = 'busy'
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
    rebuilt = stack.proxy(f"sqlite:///{stack.folder}/rebuilt.db")
    await asyncio.to_thread(rebuilt.start)
    try:
        for words in await _once_calm(lambda: _differences(stack, rebuilt, users)):
            report.find("rebuild", words)
    finally:
        await asyncio.to_thread(rebuilt.stop)
    for replica in stack.replicas:
        for line in replica.log.read_text().splitlines():
            if not line.startswith("{") or '"level":"error"' in line:
                report.find("error", f"in {replica.log.name}: {line}")


async def _once_calm(problems):
    """The index follows the Runtime by a moment, so only what stays wrong counts."""
    deadline = time.monotonic() + CALM_SECONDS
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


async def _differences(stack, rebuilt, users):
    found = []
    for user in users:
        wanted = await _lists(user, rebuilt)
        for replica in stack.replicas:
            for kept, fresh in zip(await _lists(user, replica), wanted, strict=True):
                if kept != fresh:
                    pairs = zip([*kept, None], [*fresh, None], strict=False)
                    first = next(pair for pair in pairs if pair[0] != pair[1])
                    found.append(f"the index has {first[0]}, a rebuild {first[1]}")
    return found
