"""Folders, and the list's filters."""

from itertools import cycle, product
from random import Random

from tests.proxy.callers import in_tenants, named, status
from tests.proxy.inbox.helpers import both_databases, flag


async def folders(user):
    return [(f["name"], f["count"]) for f in (await user.get("/previews/folders"))["folders"]]


@both_databases
async def test_every_mix_of_filters_pages_through_just_its_threads(proxy):
    random, (user, at_work) = Random(1), in_tenants(proxy, None, "acme")
    await flag(at_work, *await named(at_work, "Other"), folder="Work", unread=True)
    thread_ids = await named(user, *"abcdefghijklmn")
    for thread_id, folder in zip(thread_ids, cycle([None, "Work", "work", "旅行"]), strict=False):
        flags = {name: random.random() < 0.4 for name in ("pinned", "archived", "unread")}
        await flag(user, thread_id, **flags, folder=folder)
    every = await user.previews() + await user.previews(archived="true")
    every.sort(key=lambda p: (p["pinned"], p["last_message_at"]), reverse=True)
    shown = [preview for preview in every if not preview["archived"]]

    choices = [False, True, None], [False, True, None], ["", "Work", "旅行", "None such", None]
    for mix in product(*choices):
        given = dict(zip(("archived", "unread", "folder"), mix, strict=True))
        given = {name: value for name, value in given.items() if value is not None}
        wanted = [p for p in every if all((p[n] or None) == (v or None) for n, v in given.items())]
        assert await user.previews(**{"archived": "all", **given}, limit=3) == wanted, given

    page = await user.get("/previews", folder="Work", archived="true")
    assert page["unread_count"] == sum(preview["unread"] for preview in shown) > 0
    assert await folders(user) == [
        (name, sum(p["folder"] == name for p in shown)) for name in ("Work", "work", "旅行")
    ]
    assert await folders(at_work) == [("Work", 1)]


async def test_a_name_is_cleaned_like_a_title_and_lists_its_threads(alice):
    [thread_id] = await named(alice, "A chat")
    for given in (
        " Two\n lines\0 ",
        "100%_'\"<b>",
        "👩‍👩‍👧" * 100,
        "word " * 100,
        "null",
        "a/b&c=d",
    ):
        name = (await flag(alice, thread_id, folder=given))["folder"]

        assert name == (await alice.rename(thread_id, given))["title"]
        assert await folders(alice) == [(name, 1)]
        assert await alice.ids(folder=name) == [thread_id]
    for bad in ({"folder": " "}, {"unread": "maybe"}, {"archived": "some"}):
        assert await status(alice, params=bad) == 422


async def test_a_folder_lasts_as_long_as_it_holds_a_thread(alice):
    first, second, third = await named(alice, "a", "b", "c")
    for thread_id in (first, second, third):
        await flag(alice, thread_id, folder="Work")
    assert await alice.ids(folder="Work") == [third, second, first]

    await flag(alice, first, archived=True)
    await flag(alice, second, folder=None)
    await alice.sdk.threads.delete(third)
    assert await folders(alice) == [("Work", 0)]

    await flag(alice, first, folder="")
    assert await folders(alice) == []


async def test_a_folder_still_opens_when_titles_are_made_shorter(proxy_running):
    async with proxy_running() as proxy:
        user = proxy.user()
        await flag(user, *await named(user, "A chat"), folder="Journeys in the far north")

    async with proxy_running(title_max_length=10) as proxy:
        user = proxy.user(user.name)
        [(name, _)] = await folders(user)
        assert await user.titles(folder=name) == ["A chat"]
