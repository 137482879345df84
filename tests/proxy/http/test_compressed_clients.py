"""Real clients get each compressed event before the next one is sent."""

import asyncio
import json
import subprocess

import pytest
from aiohttp import web
from playwright.async_api import async_playwright

from tests.demo.programs import find
from tests.proxy.bodies import RUN
from tests.proxy.http.test_transparency import js_folder  # noqa: F401
from tests.support.fixtures import one_database
from threadgate_demo.servers import Server, free_port

pytestmark = [one_database]

EVENTS = ["1", "2", "3"]
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; gzip on; gzip_proxied any; gzip_types *;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
    scgi_temp_path t;
    server { listen 127.0.0.1:%d; location / { proxy_pass %s; proxy_http_version 1.1; } }
}
"""
IN_THE_PAGE = """async ([path, token, body]) => {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(path, { method: "POST", headers, body });
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) await saw(text);
    return response.headers.get("content-encoding");
}"""


class Lockstep:
    """A run that sends an event only when the client has seen the one before."""

    def __init__(self, user, thread_id):
        self.user, self.thread_id = user, thread_id
        self.path = f"/threads/{thread_id}/runs/stream"
        self.seen, self._is_seen = [], asyncio.Semaphore(0)

    async def play(self, request, seen):
        if seen.path != self.path:
            return None
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for data in EVENTS:
            await response.write(f"event: custom\ndata: {data}\n\n".encode())
            await asyncio.wait_for(self._is_seen.acquire(), 20)
        return response

    def saw(self, text):
        for line in text.splitlines():
            if line.startswith("data: "):
                self.seen.append(line.removeprefix("data: "))
                self._is_seen.release()

    async def read_by(self, *command, **options):
        """Returns what the command prints."""
        process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, **options)
        printed = ""
        async for line in process.stdout:
            self.saw(line.decode())
            printed += line.decode().lower()
        assert (await process.wait(), self.seen) == (0, EVENTS)
        return printed

    async def read_by_curl(self, url, coding):
        headers = ["-H", f"x-api-key: {self.user.token}", "-H", f"Accept-Encoding: {coding}"]
        body = ["-H", "Content-Type: application/json", "-d", json.dumps(RUN)]
        return await self.read_by(
            find("curl"), "-isN", "--compressed", *headers, *body, url + self.path
        )


@pytest.fixture
async def run(spy, spied):
    user = spied.user()
    lockstep = Lockstep(user, await user.new_thread())
    spy.intercept = lockstep.play
    return lockstep


@pytest.mark.parametrize(("accepted", "coding"), [("zstd, br", "zstd"), ("br, gzip", "gzip")])
async def test_the_python_sdk(run, accepted, coding):
    codings = []

    async def note(response):
        codings.append(response.headers["Content-Encoding"])

    run.user.http.event_hooks["response"].append(note)
    headers = {"Accept-Encoding": accepted}
    async for part in run.user.sdk.runs.stream(run.thread_id, "chat", input={}, headers=headers):
        run.saw(f"data: {part.data}")
    assert (codings, run.seen) == ([coding], EVENTS)


@pytest.mark.xdist_group("javascript")
@pytest.mark.parametrize("coding", ["br", "gzip"])
async def test_the_javascript_sdk_on_nodes_fetch(run, spied, js_folder, coding):  # noqa: F811
    arguments = [spied.url, run.user.token, run.thread_id, coding]
    printed = await run.read_by("node", "events.mjs", *arguments, cwd=js_folder)
    assert f"content-encoding: {coding}" in printed


@pytest.mark.parametrize("coding", ["zstd", "br", "gzip"])
async def test_curl(run, spied, coding):
    assert f"content-encoding: {coding}" in await run.read_by_curl(spied.url, coding)


async def test_curl_behind_nginx(run, spied, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX % (port, spied.url))
    command = [find("nginx"), "-p", str(tmp_path), "-c", "nginx.conf", "-e", "stderr"]
    nginx = Server(command, tmp_path, port, "/healthz", {})
    await asyncio.to_thread(nginx.start)
    try:
        assert "content-encoding: zstd" in await run.read_by_curl(nginx.url, "zstd, gzip")
    finally:
        nginx.stop()


async def test_chromium(run, spied):
    path = find("chromium", "chromium-browser", "google-chrome")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        page = await browser.new_page()
        await page.expose_function("saw", run.saw)
        await page.goto(f"{spied.url}/healthz")
        coding = await page.evaluate(IN_THE_PAGE, [run.path, run.user.token, json.dumps(RUN)])
        await browser.close()
    assert (coding, run.seen) == ("zstd", EVENTS)
