"""Titles are found however they are typed, and an upgrade changes none of them."""

import asyncio

import pytest

from tests.proxy.service.titles.helpers import shared_runtime
from tests.support.fixtures import imported, one_database
from tests.support.runtime import seed
from tests.support.users import SECRET, User, eventually
from tests.test_packaging import ROOT
from tests.upgrade.release import as_released, install_release
from threadgate_demo.servers import proxy_server

pytestmark = shared_runtime

FOUND_BY = {
    "کتاب فارسی": "كتاب",
    "علي": "علی",
    "بودجه ۱۴۰۴": "1404",
    "الفصل ٣٧": "۳۷",
    "बजट २०८१": "2081",
    '"Dune" notes': "“Dune”",
    "„Faust“ lesen": '"faust"',
    "«Онегин»": '"онегин"',
    "Мʼясо на грилі": "м'ясо",
    "2024–2025 budget": "2024-2025",
    "Oslo-Bergen": "oslo—bergen",
}
GREETED = "Hi there! Hope you're doing well. I was wondering if you could size a heat pump"


async def name_threads(user):
    for title in FOUND_BY:
        await user.rename(await user.new_thread(), title)


async def found(user):
    return {title: await user.titles(q=typed) for title, typed in FOUND_BY.items()}


async def shown(user):
    return {p["thread_id"]: (p["title"], p["title_source"]) for p in await user.previews()}


async def test_letters_digits_quotes_and_dashes_are_folded(alice):
    await name_threads(alice)
    assert await found(alice) == {title: [title] for title in FOUND_BY}


@one_database
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
async def test_released_titles_stay_as_they_are_and_are_found(
    runtime, direct, database_url, start_proxy, tmp_path, cleanup
):
    python = await asyncio.to_thread(install_release, tmp_path)
    given = {"runtime_url": runtime.url, "database_url": database_url, "jwt_secret": SECRET}
    with as_released(proxy_server(tmp_path, **given, title_attempts=1), python) as release:
        user = User(release.url)
        cleanup.push_async_callback(user.http.aclose)
        await name_threads(user)
        chatted = await user.chat(f"{GREETED} titler-down:ever", graph="plain")
        await user.sees(chatted, title_generation_status="failed")
        in_state = {"title": GREETED[:59] + "…", "title_source": "default"}
        titled = await seed(direct, user.name, GREETED, graph="chat", **in_state)
        untitled = await seed(direct, user.name, GREETED)
        for thread_id in (titled, untitled):
            await user.sdk.threads.get(thread_id)
            await user.sees(thread_id, title=in_state["title"])
        before = await shown(user)

    proxy = await start_proxy(sync_seconds=0.3)
    await imported(proxy)
    user = proxy.user(user.name)

    async def all_are_found():
        return await found(user) == {title: [title] for title in FOUND_BY}

    await eventually(all_are_found)
    assert await shown(user) == before
    # Each of these has the thread read again.
    for thread_id in (titled, untitled):
        await user.post(f"/threads/{thread_id}/flags", {"pinned": True})
    await user.sees(await user.chat("More", chatted, "plain"), status="idle")
    assert await shown(user) == before
