"""A Runtime without auth of its own pays nothing for the checks that one with auth needs."""

import pytest

from tests.support.fixtures import imported, one_database

pytestmark = one_database


@pytest.mark.parametrize("key", ["", "a key that nobody asks for"])
async def test_lists_cost_no_request_even_for_a_new_token(spy, start_proxy, key):
    proxy = await start_proxy(runtime_url=spy.url, runtime_api_key=key, sync_seconds=600)
    await imported(proxy)
    user = proxy.user()
    since = (await user.get("/previews"))["revision"]
    await user.rename(thread_id := await user.new_thread(), "Hers")
    spy.seen.clear()

    again = proxy.user(user.name, device="another")
    assert await again.ids() == [thread_id]
    assert len(await again.sdk.threads.search()) == await again.sdk.threads.count() == 1
    assert len((await again.get("/previews/changes", since=since))["previews"]) == 1
    await again.preview(thread_id)
    assert spy.seen == []
