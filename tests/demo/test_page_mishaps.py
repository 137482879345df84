"""The page loses no word and says nothing untrue, whatever a finger or the network does."""

import pytest
from playwright.async_api import expect

from tests.demo.steps import (
    bubbles,
    button,
    centre,
    choose,
    double_tap,
    go_back,
    holding,
    losing_the_reply,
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
    tap,
    titles,
)
from threadgate_demo import script

pytestmark = [pytest.mark.xdist_group("demo"), pytest.mark.asyncio(loop_scope="module")]


async def test_a_double_tap_only_sends_and_an_early_stop_keeps_the_message(open_page, alice):
    page = await open_page("#new")
    await page.route("**/runs/stream", queueing, times=1)
    await expect(button(page, "Send")).to_be_enabled()
    await message_box(page).fill("Keep these words")
    spot = await centre(button(page, "Send"))
    async with run_taken(page):
        await double_tap(page, spot)
    thread_id = await open_chat_id(page)
    await expect(page.get_by_role("img", name="The agent is working")).to_be_visible()
    await expect(button(page, "Stop")).to_be_visible()
    assert not [request for request in page.sent if request.url.endswith("/cancel")]

    await tap(page, spot, 1)
    await expect(page.get_by_text("Not answered")).to_be_visible()
    await expect(bubbles(page)).to_have_text(["Keep these words"])
    assert await alice.texts(thread_id) == ["Keep these words"]


async def test_a_run_is_rejoined_and_its_stopped_words_stay(open_page, alice):
    page = await open_page("#new")
    await button(page, script.STORY_QUESTION).click()
    answer = page.locator("#messages .ai p")
    await expect(answer).to_contain_text("This takes")

    await page.reload()
    await expect(answer).to_contain_text("This takes a while")
    await button(page, "Stop").click()
    await expect(page.get_by_text("Stopped", exact=True)).to_be_visible()
    words = await answer.text_content()
    assert script.STORY.startswith(words) and words != script.STORY

    await page.reload()
    await expect(answer).to_have_text(words)
    await expect(page.get_by_text("Stopped", exact=True)).to_be_visible()


async def test_a_reload_after_sending_from_a_search_hit_shows_the_end(open_page, alice):
    thread_id = await alice.make("Far back", *map(str, range(200)))
    page = await open_page(f"#{thread_id}/at=m3")
    await expect(page.locator("#messages .found")).to_be_in_viewport()
    async with run_taken(page):
        await send(page, "And now?")

    await page.reload()
    await expect(page.get_by_text("And now?")).to_be_in_viewport()


async def test_word_of_a_refusal_leaves_once_the_message_is_sent(open_page, alice):
    await alice.make("Second try", "Hi", "Hello")
    page = await open_page()
    await page.get_by_role("link", name="Second try").press("Enter")
    await expect(bubbles(page)).to_have_count(2)
    await page.route("**/runs/stream", refusing(429, "too_many"), times=1)
    async with holding(page, "**/runs/stream"):
        await send(page, "Again")
        await go_back(page)
    await expect(notice(page)).to_contain_text("Not sent.")

    await page.get_by_role("link", name="Second try").press("Enter")
    await expect(bubbles(page)).to_have_count(2)
    await message_box(page).press("Enter")
    await expect(notice(page)).to_have_count(0)


async def test_a_send_whose_reply_is_lost_is_one_message(open_page, alice):
    thread_id = await alice.make("Lossy", "Hi", "Hello")
    page = await open_page(f"#{thread_id}")
    await page.route("**/runs/stream", losing_the_reply, times=1)
    await send(page, "Once")

    await expect(bubbles(page)).to_have_text(["Hi", "Hello", "Once", script.STOCK_ANSWER])
    await expect(message_box(page)).to_be_empty()
    await expect(page.get_by_text("Not sent")).to_be_hidden()
    assert len(await alice.call("GET", f"/threads/{thread_id}/runs")) == 1


