"""What the page's tests look at and do, and the faults that they put in its network."""

import asyncio
import re
import time
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from playwright.async_api import expect


def titles(page):
    return page.locator("#rows .title")


def row(page, title):
    return page.locator("#rows li").filter(has=page.get_by_text(title, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def bubbles(page):
    return page.locator("#messages p")


def message_box(page):
    return page.get_by_role("textbox", name="Message")


def notice(page):
    return page.locator("#notice.shown").get_by_role("alert")


async def centre(element):
    await element.hover()
    box = await element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def tap(page, point, *seconds):
    """At these times from now, as the page sees them, however long each takes to deliver."""
    device, now = await page.context.new_cdp_session(page), time.time()
    for later in seconds:
        event = {"x": point[0], "y": point[1], "button": "left", "clickCount": 1}
        for kind in ("mousePressed", "mouseReleased"):
            timed = {**event, "type": kind, "timestamp": now + later}
            await device.send("Input.dispatchMouseEvent", timed)


async def double_tap(page, point):
    await tap(page, point, 0, 0.1)


async def open_chat_id(page):
    await expect(page).to_have_url(re.compile("#[0-9a-f-]{36}"))
    return urlsplit(page.url).fragment


# These go by keyboard, so that a quick test is never taken for a double tap.


async def choose(page, title, action):
    await button(page, f"Options for {title}").press("Enter")
    await button(page, action).press("Enter")


async def rename(page, title, new_title):
    await choose(page, title, "Rename")
    await page.get_by_role("textbox", name="Title").fill(new_title)
    await page.keyboard.press("Enter")


async def send(page, text):
    await expect(button(page, "Send")).to_be_enabled()
    await message_box(page).fill(text)
    await message_box(page).press("Enter")


async def start_chat(page, agent, text):
    await page.get_by_role("link", name="New chat").click()
    await page.get_by_role("radio", name=agent).check()
    await send(page, text)


async def go_back(page):
    await button(page, "Back to chats").press("Enter")
    await expect(page.locator("#list-screen")).to_be_visible()


def run_taken(page):
    """The block ends once the server has taken a run."""
    return page.expect_response(lambda response: response.url.endswith("/runs/stream"))


def calls(page, demo):
    sent = [request for request in page.sent if request.url.startswith(demo.proxy)]
    return {(request.method, urlsplit(request.url).path) for request in sent}


@asynccontextmanager
async def holding(page, pattern):
    """Keeps matching requests from the server until the block ends."""
    release = asyncio.Event()

    async def hold(route):
        await release.wait()
        await route.fallback()

    await page.route(pattern, hold)
    try:
        yield
    finally:
        release.set()


def refusing(status, code):
    body = {"detail": "Raise THREADGATE_A_SETTING.", "code": code}
    headers = {"Access-Control-Allow-Origin": "*"}
    return lambda route: route.fulfill(status=status, json=body, headers=headers)


async def losing_the_reply(route):
    await route.fetch()
    await route.abort()


def queueing(route):
    """The run is taken, but does not start."""
    return route.continue_(post_data={**route.request.post_data_json, "after_seconds": 600})
