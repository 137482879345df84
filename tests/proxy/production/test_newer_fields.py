"""What newer SDKs send reaches the Runtime, or is answered from the index."""

from tests.support.users import say


async def test_fields_and_parameters_are_passed_on(spied, spy):
    ann = spied.user()
    thread = f"/threads/{await ann.new_thread()}"
    run = {"assistant_id": "plain", "input": say("Tents"), "strict_resume": True}

    def sent(ending):
        return next(seen for seen in reversed(spy.seen) if seen.path.endswith(ending))

    await ann.http.post(f"{thread}/runs/stream?namespace=", json=run)
    assert sent("/runs/stream").body["strict_resume"] is True
    assert sent("/runs/stream").query == {"namespace": ""}

    [made] = await ann.get(f"{thread}/runs")
    query = {"namespace": "tools:1", "checkpoint_id": "1f0"}
    await ann.http.get(f"{thread}/runs/{made['run_id']}/stream", params=query)
    assert sent("/stream").query == query
    await ann.http.post(f"{thread}/runs/{made['run_id']}/cancel?reason=taken")
    assert sent("/cancel").query == {"reason": "taken"}

    await ann.post(f"{thread}/history", {"select": ["values.title"]})
    assert "values.title" in sent("/history").body["select"]
    await ann.get(f"{thread}/state", select="next")
    assert sent("/state").query == {"select": "next"}