async def test_a_new_chat_sent_offline_goes_out_after_leaving_and_reloading(open_page, alice):
    page = await open_page()
    await page.route("**/threads/**", lambda route: route.abort())
    await start_chat(page, "Planner", "How do I repot a fern?")
    await expect(page.get_by_text("Waiting for a connection…")).to_be_visible()
    await go_back(page)
    await page.reload()
    await expect(titles(page).first).to_have_text("New chat")

    await page.unroute("**/threads/**")
    await expect(titles(page).first).to_have_text("Repot fern")


async def test_a_new_chat_that_changes_as_it_is_left_stays_left(open_page):
    page = await open_page()
    await page.get_by_role("link", name="New chat").click()
    # This event comes once the address has changed, and before the page is told so.
    await message_box(page).evaluate("""(box) => addEventListener("popstate", () => {
        box.value = "A late key";
        box.dispatchEvent(new Event("input"));
    })""")

    await go_back(page)


async def test_a_decision_outlives_a_reload_and_is_told_if_it_came_too_late(open_page, alice):
    page = await open_page()
    await start_chat(page, "Assistant", "Email the plumber")
    thread = f"/threads/{await open_chat_id(page)}"
    await expect(button(page, "Approve")).to_be_visible()
    await page.route("**/threads/**", lambda route: route.abort())
    await button(page, "Approve").press("Enter")
    await expect(page.get_by_text("It will be sent as soon as possible.")).to_be_visible()
    await page.reload()
    await expect(page.get_by_text("Sending your decision…")).to_be_visible()

    command = {"resume": {"decisions": [{"type": "reject"}]}}
    await alice.call("POST", f"{thread}/runs/wait", {"assistant_id": "agent", "command": command})
    await page.unroute("**/threads/**")
    await page.evaluate("dispatchEvent(new Event('online'))")
    await expect(page.get_by_text("Not sent. It was already decided elsewhere.")).to_be_visible()
    await expect(bubbles(page).last).to_have_text(script.REJECTED_ANSWER)


async def test_edits_that_arrived_are_not_called_failures(open_page, alice):
    renamed, deleted, third = [await alice.make(title) for title in ("One", "Two", "Three")]
    page = await open_page()
    await page.route(f"**/threads/{renamed}/title", losing_the_reply, times=1)
    await page.route(f"**/threads/{deleted}", losing_the_reply, times=1)

    await rename(page, "One", "Uno")
    await expect(page.locator("#announcer")).to_have_text("Renamed")
    await choose(page, "Two", "Delete")
    await button(page.get_by_role("dialog", name="Delete this chat?"), "Delete").click()
    await expect(page.locator("#announcer")).to_have_text("Deleted")
    await expect(notice(page)).to_have_count(0)

    await choose(page, "Three", "Rename")
    await expect(page.get_by_role("textbox", name="Title")).to_have_value("Three")
    await alice.call("DELETE", f"/threads/{third}")
    await page.get_by_role("textbox", name="Title").press("Enter")
    await expect(notice(page)).to_have_text("This chat no longer exists.")
    await expect(titles(page)).to_have_text(await alice.titles())


async def test_on_a_silent_network_an_edit_shows_as_unsaved_and_outlives_a_reload(open_page, alice):
    await alice.make("Before")
    page = await open_page()
    await page.route("**/title", lambda _: None)
    await rename(page, "Before", "After")
    await expect(row(page, "After")).to_contain_text("Unsaved")
    await expect(page.get_by_text("1 unsaved change.")).to_be_visible()

    await page.reload()
    await expect(row(page, "After")).to_contain_text("Unsaved")
    await page.unroute("**/title")
    await page.reload()
    await expect(row(page, "After")).to_be_visible()
    await expect(row(page, "After")).not_to_contain_text("Unsaved")
    assert "After" in await alice.titles()


