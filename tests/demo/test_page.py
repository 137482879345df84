"""The page in Chromium, against the real demo."""

import pytest
from playwright.async_api import expect

from tests.demo.steps import (
    bubbles,
    button,
    calls,
    choose,
    go_back,
    holding,
    message_box,
    notice,
    open_chat_id,
    queueing,
    refusing,
    rename,
    row,
    run_taken,
    send,
    start_chat,
    titles,
)
from threadgate_demo import script

pytestmark = [pytest.mark.xdist_group("demo"), pytest.mark.asyncio(loop_scope="module")]

OSLO = next(topic for topic in script.TOPICS if "Oslo" in topic.title)


async def test_the_list_fetches_a_conversation_only_when_it_is_opened(open_page, demo):
    page = await open_page()
    await expect(row(page, OSLO.title)).to_contain_text("Planner")
    await expect(page.get_by_text("Needs approval")).to_have_count(1)
    await expect(page.get_by_text("scripted")).to_be_visible()
    listing = {("GET", f"/previews{path}") for path in ("", "/changes", "/events", "/folders")}
    assert calls(page, demo) <= listing
    assert all(request.url.startswith((demo.page, demo.proxy)) for request in page.sent)

    await page.get_by_role("link", name=OSLO.title).click()
    await expect(bubbles(page)).to_have_text([OSLO.question, OSLO.answer])
    assert calls(page, demo) - listing == {("GET", f"/threads/{await open_chat_id(page)}/messages")}

    await page.reload()
    await expect(page.get_by_role("heading", name=OSLO.title)).to_be_visible()
    await expect(bubbles(page)).to_have_count(2)


async def test_users_see_only_their_own_chats(open_page):
    page = await open_page()
    link = await page.get_by_role("link", name=OSLO.title).get_attribute("href")

    await page.get_by_role("link", name="bob").click()
    bobs = [topic.title for topic in script.TOPICS if topic.user == "bob"]
    for title in bobs:
        await expect(row(page, title)).to_be_visible()
    await expect(titles(page)).to_have_count(len(bobs))

    await page.goto(page.url + link)
    await expect(notice(page)).to_have_text("This chat no longer exists.")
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
    await expect(page.get_by_text("Offline. Retrying…")).to_be_visible()
    await alice.call("DELETE", f"/threads/{doomed}")
    await alice.rename(renamed, "After")
    await alice.make("Meanwhile")
    await expect(titles(page).first).to_have_text("Before")

    page.sent.clear()
    await page.context.set_offline(False)
    await expect(page.get_by_text("Offline")).to_be_hidden()
    await expect(titles(page)).to_have_text(await alice.titles())
    assert not [request for request in page.sent if request.url.endswith("/previews")]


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
        thread_id = await open_chat_id(page)
        await go_back(page)
        await expect(titles(page).first).to_have_text("New chat")
        assert "New chat" not in await alice.titles()

    for tab in (page, other):
        await expect(titles(tab).first).to_have_text("Repot fern")
        await expect(tab.locator("#rows li").first).not_to_contain_text("Running")
    await expect(row(page, "New chat")).to_have_count(0)
    assert (await alice.call("GET", f"/previews/{thread_id}"))["title_source"] == "auto"


async def test_a_message_that_cannot_be_sent_is_kept_and_then_streams(open_page, alice):
    page = await open_page()
    await page.route("**/runs/stream", refusing(429, "too_many"), times=1)
    await start_chat(page, "Assistant", "<b>Hello</b>")
    await expect(page.get_by_text("Not sent. Too many tries.")).to_be_visible()
    await expect(message_box(page)).to_have_value("<b>Hello</b>")
    await expect(row(page, "New chat")).to_have_count(0)

    await page.evaluate("""() => {
        window.seen = new Set();
        const note = () => seen.add(document.querySelector("#messages .ai p")?.textContent ?? "");
        new MutationObserver(note).observe(document.body, {childList: true, subtree: true});
    }""")
    await message_box(page).press("Enter")
    await expect(page.get_by_text("Not sent")).to_be_hidden()
    await expect(bubbles(page)).to_have_text(["<b>Hello</b>", script.STOCK_ANSWER])
    await expect(page.locator("#announcer")).to_have_text(script.STOCK_ANSWER)
    seen = await page.evaluate("[...seen]")
    assert len(seen) > 3
    assert all(script.STOCK_ANSWER.startswith(text) for text in seen)


