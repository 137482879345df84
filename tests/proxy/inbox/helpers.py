"""Runs that no one follows, and waiting until the proxy has dealt with them."""

import pytest

from tests.support.users import eventually, say
from threadgate_proxy.store import texts

both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgres"], indirect=True)
FINISHED, NEEDS_INPUT, FAILED = "run.finished", "run.needs_input", "run.failed"


def set_step_size(monkeypatch, size):
    layout_of = texts.layout_of
    monkeypatch.setattr(texts, "layout_of", lambda each: layout_of(each)._replace(step_size=size))


async def start(sdk, thread_id, text, **options):
    """Returns the run's id."""
    return (await sdk.runs.create(thread_id, "plain", input=say(text), **options))["run_id"]


async def unwatched(user, text="Hello", thread_id=None):
    """A turn in the background. Returns the thread's id once it is marked."""
    thread_id = thread_id or await user.new_thread()
    await start(user.sdk, thread_id, text)

    async def is_marked():
        preview = await user.preview(thread_id)
        return preview["status"] != "busy" and preview["unread"]

    await eventually(is_marked)
    return thread_id


async def flag(user, thread_id, status=200, **flags):
    return await user.post(f"/threads/{thread_id}/flags", flags, status)


async def recorded(proxy, but=0):
    """Waits until no more than so many runs are open."""

    async def are_recorded():
        return len(await proxy.parts.index.database.fetch("SELECT 1 FROM admissions")) <= but

    await eventually(are_recorded)


async def settled(proxy):
    """Waits until every run is recorded, and every notification delivered or dropped."""
    query = """
        SELECT 1 FROM admissions UNION ALL SELECT 1 FROM notifications
        UNION ALL SELECT 1 FROM threads WHERE status = 'busy'
    """

    async def is_settled():
        return not await proxy.parts.index.database.fetch(query)

    await eventually(is_settled)


async def outcome(proxy, user, receiver, thread_id):
    """Whether the thread ends up unread, and what was sent of it."""
    await settled(proxy)
    return (await user.preview(thread_id))["unread"], receiver.events(thread_id)


async def caught_up(user, direct, thread_id):
    """Waits for what was done straight at the Runtime."""

    async def is_current():
        stored, shown = await direct.threads.get(thread_id), await user.preview(thread_id)
        return stored["status"] != "busy" and shown["updated_at"][:26] >= stored["updated_at"][:26]

    await eventually(is_current)


async def matches(user, q, **params):
    """Every page, once none of the user's threads is left to be read."""

    async def complete():
        page = await user.get("/messages/search", q=q, **params)
        return not page["partial"] and page

    page = await eventually(complete)
    found = page["matches"]
    while cursor := page["next_cursor"]:
        page = await user.get("/messages/search", q=q, cursor=cursor, **params)
        found += page["matches"]
    return found


async def found(user, q, field="message_id", **params):
    return [match[field] for match in await matches(user, q, **params)]
