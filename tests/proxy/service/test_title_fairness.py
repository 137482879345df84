"""One user's backlog of model titles does not hold up another's."""

import pytest

from tests.support.runtime import Latch, seed
from tests.support.users import eventually

pytestmark = pytest.mark.xdist_group("titling")


@pytest.fixture
def runtime(titling_runtime):
    return titling_runtime


async def test_the_first_free_place_goes_to_the_user_who_has_none(
    runtime, alice, bob, direct, latch, cleanup
):
    backlog = Latch(runtime)
    cleanup.callback(backlog.release)

    async def ask_for_title(user, question):
        thread_id = await seed(direct, user.name, question, graph="chat")
        await user.post(f"/threads/{thread_id}/title/regenerate", status=202)
        return thread_id

    await ask_for_title(alice, f"titler-waits:{latch.name}")
    await eventually(latch.is_reached)
    hers = [await ask_for_title(alice, f"titler-waits:{backlog.name}") for _ in range(3)]
    his = await ask_for_title(bob, "titler-says:Kayaks")

    latch.release()
    await bob.sees(his, 15, title="Kayaks")
    backlog.release()
    for thread_id in hers:
        await alice.sees(thread_id, title="Model title")
