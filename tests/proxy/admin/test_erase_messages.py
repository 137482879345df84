from tests.proxy.admin.marks import one_database
from tests.proxy.paging import numbered, page, thread_of
from tests.support.users import eventually


@one_database
async def test_a_running_proxy_forgets_the_messages_of_an_erased_user(threadgate, serving):
    proxy = await serving(sync_seconds=0.3)
    threads = {}
    for name in ("ann", "anna"):
        user = proxy.user(name)
        await page(user, threads.setdefault(name, await thread_of(user, numbered(2))))
    assert set(proxy.parts.messages._held) == set(threads.values())

    await threadgate("erase", "ann", "--yes")

    await eventually(lambda: set(proxy.parts.messages._held) == {threads["anna"]})
