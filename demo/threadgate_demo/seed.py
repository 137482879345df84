"""Holds the script's conversations through the proxy, as any client would."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import ClientError, ClientSession

from threadgate_demo import script
from threadgate_demo.servers import StartError

POLL_SECONDS = 0.1


async def seed(proxy_url: str, tokens: Mapping[str, str]) -> None:
    async with ClientSession(proxy_url, raise_for_status=True) as session:
        users = {name: _User(session, token) for name, token in tokens.items()}
        try:
            await asyncio.gather(*(_chat(users[topic.user], topic) for topic in script.TOPICS))
            await _long_chat(users[script.USERS[0]])
        except ClientError as error:
            raise StartError(f"The example conversations failed: {error}") from error


@dataclass
class _User:
    session: ClientSession
    token: str

    async def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.session.request(method, path, json=body, headers=headers) as response:
            return await response.json()

    async def new_thread(self, body: object) -> str:
        return f"/threads/{(await self.call('POST', '/threads', body))['thread_id']}"


async def _chat(user: _User, topic: script.Topic) -> None:
    thread = await user.new_thread({})
    message = {"type": "human", "content": topic.question}
    run = {"assistant_id": topic.graph, "input": {"messages": [message]}}
    if topic.in_background:
        await user.call("POST", f"{thread}/runs", run)
        # To join the run would be to read its answer.
        preview = thread.replace("/threads/", "/previews/")
        while (await user.call("GET", preview))["status"] == "busy":
            await asyncio.sleep(POLL_SECONDS)
    else:
        await user.call("POST", f"{thread}/runs/wait", run)
    if topic.folder:
        await user.call("POST", f"{thread}/flags", {"folder": topic.folder})


async def _long_chat(user: _User) -> None:
    """Written in one step, since a thousand runs would take a quarter of an hour."""
    messages = [
        {"id": f"{kind}-{number}", "type": kind, "content": text}
        for number, turn in enumerate(script.long_chat())
        for kind, text in zip(("human", "ai"), turn, strict=True)
    ]
    update = {"values": {"messages": messages}, "as_node": "write_title"}
    metadata = {"graph_id": "planner", "source_agent_name": "Planner"}
    thread = await user.new_thread({"metadata": metadata, "supersteps": [{"updates": [update]}]})
    await user.call("POST", f"{thread}/title", {"title": script.LONG_CHAT_TITLE})
