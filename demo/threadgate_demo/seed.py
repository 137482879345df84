"""Holds the script's conversations through the proxy, as any client would."""

import asyncio
from collections.abc import Mapping

from aiohttp import ClientError, ClientSession

from threadgate_demo.script import TOPICS, Topic
from threadgate_demo.servers import StartError


async def seed(proxy_url: str, tokens: Mapping[str, str]) -> None:
    async with ClientSession(proxy_url, raise_for_status=True) as session:
        try:
            await asyncio.gather(*(_chat(session, topic, tokens[topic.user]) for topic in TOPICS))
        except ClientError as error:
            raise StartError(f"The example conversations failed: {error}") from error


async def _chat(session: ClientSession, topic: Topic, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    async with session.post("/threads", json={}, headers=headers) as response:
        path = f"/threads/{(await response.json())['thread_id']}/runs/wait"
    message = {"type": "human", "content": topic.question}
    run = {"assistant_id": topic.graph, "input": {"messages": [message]}}
    async with session.post(path, json=run, headers=headers) as response:
        await response.read()