async def test_a_run_from_another_device_is_marked_and_holds_the_composer(open_page, alice):
    thread_id = await alice.make("Elsewhere")
    page = await open_page()
    message = {"id": "later", "type": "human", "content": "Later"}
    run = {"assistant_id": "planner", "input": {"messages": [message]}, "after_seconds": 600}
    run_id = (await alice.call("POST", f"/threads/{thread_id}/runs", run))["run_id"]
    await expect(row(page, "Elsewhere")).to_contain_text("Running")

    await page.get_by_role("link", name="Elsewhere").click()
    await expect(page.get_by_role("img", name="The agent is working")).to_be_visible()
    await expect(bubbles(page)).to_have_text(["Later"])
    await expect(button(page, "Stop")).to_be_visible()
    await alice.call("POST", f"/threads/{thread_id}/runs/{run_id}/cancel")
    await expect(button(page, "Send")).to_be_visible()


async def test_a_paused_run_is_rejected_or_approved_from_any_tab(open_page, alice):
    page = await open_page()
    await start_chat(page, "Assistant", "Email the plumber")
    thread_id = await open_chat_id(page)
    approval = page.get_by_role("region", name="Needs your approval")
    await expect(approval).to_contain_text("send_email")
    await expect(button(page, "Send")).to_be_disabled()
    await button(page, "Reject").click()
    await expect(bubbles(page).last).to_have_text(script.REJECTED_ANSWER)

    await send(page, "Email him after all")
    other = await open_page(f"#{thread_id}")
    await button(other, "Approve").click()
    await expect(bubbles(page).last).to_have_text(script.APPROVED_ANSWER)
    await expect(page.locator("#messages .tool p")).to_have_text(
        ["send_email did not run", "send_email ran"]
    )
    await expect(approval).to_be_hidden()


async def test_it_works_by_keyboard_and_keeps_focus(open_page, alice):
    await alice.make("Typed over")
    page = await open_page()
    await expect(titles(page).first).to_have_text("Typed over")
    await expect(button(page, "Travel")).to_be_visible()
    filters = ("search", "archive", "all", "unread", "home", "travel")
    for _ in ("alice", "bob", *filters, "new chat", "the first row", "its options"):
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


async def test_the_long_chat_opens_with_one_page_and_scrolls_back_in_place(open_page, demo):
    turns = list(script.long_chat())
    assert len(turns) * 2 == 2000
    page = await open_page()
    await page.get_by_role("link", name=script.LONG_CHAT_TITLE).click()
    await expect(bubbles(page).last).to_have_text(turns[-1][1])
    await expect(bubbles(page).last).to_be_in_viewport()
    await expect(bubbles(page)).to_have_count(30)

    oldest = page.get_by_text(turns[-15][0], exact=True)
    async with holding(page, "**/messages?cursor=*"):
        await page.locator("#chat-scroll").evaluate("(element) => element.scrollTo(0, 0)")
        before = await oldest.bounding_box()
    await expect(bubbles(page)).to_have_count(60)
    assert (await oldest.bounding_box())["y"] == pytest.approx(before["y"], abs=2)


async def test_a_search_jumps_to_its_message(open_page):
    page = await open_page()
    await page.get_by_role("searchbox").fill("lighthouse reef")
    await expect(page.locator("#matches mark")).to_have_text(["lighthouse", "reef"])

    await page.get_by_role("link", name=script.LONG_CHAT_TITLE).click()
    await expect(page.locator("#messages .found p")).to_have_text(script.ASIDE[1])
    await expect(page.locator("#messages .found")).to_be_in_viewport()
    assert await bubbles(page).count() < 100

    await button(page, "Go to the newest message").click()
    await expect(page.get_by_text(list(script.long_chat())[-1][1])).to_be_in_viewport()
    await go_back(page)
    await expect(page.locator("#matches li")).to_have_count(1)


async def test_a_search_shows_its_word_deep_inside_a_long_message(open_page, alice):
    long = f"An unquokka. {'Some filler. ' * 2000}A quokka. {'More filler. ' * 1000}"
    await alice.make("Wordy", "Go on", long)
    page = await open_page()
    await page.get_by_role("searchbox").fill("quokka")
    await page.locator("#matches").get_by_role("link", name="Wordy").click()
    await expect(page.locator("#messages .found p")).to_contain_text("A quokka.")
    await expect(button(page, "Show all")).to_have_count(0)
    start, top = await page.evaluate("""() => {
        const [range] = CSS.highlights.get("found");
        return [range.startOffset, range.getBoundingClientRect().top];
    }""")
    assert start == long.index("A quokka") + 2
    assert 100 < top < page.viewport_size["height"] - 100


