"""How soon a change behind the proxy's back is listed, with the default settings."""

from tests.support.fixtures import imported
from tests.support.users import eventually
from threadgate_contracts import keys


async def test_a_new_thread_and_a_new_message_are_listed_within_five_seconds(start_proxy, backend):
    proxy = await start_proxy()
    await imported(proxy)
    user = proxy.user()
    older = await backend.chat("Older", await backend.new_thread(metadata={keys.OWNER: user.name}))
    await user.sees(older, 5, title="Older", status="idle")
    newer = await user.chat("Newer")
    assert await user.ids() == [newer, older]

    async def has_moved_up():
        return await user.ids() == [older, newer]

    await backend.chat("Again", older)
    await eventually(has_moved_up, 5)
