"""What the proxy asks of the Runtime, as a relay between the two sees it."""

import asyncio
import statistics
import time
from itertools import cycle

from bench import data
from bench.load import milliseconds, token, wire_bytes
from bench.relay import is_listing, relayed
from bench.results import Result, at_most, under
from tests.support.runtime import TITLER, seed
from tests.support.users import say
from threadgate_contracts import keys

ACTIVE = "active"
# Of a crowd, the first in line is also checked alone, so several are watched.
IN_CROWD = [ACTIVE, "second", "third"]
CROWD = [f"owner-{number}" for number in range(300)]
# As on PostgreSQL with a million threads, where only a search by owner or id has an index.
SCAN_SECONDS, INDEXED_SECONDS = 0.5, 0.01
CROWD_LISTS_EVERY_SECONDS = 10
CROWD_GATHERS_SECONDS = 30
WATCHED_SECONDS = 90
IDLE_SECONDS = 3
ASLEEP_SECONDS = 30
# Longer than two polls, so that whatever a write sets off has been seen.
QUIET_SECONDS = 4.5


async def background(stage):
    """They mostly wait, so they run side by side, each on a Runtime of its own."""
    runtimes = stage.runtime(), stage.runtime(), stage.runtime()
    small = await _with_threads(stage, runtimes[0], idle_seconds=IDLE_SECONDS)
    large = await _with_threads(stage, runtimes[1], sweep_seconds=WATCHED_SECONDS / 3)
    crowded = await _with_threads(stage, runtimes[2], IN_CROWD, CROWD)
    parts = _large(*large, "One listing owner"), _crowded(*crowded), _small(*small)
    for results in await asyncio.gather(*parts):
        for result in results:
            yield result


def _as_if_large(seen):
    is_scan = is_listing(seen) and keys.OWNER not in (seen.body.get("metadata") or {})
    return SCAN_SECONDS if is_scan else INDEXED_SECONDS


async def _outside_changes(direct, user, list_ms):
    """Seconds until a thread that is made, and one that is deleted, in the Runtime show as such."""
    deleted = (await user.ids())[-1]
    made = await seed(direct, user.name, "A question")
    await direct.threads.delete(deleted)
    started, shown = time.monotonic(), {}
    while len(shown) < 2 and (waited := time.monotonic() - started) < 2 * WATCHED_SECONDS:
        asked = time.monotonic()
        ids = await user.ids()
        list_ms.append((time.monotonic() - asked) * 1e3)
        for name, shows in (("made", made in ids), ("deleted", deleted not in ids)):
            if shows:
                shown.setdefault(name, waited)
        await asyncio.sleep(0.25)
    return shown.get("made", waited), shown.get("deleted", waited)


async def _with_threads(stage, runtime, watched=(ACTIVE,), others=(), **settings):
    direct = stage.direct(runtime)
    for owner in [*others, *[*watched, "absent"] * 20]:
        await seed(direct, owner, "A question")
    relay, proxy = await relayed(stage, runtime, **settings)
    return direct, relay, [stage.user(proxy, name) for name in watched]


def _changes_of(direct, users, list_ms):
    return asyncio.gather(*(_outside_changes(direct, user, list_ms) for user in users))


async def _large(direct, relay, users, case, earlier_waits=()):
    relay.delay, started, waits, list_ms = _as_if_large, time.monotonic(), [*earlier_waits], []
    while time.monotonic() - started < WATCHED_SECONDS:
        waits += await _changes_of(direct, users, list_ms)
    seconds = time.monotonic() - started
    spans = [end - start for start, end in relay.spans if start > started]
    scans = sum(span >= SCAN_SECONDS for span in spans)
    detail = f"{len(spans)} requests in {seconds:.0f} s; {scans} were scans"
    made, deleted = map(max, zip(*waits, strict=True))
    share, slowest = sum(spans) / seconds * 100, f"slowest of {len(waits)}"
    return [
        under(f"{case}: a large Runtime's time in background work", share, 2, "%", detail),
        under(f"{case}: until a thread made outside shows", made, 60, " s", slowest),
        under(f"{case}: until a deletion outside shows", deleted, 60, " s", slowest),
        under(f"{case}: the slowest list meanwhile", max(list_ms), 100, " ms"),
    ]