async def test_failed_loads_recover_or_offer_retry(open_page, alice):
    await alice.make("Flaky", *map(str, range(40)))
    page = await open_page()
    await page.route("**/messages*", lambda route: route.abort())
    await page.get_by_role("link", name="Flaky").click()
    await expect(page.get_by_text("The chat could not be loaded.")).to_be_visible()
    await expect(button(page, "Retry")).to_be_visible()
    await page.unroute("**/messages*")
    await expect(bubbles(page)).to_have_count(30)

    await page.route("**/messages?cursor=*", lambda route: route.abort(), times=1)
    await page.locator("#chat-scroll").evaluate("(element) => element.scrollTo(0, 0)")
    await button(page, "No connection. Retry").click()
    await expect(bubbles(page)).to_have_count(40)

    await go_back(page)
    await page.context.set_offline(True)
    await page.get_by_role("link", name="New chat").click()
    await expect(page.get_by_text("The assistants could not be loaded.")).to_be_visible()
    await expect(button(page, "Retry")).to_be_visible()
    await page.context.set_offline(False)
    await expect(button(page, "Send")).to_be_enabled()


async def test_typed_text_is_kept_for_each_chat(open_page, alice):
    await alice.make("Drafted", "Hi", "Hello")
    page = await open_page()
    drafts = {"Drafted": "Half a thought", "New chat": "Another"}
    for name, text in drafts.items():
        await page.get_by_role("link", name=name).click()
        await expect(message_box(page)).to_be_empty()
        await message_box(page).fill(text)
        await go_back(page)

    await page.reload()
    for name, text in drafts.items():
        await page.get_by_role("link", name=name).click()
        await expect(message_box(page)).to_have_value(text)
        await go_back(page)


async def test_a_refused_title_is_kept_and_the_limit_shows(open_page, alice):
    thread_id = await alice.make("Keep me")
    page = await open_page()
    await expect(titles(page).first).to_have_text("Keep me")
    await rename(page, "Keep me", "<think>only this</think>")
    await expect(notice(page)).to_have_text("Not renamed. A name needs some visible text.")
    await expect(titles(page).first).to_have_text("Keep me")

    await choose(page, "Keep me", "Rename")
    title = page.get_by_role("textbox", name="Title")
    await expect(title).to_have_value("<think>only this</think>")
    await page.locator("#notice").click(trial=True)  # it is above the dialog, and can be hit
    await alice.rename(thread_id, "From elsewhere")
    await expect(notice(page)).to_have_count(0)

    await title.fill("👍🏽" * 61)
    await expect(page.get_by_text("Too long: 61 / 60")).to_be_visible()
    await expect(button(page, "Save")).to_be_disabled()
    await title.fill("👍🏽" * 60)
    await button(page, "Save").click()
    await expect(page.locator("#announcer")).to_have_text("Renamed")
    assert "👍🏽" * 60 in await alice.titles()


async def test_a_send_to_a_chat_deleted_unseen_keeps_the_text(open_page, alice):
    thread_id = await alice.make("Doomed", "Hi", "Hello")
    page = await open_page()
    await page.route("**/previews/{events,changes}*", lambda _: None)
    await page.reload()
    await expect(page.locator("#list-end")).to_be_empty()
    await page.get_by_role("link", name="Doomed").click()
    await expect(bubbles(page)).to_have_count(2)
    await alice.call("DELETE", f"/threads/{thread_id}")

    await send(page, "Too late")
    await expect(page.get_by_text("This chat no longer exists.")).to_be_visible()
    await expect(message_box(page)).to_have_value("Too late")
    async with alice.session.get(f"/threads/{thread_id}") as response:
        assert response.status == 404

    await button(page, "Use in a new chat").click()
    await expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    await expect(message_box(page)).to_have_value("Too late")


