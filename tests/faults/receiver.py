"""An operator's backend, which takes notifications and checks them with Standard Webhooks."""

import base64
import secrets
import time
from contextlib import AsyncExitStack
from typing import NamedTuple

from aiohttp import web
from standardwebhooks import Webhook

from threadgate_demo.servers import HOST, free_port


class Delivery(NamedTuple):
    webhook_id: str
    body: dict
    at: float

    @property
    def thread_id(self):
        return self.body["data"]["thread_id"]


class Receiver(AsyncExitStack):
    """`answer(delivery)` may return a response; None takes the notification."""

    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.answer = None
        # Only those whose signature holds.
        self.tried, self.taken = [], []

    @property
    def settings(self):
        return {"notify_url": f"http://{HOST}:{self.port}/push", "notify_secret": self.secret}

    def events(self, thread_id):
        return [each.body["type"] for each in self.taken if each.thread_id == thread_id]

    async def __aenter__(self):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, HOST, self.port).start()
        return self

    async def _handle(self, request):
        body = Webhook(self.secret).verify(await request.read(), dict(request.headers))
        self.tried.append(delivery := Delivery(request.headers["webhook-id"], body, time.time()))
        if self.answer and (response := await self.answer(delivery)) is not None:
            return response
        self.taken.append(delivery)
        return web.Response(status=204)
