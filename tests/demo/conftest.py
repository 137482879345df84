"""One running demo for the whole session, and a phone-sized Chromium to look at it."""

import aiohttp
import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.demo.programs import demo_process, find, wait_until_ready

PATIENCE_MS = 20_000


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    with demo_process(tmp_path_factory.mktemp("demo")) as process:
        yield wait_until_ready(process)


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

    async def open_page(address=""):
        context = await browser.new_context(viewport={"width": 390, "height": 844})
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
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
    """Another of alice's devices. The chats that it makes are deleted after the test."""
    headers = {"Authorization": f"Bearer {demo.tokens['alice']}"}
    async with aiohttp.ClientSession(demo.proxy, headers=headers) as session:
        device = Device(session)
        yield device
        for thread_id in device.made:
            (await session.delete(f"/threads/{thread_id}")).release()


class Device:
    def __init__(self, session):
        self.session = session
        self.made = []

    async def call(self, method, path, body=None):
        async with self.session.request(method, path, json=body) as response:
            assert response.ok, await response.text()
            return await response.json(content_type=None)

    async def make(self, title):
        """A named chat with no messages, which needs no run."""
        thread_id = (await self.call("POST", "/threads", {}))["thread_id"]
        self.made.append(thread_id)
        await self.rename(thread_id, title)
        return thread_id

    async def rename(self, thread_id, title):
        await self.call("POST", f"/threads/{thread_id}/title", {"title": title})

    async def titles(self):
        page = await self.call("GET", "/previews?limit=200")
        return [preview["title"] for preview in page["previews"]]