async def _crowded(direct, relay, users):
    async def keep_listing():
        for owner in cycle(CROWD):
            headers = {"Authorization": f"Bearer {token(owner)}"}
            (await users[0].http.get("/previews", headers=headers)).raise_for_status()
            await asyncio.sleep(CROWD_LISTS_EVERY_SECONDS / len(CROWD))

    relay.delay, listing = _as_if_large, asyncio.create_task(keep_listing())
    await asyncio.sleep(CROWD_GATHERS_SECONDS)
    # A round ends with a scan. So from here on, the share is of whole intervals between scans.
    waits = await _changes_of(direct, users, [])
    results = await _large(direct, relay, users, f"{len(CROWD)} listing owners", waits)
    assert listing.cancel(), listing.exception()
    return results


async def _small(direct, relay, users):
    [user] = users
    made, deleted = await _outside_changes(direct, user, [])
    await asyncio.sleep(IDLE_SECONDS + QUIET_SECONDS)
    relay.seen.clear()
    while_asleep = await seed(direct, ACTIVE, "A question")
    await asyncio.sleep(ASLEEP_SECONDS)
    count, started = len(relay.seen), time.monotonic()
    has_it = while_asleep in await user.ids()
    woken = f"**{'Has' if has_it else 'Lacks'} it** ({(time.monotonic() - started) * 1e3:.0f} ms)"
    return [
        under("On a small Runtime: until a thread made outside shows", made, 3, " s"),
        under("On a small Runtime: until a deletion outside shows", deleted, 60, " s"),
        at_most(f"Requests in {ASLEEP_SECONDS} s, once asleep", count, 0),
        Result("The first list after that, with a thread made meanwhile", woken, "has it", has_it),
    ]


async def writes(stage):
    runtime = stage.runtime(TITLER)
    direct = stage.direct(runtime)
    large = await seed(direct, ACTIVE, data.conversation(480), graph="chat")
    relay, proxy = await relayed(stage, runtime)
    user = stage.user(proxy, ACTIVE)

    async def set_off_by(work):
        """Its result, and all requests but the polls themselves, until no more come."""
        relay.seen.clear()
        result, seen = await work, None
        while seen != (seen := [each for each in relay.seen if not is_listing(each)]):
            await asyncio.sleep(QUIET_SECONDS)
        return result, seen

    async def turn(thread_id, text):
        """Not by the Python SDK, which asks for the run once more by itself."""
        run = {"assistant_id": "chat", "input": say(text)}
        (await user.http.post(f"/threads/{thread_id}/runs/stream", json=run)).raise_for_status()

    async def first_turn():
        await turn(thread_id := await user.new_thread(), "Compare tents")
        await user.sees(thread_id, title_source="auto")
        return thread_id

    await set_off_by(first_turn())  # the proxy asks about each graph only once in a while
    thread_id, seen = await set_off_by(first_turn())
    yield at_most("Requests for a first turn, with its thread and model title", len(seen), 12)
    _, seen = await set_off_by(turn(thread_id, "And stoves"))
    yield at_most("Requests for a later turn", len(seen), 3)

    state = await wire_bytes(stage.user(runtime), f"/threads/{large}/state")
    ours, theirs, read = [], [], []
    for number in range(3):
        ms, seen = await set_off_by(milliseconds(user.rename(large, f"Name {number}")))
        ours.append(ms)
        read.append(sum(each.answer_bytes for each in seen))
    for number in range(3):
        patch = {"json": {"metadata": {"n": number}}, "headers": {"Prefer": "return=minimal"}}
        theirs.append(await milliseconds(direct.http.client.patch(f"/threads/{large}", **patch)))
    detail = f"{max(read):,} bytes, for a state of {state:,}"
    yield under("Copies of a 3 MB state that a rename reads", max(read) / state, 1.1, "", detail)
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    detail = f"{ours:.0f} against {theirs:.0f} ms"
    yield under(
        "Added by that rename to the Runtime's own PATCH", ours - theirs, 100, " ms", detail
    )
