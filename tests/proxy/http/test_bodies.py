"""An input's keys are the app's own, also where they are named like parts of a run."""

import pytest

from tests.support.fixtures import one_database
from tests.support.users import say

pytestmark = one_database

TABLE = "1,2,3,4,5\n" * 2000
INPUTS = {
    "a long list under `values`": lambda: {"values": list(range(60_000))},
    "tables under `context`": lambda: {"context": [TABLE] * 400},
    "tables under names of their own": lambda: {f"file {n}": TABLE for n in range(400)},
}


@pytest.mark.parametrize("kind", INPUTS)
async def test_a_large_input_within_the_limits_arrives_whole(spy, spied, kind):
    user, given = spied.user(), say("Hello") | INPUTS[kind]()
    path = f"/threads/{await user.new_thread()}/runs/wait"

    await user.post(path, {"assistant_id": "plain", "input": given})

    assert [seen.body["input"] for seen in spy.seen if seen.path == path] == [given]


async def test_an_encoded_slash_is_not_forwarded_as_a_plain_one(spy, start_proxy):
    user = (await start_proxy(runtime_url=spy.url, custom_routes="GET /files/*")).user()

    assert (await user.http.get("/files/a%2Fb")).status_code == 400
    assert not [seen for seen in spy.seen if seen.path.startswith("/files")]