async def test_an_answer_in_the_background_turns_unread(open_page, alice):
    thread_id = await alice.make("Left alone", "Hi", "Hello")
    page = await open_page(f"#{thread_id}")
    await expect(page.locator("#places b").nth(1)).to_have_text("1")
    await page.route("**/runs/stream", queueing, times=1)
    async with run_taken(page) as stream:
        await send(page, "And now?")
    followed = (await stream.value).request
    async with page.expect_event("requestfailed", lambda request: request == followed):
        await go_back(page)

    # That run never starts, so the page has left in time. Another is answered in its place.
    runs = f"/threads/{thread_id}/runs"
    [queued] = await alice.call("GET", runs)
    await alice.call("POST", f"{runs}/{queued['run_id']}/cancel?wait=1")
    await alice.call("POST", runs, {"assistant_id": "planner", "input": queued["kwargs"]["input"]})

    await button(page, "Unread 2").click()
    [seeded] = [topic.title for topic in script.TOPICS if topic.in_background]
    await expect(titles(page)).to_have_text(["Left alone", seeded])
    await expect(row(page, "Left alone").get_by_role("img", name="Unread")).to_be_visible()

    await page.get_by_role("link", name="Left alone").click()
    await expect(bubbles(page).last).to_have_text(script.STOCK_ANSWER)
    await expect(page.locator("#places b").nth(1)).to_have_text("1")
    await button(page, "Options").click()
    await button(page, "Mark as unread").click()
    await expect(button(page, "Unread 2")).to_be_visible()


async def test_a_chat_moves_between_folders(open_page, alice):
    await alice.make("Filed")
    page = await open_page()
    await choose(page, "Filed", "Move to folder")
    await page.get_by_role("textbox", name="New folder").fill("<b>Work</b>")
    await page.keyboard.press("Enter")
    await button(page.get_by_role("group", name="Show"), "<b>Work</b>").click()
    await expect(titles(page)).to_have_text(["Filed"])

    await choose(page, "Filed", "Move to folder")
    await button(page.get_by_role("dialog"), "Travel").press("Enter")
    await expect(page.get_by_text("No chats in this folder.")).to_be_visible()
    await button(page, "Travel").click()
    await expect(titles(page)).to_have_text(["Filed", OSLO.title])
    await expect(button(page, "<b>Work</b>")).to_have_count(0)


async def test_the_list_is_drawn_from_each_users_own_stored_copy(open_page, demo):
    page = await open_page()
    await expect(row(page, OSLO.title)).to_be_visible()
    await page.route(f"{demo.proxy}/**", lambda route: route.abort())

    await page.reload()
    await expect(row(page, OSLO.title)).to_be_visible()
    await page.get_by_role("link", name="bob").click()
    await expect(page.get_by_text("Only chats on this device are shown.")).to_be_visible()
    await expect(page).to_have_url(f"{demo.page}/?user=bob")
    await expect(titles(page)).to_have_count(0)


async def test_times_roll_over_at_midnight(open_page, alice):
    await alice.make("Today")
    page = await open_page("config.json", locale="en-US")
    await page.clock.install()
    await page.goto(page.url.removesuffix("config.json"))
    time = row(page, "Today").locator("time")
    await expect(time).to_contain_text(":")

    await page.clock.fast_forward(24 * 3600 * 1000)
    assert ":" not in await time.text_content()


async def test_safe_areas_are_kept(open_page):
    page = await open_page()
    inset, size = 40, page.viewport_size
    device = await page.context.new_cdp_session(page)
    insets = dict.fromkeys(("top", "right", "bottom", "left"), inset)
    await device.send("Emulation.setSafeAreaInsetsOverride", {"insets": insets})

    async def assert_clear(element):
        await element.hover()  # it waits for a sheet to come to rest
        box = await element.bounding_box()
        assert inset <= box["x"] <= size["width"] - inset - box["width"]
        assert inset <= box["y"] <= size["height"] - inset - box["height"]

    await assert_clear(page.locator("#model"))
    await assert_clear(page.get_by_role("link", name="New chat"))
    await page.get_by_role("link", name=OSLO.title).click()
    await assert_clear(button(page, "Send"))
    await button(page, "Options").click()
    await assert_clear(button(page, "Cancel"))
