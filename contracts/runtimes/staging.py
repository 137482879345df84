"""A team's own Runtime, reached through a fence that keeps the suite to the threads it makes.

The fence marks each new thread, adds that mark to each search, and deletes what bears it at the
end. So no test, and no proxy under test, ever learns the id of another thread.
"""

import asyncio
import json
import re
import secrets
from contextlib import ExitStack, asynccontextmanager, contextmanager

import httpx
import pytest
from aiohttp.test_utils import RawTestServer
from anyio.from_thread import start_blocking_portal

from tests.support.runtime import GRAPHS, TITLER
from tests.support.spy import Spy

MARK = "contract_suite"
LATCH = {"suite_latch": "./latch_graph.py:graph"}
_TAKES_MARK = re.compile(r"/threads(/search|/count)?|/runs(/wait|/stream)?")
_REPLACED = ("host", "authorization", "content-length", "accept-encoding")


@asynccontextmanager
async def fence(url, headers):
    """Yields the fence's URL. `headers` are the credentials."""
    spy, mark = Spy(url.rstrip("/")), {MARK: secrets.token_hex(4)}

    async def rewrite(request, seen):
        spy.seen.clear()
        seen.headers = {n: v for n, v in seen.headers.items() if n not in _REPLACED} | headers
        seen.headers["accept-encoding"] = "identity"
        if seen.method == "POST" and _TAKES_MARK.fullmatch(seen.path):
            metadata = (seen.body.get("metadata") or {}) | mark
            seen.content = json.dumps({**seen.body, "metadata": metadata}).encode()

    spy.intercept = rewrite
    async with spy.session, RawTestServer(spy.handle) as server:
        fenced = str(server.make_url(""))
        try:
            yield fenced
        finally:
            await asyncio.to_thread(_delete_threads, fenced, mark)


def _delete_threads(url, mark):
    with httpx.Client(base_url=url, timeout=60) as http:
        while (found := http.post("/threads/search", json={})).is_success and found.json():
            for thread in found.json():
                assert mark.items() <= thread["metadata"].items(), "search ignores its filter"
                http.delete(f"/threads/{thread['thread_id']}").raise_for_status()


@contextmanager
def reached(url, key):
    if not url:
        raise pytest.UsageError("Set STAGING_URL to the URL of the Runtime. See docs/cloud.md.")
    headers = {"x-api-key": key, "x-auth-scheme": "langsmith"} if key else {}
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        fenced = stack.enter_context(portal.wrap_async_context_manager(fence(url, headers)))
        _check_graphs(fenced)
        yield fenced


def _check_graphs(url):
    lacking = {}
    for name, path in (GRAPHS | TITLER | LATCH).items():
        answer = httpx.post(f"{url}/assistants/search", json={"graph_id": name}, timeout=60)
        if answer.status_code not in (200, 404):
            raise pytest.UsageError(
                f"The Runtime answers {answer.status_code}: check STAGING_URL and STAGING_API_KEY."
            )
        if answer.status_code == 404 or not answer.json():
            lacking[name] = path
    if lacking:
        raise pytest.UsageError(
            "Deploy tests/support/graphs.py and contracts/runtimes/latch_graph.py, with these "
            f"among the graphs of langgraph.json:\n{json.dumps(lacking, indent=2)}"
        )


class RemoteLatch:
    def __init__(self, url):
        self._url = url
        self.name = secrets.token_hex(4)

    def is_reached(self):
        return self._run()["is_reached"]

    def release(self):
        self._run(release=True)

    def _run(self, **given):
        run = {"assistant_id": "suite_latch", "input": {"number": int(self.name, 16), **given}}
        return httpx.post(f"{self._url}/runs/wait", json=run, timeout=60).raise_for_status().json()
