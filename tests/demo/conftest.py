"""One running demo for these tests, and a phone-sized Chromium to look at it."""

import signal

import aiohttp
import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.demo.programs import assert_stops_cleanly, demo_process, find, wait_until_ready
from tests.support.users import eventually

PATIENCE_MS = 60_000
# However busy the machine, a notice then never leaves by age. It would after 7 s.
LASTING_NOTICES = """{
    const set = setTimeout;
    window.setTimeout = (work, ms, ...rest) => set(work, ms === 7000 ? 1e6 : ms, ...rest);
}"""


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """It is stopped by Ctrl-C, which must leave nothing behind."""
    folder = tmp_path_factory.mktemp("demo")
    with demo_process(folder) as process:
        yield wait_until_ready(process)
        assert_stops_cleanly(process, signal.SIGINT, folder, servers=2)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    path = find("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def open_page(browser, demo):
    """Opens the page on a device of its own. Any uncaught error in it fails the test."""
    contexts, errors = [], []

    async def open_page(address="", **device):
        viewport = {"width": 390, "height": 844}
        context = await browser.new_context(viewport=viewport, reduced_motion="reduce", **device)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        await context.add_init_script(LASTING_NOTICES)
        page = await context.new_page()
        page.sent = []
        page.on("request", lambda request: page.sent.append(request))
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(f"{demo.page}/{address}")
        return page

    yield open_page
    for context in contexts:
        await context.close()
    assert errors == []


@pytest_asyncio.fixture(loop_scope="module")
async def alice(demo):
    """Another of alice's devices. Her chats that a test makes, by any device, are deleted."""
    headers = {"Authorization": f"Bearer {demo.tokens['alice']}"}
    async with aiohttp.ClientSession(demo.proxy, headers=headers) as session:
        device = Device(session)
        seeded = await device.thread_ids()
        await eventually(device.has_final_titles, PATIENCE_MS / 1000)
        yield device
        for thread_id in await device.thread_ids() - seeded:
            await device.call("DELETE", f"/threads/{thread_id}")


class Device:
    def __init__(self, session):
        self.session = session

    async def call(self, method, path, body=None):
        async with self.session.request(method, path, json=body) as response:
            assert response.ok, await response.text()
            return await response.json(content_type=None)

    async def make(self, title, *texts):
        """A named chat, which needs no run. The texts are questions and answers in turn."""
        messages = [
            {"id": f"m{number}", "type": "ai" if number % 2 else "human", "content": text}
            for number, text in enumerate(texts)
        ]
        update = {"values": {"messages": messages}, "as_node": "write_title"}
        body = {"metadata": {"graph_id": "planner"}, "supersteps": [{"updates": [update]}]}
        thread_id = (await self.call("POST", "/threads", body if texts else {}))["thread_id"]
        await self.rename(thread_id, title)
        return thread_id

    async def rename(self, thread_id, title):
        await self.call("POST", f"/threads/{thread_id}/title", {"title": title})

    async def texts(self, thread_id):
        page = await self.call("GET", f"/threads/{thread_id}/messages")
        return [message["content"] for message in page["messages"]]

    async def thread_ids(self):
        threads = await self.call("POST", "/threads/search", {"limit": 1000})
        return {thread["thread_id"] for thread in threads}

    async def has_final_titles(self):
        previews = (await self.call("GET", "/previews"))["previews"]
        return all(p["title_generation_status"] not in ("pending", "running") for p in previews)

    async def titles(self):
        page = await self.call("GET", "/previews?limit=200")
        return [preview["title"] for preview in page["previews"]]
