"""The reference client in Chromium, against the real demo."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from threadgate_demo import script

pytestmark = [pytest.mark.xdist_group("demo"), pytest.mark.asyncio(loop_scope="module")]

OSLO = next(topic for topic in script.TOPICS if "Oslo" in topic.title)


def titles(page):
    return page.locator("#rows .title")


def row(page, title):
    return page.locator("#rows li").filter(has=page.get_by_text(title, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def choose(page, title, action):
    await button(page, f"Options for {title}").click()
    await button(page, action).click()


async def rename(page, title, new_title):
    await choose(page, title, "Rename")
    await page.get_by_role("textbox", name="Title").fill(new_title)
    await button(page, "Save").click()


async def start_chat(page, agent, text):
    await page.get_by_role("link", name="New chat").click()
    await page.get_by_role("radio", name=agent).check()
    await page.get_by_role("textbox", name="Message").fill(text)
    await button(page, "Send").click()


@asynccontextmanager
async def holding(page, pattern):
    """Keeps matching requests from the server until the block ends."""
    release = asyncio.Event()

    async def hold(route):
        await release.wait()
        await route.continue_()

    await page.route(pattern, hold)
    try:
        yield
    finally:
        release.set()


def calls(page, demo):
    sent = [request for request in page.sent if request.url.startswith(demo.proxy)]
    return {(request.method, urlsplit(request.url).path) for request in sent}


async def test_the_list_fetches_a_conversation_only_when_it_is_opened(open_page, demo):
    page = await open_page()
    await expect(row(page, OSLO.title)).to_contain_text("Planner")
    await expect(page.get_by_text("Needs approval")).to_have_count(1)
    await expect(page.get_by_text("scripted")).to_be_visible()
    listing = {("GET", "/previews"), ("GET", "/previews/changes"), ("GET", "/previews/events")}
    assert calls(page, demo) <= listing
    assert all(request.url.startswith((demo.page, demo.proxy)) for request in page.sent)

    await page.get_by_role("link", name=OSLO.title).click()
    await expect(page.locator("#messages p")).to_have_text([OSLO.question, OSLO.answer])
    assert calls(page, demo) - listing == {("GET", f"/threads/{urlsplit(page.url).fragment}/state")}

    await page.reload()
    await expect(page.get_by_role("heading", name=OSLO.title)).to_be_visible()
    await expect(page.locator("#messages p")).to_have_count(2)


async def test_users_see_only_their_own_chats(open_page):
    page = await open_page()
    link = await page.get_by_role("link", name=OSLO.title).get_attribute("href")

    await page.get_by_role("link", name="bob").click()
    bobs = [topic.title for topic in script.TOPICS if topic.user == "bob"]
    for title in bobs:
        await expect(row(page, title)).to_be_visible()
    await expect(titles(page)).to_have_count(len(bobs))

    await page.goto(page.url + link)
    await expect(page.get_by_role("alert")).to_have_text("No such chat.")
    await expect(titles(page).first).to_be_visible()
    assert OSLO.question not in await page.content()


async def test_a_rename_shows_at_once_then_settles_in_place(open_page, alice, demo):
    thread_id = await alice.make("Older")
    await alice.make("Newer")
    page = await open_page()

    async with holding(page, "**/title"):
        await rename(page, "Older", "<think>hm</think>Bike   repair")
        await expect(titles(page).nth(1)).to_have_text("<think>hm</think>Bike repair")
        assert (await alice.titles())[:2] == ["Newer", "Older"]

    await expect(titles(page).nth(1)).to_have_text("Bike repair")
    assert (await alice.titles())[:2] == ["Newer", "Bike repair"]
    [request] = [r for r in page.sent if r.url.endswith(f"/threads/{thread_id}/title")]
    assert request.method == "POST"
    assert request.headers["authorization"] == f"Bearer {demo.tokens['alice']}"


async def test_a_rejected_rename_rolls_back_with_the_reason(open_page, alice):
    await alice.make("Keep me")
    page = await open_page()

    async with page.expect_response("**/title") as reply:
        await rename(page, "Keep me", "<think>only this</think>")

    response = await reply.value
    assert response.status == 422
    reason = (await response.json())["detail"]
    await expect(page.get_by_role("alert")).to_have_text(f"Not renamed: {reason}")
    await expect(titles(page).first).to_have_text("Keep me")


async def test_two_tabs_stay_in_step(open_page, alice):
    await alice.make("Lower")
    await alice.make("Upper")
    one, two = await open_page(), await open_page()
    await expect(titles(two).first).to_have_text("Upper")

    await rename(one, "Lower", "Shared")
    await expect(titles(two).nth(1)).to_have_text("Shared")

    await choose(two, "Shared", "Pin")
    await expect(titles(one).first).to_have_text("Shared")
    await expect(row(one, "Shared").get_by_role("img", name="Pinned")).to_be_visible()

    await choose(one, "Shared", "Archive")
    await expect(row(two, "Shared")).to_have_count(0)
    await button(two, "Show archive").click()
    await expect(titles(two)).to_have_text(["Shared"])

    await two.get_by_role("link", name="Shared").click()
    await button(one, "Show archive").click()
    await choose(one, "Shared", "Delete")
    await button(one.get_by_role("dialog", name="Delete this chat?"), "Delete").click()
    await expect(two.get_by_text("No archived chats.")).to_be_visible()


async def test_it_catches_up_after_being_offline(open_page, alice):
    doomed, renamed = await alice.make("Doomed"), await alice.make("Before")
    page = await open_page()
    await expect(row(page, "Doomed")).to_be_visible()

    await page.context.set_offline(True)
    await expect(page.get_by_text("Offline")).to_be_visible()
    await rename(page, "Before", "Lost")
    await expect(page.get_by_role("alert")).to_contain_text("Not renamed")
    await alice.call("DELETE", f"/threads/{doomed}")
    await alice.rename(renamed, "After")
    await alice.make("Meanwhile")
    await expect(titles(page).first).to_have_text("Before")

    page.sent.clear()
    await page.context.set_offline(False)
    await expect(page.get_by_text("Offline")).to_be_hidden()
    await expect(titles(page)).to_have_text(await alice.titles())
    paths = {urlsplit(request.url).path for request in page.sent}
    assert paths <= {"/previews/changes", "/previews/events"}


async def test_a_title_holding_html_is_text(open_page, alice):
    markup = '<img src=x onerror="alert(1)"><b>bold</b> &amp;'
    await alice.make(markup)
    page = await open_page()
    await expect(titles(page).first).to_have_text(markup)

    await choose(page, markup, "Delete")
    await expect(page.get_by_role("dialog")).to_contain_text(markup)
    await page.keyboard.press("Escape")
    await titles(page).first.click()
    await expect(page.get_by_role("heading", name=markup)).to_be_visible()
    await expect(page.locator("img, b:text('bold')")).to_have_count(0)


async def test_scroll_and_search_reach_past_the_first_page(open_page, alice):
    await alice.make("Café 100%")
    for number in range(30):
        await alice.make(f"Filler {number}")
    page = await open_page()
    await expect(titles(page)).to_have_count(20)

    await page.get_by_role("searchbox").fill("cafe 100%")
    await expect(titles(page)).to_have_text(["Café 100%"])
    await page.get_by_role("searchbox").fill("zebra")
    await expect(page.get_by_text("No title matches.")).to_be_visible()
    await page.get_by_role("searchbox").clear()
    await expect(titles(page)).to_have_count(20)

    await titles(page).last.scroll_into_view_if_needed()
    await expect(titles(page)).to_have_text(await alice.titles())


async def test_a_new_chat_shows_at_once_and_becomes_the_servers_row(open_page, alice):
    page, other = await open_page(), await open_page()
    await expect(row(page, OSLO.title)).to_be_visible()

    async with holding(page, "**/runs/stream"):
        await start_chat(page, "Planner", "How do I repot a fern?")
        alice.made.append(thread_id := urlsplit(page.url).fragment)
        await button(page, "Back to chats").click()
        await expect(titles(page).first).to_have_text("New chat")
        assert "New chat" not in await alice.titles()

    for tab in (page, other):
        await expect(titles(tab).first).to_have_text("Repot fern")
        await expect(tab.locator("#rows li").first).not_to_contain_text("Running")
    await expect(row(page, "New chat")).to_have_count(0)
    assert (await alice.call("GET", f"/previews/{thread_id}"))["title_source"] == "auto"


async def test_a_message_that_cannot_be_sent_is_kept_and_then_streams(open_page, alice):
    page = await open_page()
    await page.route("**/runs/stream", lambda route: route.abort(), times=1)
    await start_chat(page, "Assistant", "<b>Hello</b>")
    await expect(page.get_by_role("alert")).to_contain_text("Not sent")
    await expect(page.get_by_role("textbox", name="Message")).to_have_value("<b>Hello</b>")
    await expect(row(page, "New chat")).to_have_count(0)

    await page.evaluate("""() => {
        window.seen = new Set();
        const note = () => seen.add(document.querySelector("#messages .ai p")?.textContent ?? "");
        new MutationObserver(note).observe(document.body, {childList: true, subtree: true});
    }""")
    await button(page, "Send").click()
    alice.made.append(urlsplit(page.url).fragment)
    await expect(page.locator("#messages p")).to_have_text(["<b>Hello</b>", script.STOCK_ANSWER])
    await expect(page.locator("#announcer")).to_have_text(script.STOCK_ANSWER)
    seen = await page.evaluate("[...seen]")
    assert len(seen) > 3
    assert all(script.STOCK_ANSWER.startswith(text) for text in seen)


async def test_a_run_from_another_device_is_marked_and_holds_the_composer(open_page, alice):
    thread_id = await alice.make("Elsewhere")
    page = await open_page()
    message = {"type": "human", "content": "Later"}
    run = {"assistant_id": "planner", "input": {"messages": [message]}, "after_seconds": 600}
    run_id = (await alice.call("POST", f"/threads/{thread_id}/runs", run))["run_id"]
    await expect(row(page, "Elsewhere")).to_contain_text("Running")

    await page.get_by_role("link", name="Elsewhere").click()
    await expect(page.get_by_role("img", name="The agent is working")).to_be_visible()
    await expect(button(page, "Send")).to_be_disabled()
    await alice.call("POST", f"/threads/{thread_id}/runs/{run_id}/cancel")
    await expect(button(page, "Send")).to_be_enabled()


async def test_a_chat_goes_on_after_its_answer_is_stopped(open_page, alice):
    def delay(route):
        return route.continue_(post_data={**route.request.post_data_json, "after_seconds": 600})

    page = await open_page()
    await page.route("**/runs/stream", delay, times=1)
    # These words give no title, so the server does not list the chat and it stays a draft.
    await start_chat(page, "Assistant", "<think>hm</think>")
    alice.made.append(urlsplit(page.url).fragment)
    async with page.expect_response("**/cancel") as reply:
        await button(page, "Stop").click()
    assert (await reply.value).ok

    await page.get_by_role("textbox", name="Message").fill(OSLO.question)
    await button(page, "Send").click()
    await expect(page.locator("#messages p").last).to_have_text(OSLO.answer)


async def test_a_paused_run_is_rejected_or_approved_from_any_tab(open_page, alice):
    page = await open_page()
    await start_chat(page, "Assistant", "Email the plumber")
    alice.made.append(thread_id := urlsplit(page.url).fragment)
    approval = page.get_by_role("region", name="Needs your approval")
    await expect(approval).to_contain_text("send_email")
    await expect(button(page, "Send")).to_be_disabled()
    await button(page, "Reject").click()
    await expect(page.locator("#messages p").last).to_have_text(script.REJECTED_ANSWER)

    await page.get_by_role("textbox", name="Message").fill("Email him after all")
    await button(page, "Send").click()
    other = await open_page(f"#{thread_id}")
    await button(other, "Approve").click()
    await expect(page.locator("#messages p").last).to_have_text(script.APPROVED_ANSWER)
    await expect(page.locator("#messages .tool p")).to_have_text(
        ["send_email did not run", "send_email ran"]
    )
    await expect(approval).to_be_hidden()


async def test_it_works_by_keyboard_and_keeps_focus(open_page, alice):
    await alice.make("Typed over")
    page = await open_page()
    await expect(titles(page).first).to_have_text("Typed over")
    for _ in ("alice", "bob", "search", "archive", "new chat", "the first row", "its options"):
        await page.keyboard.press("Tab")

    await page.keyboard.press("Enter")
    await expect(button(page, "Rename")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("textbox", name="Title")).to_be_focused()
    await page.keyboard.type("By keys\n")
    await expect(button(page, "Options for By keys")).to_be_focused()
    await expect(page.locator("#announcer")).to_have_text("Renamed")

    await alice.make("Arrives on top")
    await expect(titles(page).first).to_have_text("Arrives on top")
    await page.keyboard.press("Shift+Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="By keys")).to_be_focused()
    await page.keyboard.press("Shift+Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("link", name="By keys")).to_be_focused()
