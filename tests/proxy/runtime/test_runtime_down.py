"""Without the Runtime, lists are served, and writes fail with 503 and leave no trace."""

import pytest
from aiohttp import web

from tests.support.fixtures import imported
from tests.support.runtime import seed
from tests.support.users import eventually, say
from threadgate_proxy.app import runtime_watch


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/index.db"


async def try_writes(user, thread_id):
    thread = f"/threads/{thread_id}"
    for method, path, body in [
        ("POST", "/threads", {}),
        ("POST", f"{thread}/title", {"title": "Never"}),
        ("POST", f"{thread}/flags", {"pinned": True}),
        ("PATCH", thread, {"metadata": {"never": True}}),
        ("POST", f"{thread}/runs/stream", {"assistant_id": "chat", "input": say("Never")}),
        ("POST", f"{thread}/copy", None),
        ("DELETE", thread, None),
    ]:
        response = await user.http.request(method, path, json=body)
        # This detail is for a request that was not sent, so there was nothing to wait for.
        assert response.json() == {
            "detail": "The Runtime cannot be reached.",
            "code": "unavailable",
        }, path
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


@pytest.mark.parametrize("fault", ["cut", "stall"])
async def test_lists_go_on_and_writes_fail(fault, start_proxy, runtime_link, direct, monkeypatch):
    monkeypatch.setattr(runtime_watch, "FIRST_CONTACT_SECONDS", 0.5)
    options = {"runtime_url": runtime_link.url, "stall_seconds": 1, "sync_seconds": 600}
    proxy = await start_proxy(**options)
    user = proxy.user()
    thread_id = await user.chat("Before the outage")
    await user.sees(thread_id, status="idle")
    await imported(proxy)
    before = await user.previews(), await user.sdk.threads.search()
    stored = await direct.threads.get(thread_id)

    getattr(runtime_link, fault)()
    # A stall shows only once something has waited for it.
    assert (await user.http.get(f"/threads/{thread_id}/state")).status_code == 503
    await try_writes(user, thread_id)
    assert (await user.previews(), await user.sdk.threads.search()) == before
    assert await user.get("/readyz") == {"ok": True}
    latecomer = await start_proxy(**options)
    assert await latecomer.user(user.name).previews() == before[0]
    assert await latecomer.user().previews() == []

    await runtime_link.mend()

    async def is_back():
        return (await user.http.get(f"/threads/{thread_id}")).status_code == 200

    await eventually(is_back)
    assert await direct.threads.get(thread_id) == stored
    await user.rename(thread_id, "After the outage")
    assert await user.titles() == ["After the outage"]


async def test_an_empty_index_gives_503_and_not_an_empty_list(start_proxy, runtime_link, direct):
    runtime_link.cut()
    proxy = await start_proxy(runtime_url=runtime_link.url)
    user = proxy.user()
    await seed(direct, user.name, "Not yet imported")
    assert (await user.http.get("/previews")).status_code == 503
    await runtime_link.mend()
    await imported(proxy)
    assert await user.titles() == ["Not yet imported"]


async def test_a_slow_answer_is_not_taken_for_a_stall(start_proxy, spy):
    async def answer_after_two_probes(request, seen):
        if seen.path == "/info":
            await eventually(lambda: [s.path for s in spy.seen].count("/ok") >= 2)

    user = (await start_proxy(runtime_url=spy.url, sync_seconds=600)).user()
    spy.intercept = answer_after_two_probes
    assert "version" in await user.get("/info")


@pytest.mark.parametrize("status", [500, 502])
async def test_a_run_that_may_have_been_taken_is_never_resent(status, spied, spy):
    async def take_it_and_fail(request, seen):
        if seen.method == "POST" and seen.path.endswith("/runs"):
            async with spy.send_on(request, seen):
                return web.Response(status=status)
        return None

    user = spied.user()
    thread_id = await user.new_thread()
    spy.intercept = take_it_and_fail
    run = {"assistant_id": "chat", "input": say("Once")}
    await user.post(f"/threads/{thread_id}/runs", run, status=409)  # SDKs resend after any 5xx
    await user.sees(thread_id, title="Once", status="idle")
