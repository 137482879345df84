"""What a real process tells its operator."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.runtime import Latch
from tests.support.users import eventually, say
from threadgate_demo.servers import HOST, free_port

TRACE = {"traceparent": f"00-{'a1' * 16}-{'b2' * 8}-01", "tracestate": "vendor=1"}


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


async def test_logs_are_json_with_an_id_that_goes_upstream(start_process, spy):
    process = await start_process(runtime_url=spy.url)
    user = process.user()
    thread_id = await user.chat("Whispered question")
    thread = f"/threads/{thread_id}"

    given = await user.http.get(thread, headers={"X-Request-Id": "given", **TRACE})
    made = await user.http.post(f"{thread}/title", json={"title": "Whispered"}, headers=TRACE)
    odd = await user.http.get("/previews?q=Whispered", headers={"X-Request-Id": 'a "b" c'})
    ids = [response.headers["X-Request-Id"] for response in (given, made, odd)]
    assert ids[0] == "given" and len({*ids, 'a "b" c'}) == 4
    # The first is forwarded; for the second the proxy makes calls of its own.
    for request_id, method in zip(ids, ["GET", "PATCH"], strict=False):
        sent = [seen for seen in spy.seen if seen.headers.get("x-request-id") == request_id]
        assert sent[0].method == method
        assert all(TRACE.items() <= seen.headers.items() for seen in sent)

    process.stop()
    text = process.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert all({"time", "level", "event"} <= line.keys() for line in lines)
    [line] = [line for line in lines if line.get("request_id") == ids[1]]
    wanted = {"route": "/threads/{thread_id}/title", "status": 200, "user": user.name}
    assert wanted.items() <= line.items()
    assert "Whispered" not in text and user.token not in text


async def test_metrics_follow_what_happens(start_process, runtime, runtime_link, latch):
    port = free_port()
    process = await start_process(
        runtime_url=runtime_link.url, metrics_port=port, title_jobs=1, sync_seconds=0.2
    )
    user = process.user()

    async def metric(name, **labels):
        text = (await user.http.get(f"http://{HOST}:{port}/metrics")).text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        [value] = [s.value for s in samples if (s.name, s.labels) == (f"threadgate_{name}", labels)]
        return value

    async def until(name, holds, **labels):
        async def check():
            return holds(await metric(name, **labels))

        await eventually(check)

    for _ in range(3):
        await user.previews()
    assert await metric("request_seconds_count", method="GET", route="/previews") == 3
    assert await metric("page_cache_total", result="miss") == 1
    assert await metric("page_cache_total", result="hit") == 2
    assert (await user.http.get("/metrics")).status_code == 403
    assert await metric("refusals_total", status="403") == 1

    agent = Latch(runtime)
    path = f"/threads/{await user.new_thread()}/runs/stream"
    run = {"assistant_id": "chat", "input": say(f"hold:{agent.name} titler-waits:{latch.name}")}
    async with user.events(), user.http.stream("POST", path, json=run) as response:
        await until("open_streams", lambda count: count == 2)
        agent.release()
        await response.aread()
    await until("open_streams", lambda count: count == 0)

    await eventually(latch.is_reached)
    await user.chat("Waits its turn")
    await until("title_jobs", lambda count: count == 1, state="pending")
    assert await metric("title_jobs", state="running") == 1
    latch.release()
    await until("title_jobs", lambda count: count == 0, state="pending")
    await until("title_jobs", lambda count: count == 0, state="running")
    assert await metric("title_results_total", state="succeeded") == 2

    runtime_link.cut()
    await until("sync_lag_seconds", lambda seconds: seconds > 1.5)
    await runtime_link.mend()
    await until("sync_lag_seconds", lambda seconds: seconds < 1.5)
