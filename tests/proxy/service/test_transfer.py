"""A guest signs in and keeps their chats."""

import asyncio
from contextlib import suppress

import httpx
import pytest
from aiohttp import web
from langgraph_sdk.errors import NotFoundError

from tests.proxy.bodies import CRON
from tests.proxy.callers import TENANTS, backend, in_tenants, named, status
from tests.support.fixtures import imported, one_database
from tests.support.runtime import seed
from tests.support.users import eventually

PATH = "/owners/transfer"


@pytest.fixture
async def proxy(spy, start_proxy):
    """It does not poll, so what it shows is the transfer's doing."""
    proxy = await start_proxy(**TENANTS, runtime_url=spy.url, sync_seconds=600)
    await imported(proxy)
    return proxy


@pytest.fixture
def guest(proxy):
    return proxy.user()


@pytest.fixture
def member(proxy):
    return proxy.user(org="acme")


@pytest.fixture
def transfer(proxy, guest, member):
    body = {"from": {"user": guest.name}, "to": {"user": member.name, "tenant": "acme"}}
    return lambda status=200: backend(proxy).post(PATH, body, status)


async def rows(user, **params):
    """Less the Runtime's time of the last change, which a transfer moves."""
    return [{**preview, "updated_at": None} for preview in await user.previews(**params)]


async def cron_ids(user):
    return {cron["cron_id"] for cron in await user.post("/runs/crons/search", {})}


async def test_titles_order_flags_and_crons_come_along(
    guest, member, transfer, direct, start_proxy, tmp_path
):
    old = await seed(direct, guest.name, "Made by a backend")
    await guest.preview(old)
    [own] = await named(member, "Her own")
    pinned, archived, last = await named(guest, "Pinned", "Archived", "Last")
    await guest.post(f"/threads/{pinned}/flags", {"pinned": True})
    await guest.post(f"/threads/{archived}/flags", {"archived": True})
    for path in ("/runs/crons", f"/threads/{last}/runs/crons"):
        await guest.post(path, CRON)
    crons, listed = await cron_ids(guest), await rows(guest)
    in_archive = await rows(guest, archived=True)

    assert await transfer() == {"threads": 4, "crons": 2}

    rebuilt = await start_proxy(**TENANTS, database_url=f"{tmp_path}/new.db")
    for user in (member, rebuilt.user(member.name, org="acme")):
        assert [p for p in await rows(user) if p["thread_id"] != own] == listed
        assert (await user.ids())[-2:] == [own, old]
        assert await rows(user, archived=True) == in_archive
        assert await cron_ids(user) == crons
    assert (await guest.sdk.threads.count(), await cron_ids(guest)) == (0, set())
    assert await status(guest, f"/threads/{last}") == 404
    assert await transfer() == {"threads": 0, "crons": 0}


@one_database
async def test_only_the_named_tenants_threads_move_and_they_can_leave_it(proxy, member):
    here, there, outside = in_tenants(proxy, "acme", "globex", None)
    hers, *others = [await named(user, "Hi") for user in (here, there, outside)]
    cron = await here.post("/runs/crons", CRON)
    body = {"from": {"user": here.name, "tenant": "acme"}, "to": {"user": member.name}}
    assert await backend(proxy).post(PATH, body) == {"threads": 1, "crons": 1}

    alone = proxy.user(member.name)
    assert [await user.ids() for user in (here, member, alone)] == [[], [], hers]
    assert await cron_ids(alone) == {cron["cron_id"]}
    assert [await there.ids(), await outside.ids()] == others

    body = {"from": {"user": outside.name}, "to": {"user": member.name}}
    assert await backend(proxy).post(PATH, body) == {"threads": 1, "crons": 0}
    assert await there.ids() == others[0]


@one_database
async def test_a_graph_is_told_nothing_of_the_tenant_that_a_thread_has_left(proxy, guest, member):
    thread_id = await member.chat("Hello")
    body = {"from": {"user": member.name, "tenant": "acme"}, "to": {"user": guest.name}}
    await backend(proxy).post(PATH, body)

    await guest.chat("whoami", thread_id)

    assert "acme" not in await guest.last_answer(thread_id)


async def test_both_lists_hear_of_it_and_the_guests_streams_end(guest, member, transfer):
    [thread_id] = await named(guest, "Trip")
    async with (
        guest.events() as leaving,
        member.events() as arriving,
        guest.http.stream("GET", f"/threads/{thread_id}/stream") as stream,
        asyncio.timeout(20),
    ):
        await transfer()
        heard = [(event, data["thread_id"]) async for _, event, data in leaving]
        assert heard == [("conversation_deleted", thread_id)]
        preview = (await anext(arriving))[2]
        assert (preview["thread_id"], preview["title"]) == (thread_id, "Trip")
        with suppress(httpx.TransportError):
            await stream.aread()


@one_database
async def test_a_thread_that_is_answering_moves_and_stays_moved(guest, member, transfer, latch):
    thread_id = await guest.new_thread()
    answer = asyncio.create_task(guest.chat(f"hold:{latch.name}", thread_id))
    await eventually(latch.is_reached)

    await transfer()
    with pytest.raises(NotFoundError):  # the stream is cut, and the SDK tries to join it again
        await asyncio.wait_for(answer, 20)
    latch.release()
    [run] = await member.sdk.runs.list(thread_id)
    await member.sdk.runs.join(thread_id, run["run_id"])

    assert await member.ids() == [thread_id]
    assert await status(member, f"/threads/{thread_id}") == 200
    assert await status(guest, f"/threads/{thread_id}") == 404


@one_database
@pytest.mark.parametrize("cut_at", ["thread", "cron"])
async def test_a_transfer_that_is_cut_can_be_run_again(guest, member, transfer, spy, cut_at):
    ids = await named(guest, "One", "Two", "Three")
    cron_id = (await guest.post("/runs/crons", CRON))["cron_id"]
    before, broken = await rows(guest), ids[1] if cut_at == "thread" else cron_id

    async def fail(request, seen):
        is_cut = seen.method == "PATCH" and broken in seen.path
        return web.Response(status=502) if is_cut else None

    spy.intercept = fail
    with pytest.raises(AssertionError, match="detail"):
        await transfer()
    assert sorted(await guest.ids() + await member.ids()) == sorted(ids)

    spy.intercept = None
    await transfer()
    assert (await guest.ids(), await rows(member)) == ([], before)
    assert await cron_ids(member) == {cron_id}


@one_database
async def test_a_request_that_could_mean_something_else_moves_nothing(proxy, guest):
    ids, source = await named(guest, "Hers"), {"user": guest.name}
    for body in (
        {"from": source},
        {"from": source, "to": "ann"},
        {"from": source, "to": {"user": ""}},
        {"from": source, "to": {"user": "a\0b"}},
        {"from": source, "to": {"user": "ann", "tenant_id": "acme"}},
        {"from": source, "to": {"user": "ann"}, "dry_run": True},
        {"from": {}, "to": {"user": "ann"}},
        {"from": source, "to": source},
    ):
        response = await backend(proxy).http.post(PATH, json=body)
        assert response.status_code == 422, body
    assert await guest.ids() == ids