async def test_nothing_under_a_notice_can_be_hit(open_page):
    page = await open_page()
    await page.route("**/runs/stream", lambda route: route.abort())
    await page.route("**/flags", refusing(403, "forbidden"))
    await page.get_by_role("link", name="Needs approval").click()
    approve = await centre(button(page, "Approve"))
    await button(page, "Options").click()
    await button(page, "Pin").click()
    await expect(notice(page)).to_have_text("Not saved. You are not allowed to do that.")

    cover = "(element, y) => { element.style.top = `${y - 60}px`; element.style.height = '120px' }"
    await page.locator("#notice").evaluate(cover, approve[1])
    await double_tap(page, approve)
    await expect(notice(page)).to_have_count(0)
    await expect(button(page, "Approve")).to_be_visible()
    assert not [request for request in page.sent if request.url.endswith("/runs/stream")]


async def test_a_double_tap_only_opens_the_menu_and_archiving_can_be_undone(open_page):
    page = await open_page()
    await expect(titles(page).nth(6)).to_be_visible()
    before = await titles(page).all_text_contents()
    for title in (before[0], before[5]):  # over the backdrop, and over the menu's items
        await double_tap(page, await centre(button(page, f"Options for {title}")))
        await expect(page.get_by_role("dialog", name=title)).to_be_visible()
        await page.keyboard.press("Escape")
    assert not [request for request in page.sent if request.method == "POST"]

    await choose(page, before[5], "Archive")
    await expect(row(page, before[5])).to_have_count(0)
    await expect(page.locator("#announcer")).to_have_text("Saved")
    async with page.expect_response("**/flags"):
        await button(page, "Undo").click()
    await expect(titles(page)).to_have_text(before)


async def test_a_search_stays_right_or_says_why_not(open_page, alice):
    archived = await alice.make("Numbat facts", "Hi", "A numbat eats termites")
    await alice.call("POST", f"/threads/{archived}/flags", {"archived": True})
    leaving = await alice.make("Numbat names")
    page = await open_page()
    await page.get_by_role("searchbox").fill("numbat")
    await expect(titles(page)).to_have_text(["Numbat names", "Numbat facts"])
    await expect(row(page, "Numbat facts")).to_contain_text("Archived")

    await alice.rename(leaving, "Something else")
    await alice.make("A new numbat", "Is a numbat <i>nocturnal</i>?")
    await expect(titles(page)).to_have_text(["A new numbat", "Numbat facts"])
    snippets = ["Is a numbat <i>nocturnal</i>?", "A numbat eats termites"]
    await expect(page.locator(".snippet")).to_have_text(snippets)

    await page.context.set_offline(True)
    await expect(page.get_by_text("These results may be out of date.")).to_be_visible()
    await page.get_by_role("searchbox").fill("new numbat")
    await expect(titles(page)).to_have_text(["A new numbat"])
    await expect(page.get_by_text("Only chats on this device are shown.")).to_be_visible()
    await expect(page.get_by_text("Messages were not searched.")).to_be_visible()
    await page.context.set_offline(False)
    await expect(page.get_by_text("No message matches.")).to_be_visible()


async def test_regenerating_shows_progress_and_outcome(open_page, alice):
    thread_id = await alice.make("Mine", "How do I repot a fern?", "Gently.")
    page = await open_page()
    await choose(page, "Mine", "Use automatic title")
    await expect(notice(page)).to_have_text("The title is automatic again.")
    await expect(row(page, "Mine")).to_have_count(0)

    async def regenerate():
        async with holding(page, "**/regenerate"):
            await page.locator("#rows li").first.get_by_role("button").press("Enter")
            await button(page, "Regenerate title").press("Enter")
            await expect(notice(page)).to_have_text("Finding a new title…")

    await regenerate()
    await expect(titles(page).first).to_have_text("Repot fern")
    await expect(notice(page)).not_to_have_text("Finding a new title…")
    await regenerate()
    await expect(notice(page)).to_have_text("The same title came out again.")

    async def as_failed(route):
        response = await route.fetch()
        preview = {**await response.json(), "title_generation_status": "failed"}
        await route.fulfill(response=response, json=preview)

    await page.route(f"**/previews/{thread_id}", as_failed)
    await regenerate()
    await expect(notice(page)).to_have_text("No new title could be made.")
