"""A user of the proxy, with the real SDK and plain HTTP."""

import asyncio
import inspect
import json
import secrets
import time
from contextlib import asynccontextmanager

import httpx
import jwt
from langgraph_sdk.client import LangGraphClient

SECRET = secrets.token_hex(32)


def token_for(user, seconds=3600, **claims):
    return jwt.encode(
        {"sub": user, "exp": time.time() + seconds, **claims}, jwt.Key.load(SECRET, "HS256")
    )


def http_client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # No TLS is spoken here, and loading certificates would be most of a short test's time.
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=60, verify=False)


def say(text):
    return {"messages": [{"type": "human", "content": text}]}


async def eventually(check, seconds=20):
    """Returns the first truthy result of `check`, which may be async."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"not within {seconds} s: {inspect.getsource(check)}"
        await asyncio.sleep(0.03)


async def sse_events(response):
    """Yields `(id, event, data)`."""
    fields = {}
    async for line in response.aiter_lines():
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line:
            if "event" in fields:
                yield fields.get("id"), fields["event"], json.loads(fields.get("data", "null"))
            fields = {}


class User:
    def __init__(self, url, name=None, **claims):
        self.name = name or f"user-{secrets.token_hex(4)}"
        self.token = token_for(self.name, **claims)
        self.http = http_client(url, self.token)
        self.sdk = LangGraphClient(self.http)

    async def get(self, path, **params):
        response = await self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    async def post(self, path, body=None, status=200):
        response = await self.http.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    async def new_thread(self, **options):
        return (await self.sdk.threads.create(**options))["thread_id"]

    async def chat(self, text, thread_id=None, graph="chat", **options):
        """One whole turn, on a new thread unless one is given. Returns the thread's id."""
        thread_id = thread_id or await self.new_thread()
        async for _ in self.sdk.runs.stream(thread_id, graph, input=say(text), **options):
            pass
        return thread_id

    async def last_answer(self, thread_id):
        return (await self.sdk.threads.get_state(thread_id))["values"]["messages"][-1]["content"]

    async def rename(self, thread_id, title):
        return await self.post(f"/threads/{thread_id}/title", {"title": title})

    async def previews(self, **params):
        """Every page."""
        found, params = [], {"limit": 200, **params}
        while True:
            page = await self.get("/previews", **params)
            found += page["previews"]
            if not page["next_cursor"]:
                return found
            params["cursor"] = page["next_cursor"]

    async def preview(self, thread_id):
        return await self.get(f"/previews/{thread_id}")

    async def titles(self, **params):
        return [preview["title"] for preview in await self.previews(**params)]

    async def ids(self, **params):
        return [preview["thread_id"] for preview in await self.previews(**params)]

    async def sees(self, thread_id, seconds=20, **fields):
        """Waits until the thread is listed with these fields, and returns its preview."""
        seen = []

        async def matching():
            seen[:] = [p for p in await self.previews() if p["thread_id"] == thread_id]
            return [preview for preview in seen if fields.items() <= preview.items()]

        try:
            return (await eventually(matching, seconds))[0]
        except AssertionError:
            raise AssertionError(f"wanted {fields}, saw {seen}") from None

    @asynccontextmanager
    async def events(self, **headers):
        async with self.http.stream("GET", "/previews/events", headers=headers) as response:
            assert response.status_code == 200
            yield sse_events(response)
