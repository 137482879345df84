"""Chromium on a slow phone network."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from bench.load import NO_ZSTD, token

NETWORK = {"offline": False, "latency": 150, "downloadThroughput": 2e5, "uploadThroughput": 9e4}
DRAW = """async (token) => {
    const started = performance.now();
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
    const ask = async (path, body) => {
        const post = body && { method: "POST", body: JSON.stringify(body) };
        return (await fetch(path, { headers, ...post })).json();
    };
    const lines = (%s).slice(-20);
    if (lines.length !== 20 || lines.includes(undefined)) throw new Error("not twenty lines");
    document.body.innerText = lines.join("\\n");
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


@asynccontextmanager
async def phone():
    """Gives `draw`. Its `lines` are JavaScript that may await `ask(path, body)`."""

    async def draw(server, user, lines, codings=NO_ZSTD):
        """Milliseconds until the last twenty lines show, in a page with an empty cache."""
        async with await browser.new_page() as page:
            await page.goto(f"{server.url}/ok")  # whatever the answer, it sets the origin
            network = await page.context.new_cdp_session(page)
            await network.send("Network.enable")
            await network.send("Network.emulateNetworkConditions", NETWORK)
            await page.set_extra_http_headers({"Accept-Encoding": codings})
            return await page.evaluate(DRAW % lines, token(user))

    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        yield draw
