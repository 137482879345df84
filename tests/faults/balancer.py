"""An HTTP load balancer in front of the Runtime, which can be told to misbehave."""

from contextlib import AsyncExitStack
from random import Random

import aiohttp
from aiohttp import web
from yarl import URL

from threadgate_demo.servers import HOST, free_port

STRAY_SHARE = 0.3
_PER_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _PER_HOP}


class Balancer(AsyncExitStack):
    """Sends requests to `target_url`. While `stray_status` is set, a share get that instead."""

    def __init__(self, target_url, seed):
        super().__init__()
        self.port = free_port()
        self.target_url = target_url
        self.stray_status = None
        self.stray_answers = 0
        self._random = Random(seed)

    async def __aenter__(self):
        # On a reused connection aiohttp may send a request twice.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        self._session = await self.enter_async_context(
            aiohttp.ClientSession(
                connector=connector,
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                skip_auto_headers=["Accept-Encoding", "Content-Type"],
            )
        )
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, HOST, self.port, backlog=1024).start()
        return self

    async def _handle(self, request):
        status = self.stray_status if self._random.random() < STRAY_SHARE else None
        try:
            body = await request.read()
            # Half of the 503s come after the Runtime has acted.
            if status == 503 and self._random.random() < 0.5:
                async with self._send(request, body):
                    pass
            return self._stray(status) if status else await self._relay(request, body)
        except aiohttp.ClientError, ConnectionError:
            # An ordinary end would make half an answer pass for a whole one.
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    def _stray(self, status):
        self.stray_answers += 1
        # Gateways answer in words of their own, and some of them in JSON.
        if self._random.random() < 0.5:
            return web.json_response({"detail": "No route"}, status=status)
        return web.Response(text="No route", status=status)

    def _send(self, request, body):
        return self._session.request(
            request.method,
            URL(self.target_url + request.raw_path, encoded=True),
            headers=_passed_on(request.headers),
            data=body or None,
            allow_redirects=False,
        )

    async def _relay(self, request, body):
        async with self._send(request, body) as answer:
            response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers))
            response.content_length = answer.content_length
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response
