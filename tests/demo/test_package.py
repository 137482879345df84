"""The npm package: its linter, its tests against a real proxy, and apps built on its tarball."""

import json
import os
import shutil

import pytest
from playwright.async_api import expect

from tests.demo.programs import CLIENT, ROOT, find, node_tests, run
from tests.demo.steps import button, message_box
from tests.support.users import eventually
from threadgate_demo import script

# One worker runs these, since they share the demo and the tools, and the first waits for both.
pytestmark = [pytest.mark.xdist_group("demo"), pytest.mark.timeout(400)]
in_browser = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A copy of the package and the page, with the tools installed for both."""
    folder = tmp_path_factory.mktemp("client")
    ignore = shutil.ignore_patterns("node_modules", "types")
    shutil.copytree(CLIENT, folder, ignore=ignore, dirs_exist_ok=True)
    shutil.copytree(ROOT / "demo/threadgate_demo/web", folder / "web")
    run(find("npm"), "ci", "--ignore-scripts", "--no-audit", "--prefer-offline", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def app(workshop):
    """A project with the tarball installed. Packing runs tsc. React is found a folder up."""
    run("npm", "pack", cwd=workshop)
    [tarball] = workshop.glob("*.tgz")
    folder = shutil.copytree(CLIENT / "test/apps", workshop / "app")
    (folder / "package.json").write_text('{"private": true, "type": "module"}')
    run("npm", "install", "--offline", "--no-audit", tarball, cwd=folder)
    return folder


def tool(workshop, name):
    return workshop / "node_modules/.bin" / name


@pytest.fixture
def open_app(workshop, app, open_page):
    async def open_app(name):
        options = ("--bundle", "--format=esm", "--jsx=automatic", "--log-level=error")
        bundle = run(tool(workshop, "esbuild"), f"{name}.jsx", *options, cwd=app)
        page = await open_page("config.json", bypass_csp=True)  # an empty page of that origin
        page.complaints = []
        page.on("console", lambda it: it.type == "error" and page.complaints.append(it.text))
        await page.add_script_tag(content=bundle, type="module")
        return page

    return open_app


@pytest.mark.parametrize("name", sorted(path.name for path in CLIENT.glob("test/live/*.test.js")))
def test_it_against_a_real_proxy(demo, name):
    lines = {name: text for name, text in vars(script).items() if name.isupper()}
    env = {"PROXY_URL": demo.proxy, "TOKENS": json.dumps(demo.tokens), "SCRIPT": json.dumps(lines)}
    node_tests(f"test/live/{name}", {**os.environ, **env})


def test_it_and_the_page_pass_the_linter(workshop):
    run(tool(workshop, "eslint"), "--max-warnings=0", "src", "test", "web", cwd=workshop)


def test_the_tarball_needs_nothing_else_and_has_types(workshop, app, tmp_path):
    assert [path.name for path in app.glob("node_modules/[!.]*")] == ["threadgate-client"]
    alone = shutil.copytree(app, tmp_path / "alone")
    code = "console.log(Object.keys(await import('threadgate-client')).join())"
    exported = run("node", "--input-type=module", "--eval", code, cwd=alone)
    assert exported.strip() == "Api,ApiError,Conversation,ThreadList,textOf"

    options = ("--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext")
    run(tool(workshop, "tsc"), *options, "typed.ts", cwd=app)


@in_browser
async def test_the_hooks_in_react(open_app, alice):
    thread_id = await alice.make("Hooked", "Hi", "Hello")
    page = await open_app("hooks")
    rows, messages = page.locator("ul li"), page.locator("ol li")
    await rows.get_by_text("Hooked").click()
    await expect(messages).to_have_text(["Hi", "Hello"])
    await alice.rename(thread_id, "Hooked, live")
    await page.get_by_label("Search").fill("hooked")
    await expect(rows).to_have_text(["Hooked, live"])

    await page.get_by_label("Search").clear()
    await button(page, "New chat").click()
    await expect(messages).to_have_count(0)
    await message_box(page).press_sequentially("How do I repot a fern?")
    await button(page, "Send").click()
    await expect(messages).to_have_text(["How do I repot a fern?", script.STOCK_ANSWER])
    await expect(page.locator("output")).to_have_text("idle")
    await expect(rows.first).to_have_text("Repot fern")
    new = await page.locator("ol").get_attribute("data-id")
    assert len(await alice.call("GET", f"/threads/{new}/runs")) == 1

    def is_feed(request):
        return "/previews/events" in request.url

    async with page.expect_request(is_feed) as feed:
        await button(page, "Be bob").click()
    await expect(rows).to_have_count(sum(topic.user == "bob" for topic in script.TOPICS))
    await expect(messages).to_have_count(0)
    bobs_feed = await feed.value
    async with page.expect_event("requestfailed", lambda request: request == bobs_feed):
        await button(page, "Unmount").click()
    assert [text for text in page.complaints if "favicon" not in text and "404" not in text] == []


@in_browser
async def test_the_adapter_in_assistant_ui(open_app, alice):
    archived = await alice.make("Put away")
    await alice.call("POST", f"/threads/{archived}/flags", {"archived": True})
    for number in range(14):
        await alice.make(f"Filler {number}")
    page = await open_app("assistant-ui")
    items = page.locator("[data-id]")

    def item(thread_id):
        return page.locator(f"[data-id='{thread_id}']")

    async def act(name, thread_id, path):
        async with page.expect_response(f"**/threads/{thread_id}{path}"):
            await button(item(thread_id), name).click()

    async def preview(thread_id):
        return await alice.call("GET", f"/previews/{thread_id}")

    await expect(item(archived)).to_have_attribute("data-status", "archived")
    await expect(items).to_have_count(20)
    everything = len(await alice.titles()) + 1

    async def has_loaded_more():
        await button(page, "More").click()  # assistant-ui drops a page that a reload overtakes
        return await items.count() == everything

    await eventually(has_loaded_more, 60)
    await alice.rename(archived, "Renamed elsewhere")
    await expect(item(archived)).to_contain_text("Renamed elsewhere")
    await expect(items).to_have_count(everything)

    await message_box(page).fill("How do I repot a fern?")
    async with page.expect_response("**/threads") as reply:
        await button(page, "Send").click()
    new = (await (await reply.value).json())["thread_id"]
    await expect(item(new)).to_contain_text("Repot fern")
    await expect(page.locator(".message")).to_have_text(
        ["How do I repot a fern?", script.STOCK_ANSWER]
    )
    assert (await preview(new))["title_source"] == "auto"

    await act("Rename", new, "/title")
    await act("Pin", new, "/flags")
    await act("Unarchive", archived, "/flags")
    assert (await preview(new))["pinned"]
    assert (await alice.titles())[0] == "Renamed in the app"
    assert not (await preview(archived))["archived"]
    await act("Archive", archived, "/flags")
    assert (await preview(archived))["archived"]
    await act("Delete", new, "")
    await expect(item(new)).to_have_count(0)
    assert "Renamed in the app" not in await alice.titles()
