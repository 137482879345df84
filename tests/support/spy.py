"""Stands between the proxy and a real Runtime: records requests, and can answer in its place."""

import json
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from threadgate_proxy.runtime.client import Answer


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    content: bytes
    answer_bytes: int = 0

    @property
    def body(self):
        return json.loads(self.content or "{}")


class Spy:
    """`intercept(request, seen)` may return a response; None passes the request on."""

    def __init__(self, runtime_url):
        self.runtime_url = runtime_url
        self.url = None
        self.seen = []
        self.intercept = None
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
            response_class=Answer,  # which does not reuse a connection after a 500
        )

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        content = await request.content.read()
        seen = Seen(request.method, request.rel_url.raw_path, dict(request.query), headers, content)
        self.seen.append(seen)
        if self.intercept and (response := await self.intercept(request, seen)) is not None:
            return response
        async with self.send_on(request, seen) as upstream:
            kept = {n: v for n, v in upstream.headers.items() if n.lower() != "transfer-encoding"}
            response = web.StreamResponse(status=upstream.status, headers=kept)
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                seen.answer_bytes += len(chunk)
                await response.write(chunk)
            return response

    def send_on(self, request, seen):
        url = URL(self.runtime_url + request.raw_path, encoded=True)
        return self.session.request(request.method, url, headers=seen.headers, data=seen.content)
