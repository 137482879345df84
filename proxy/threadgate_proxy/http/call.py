"""One request, as a handler sees it: checked so far, and with the means to answer it."""

import time
from collections.abc import AsyncIterator, Mapping
from functools import cached_property
from typing import Any, Protocol

import msgspec
from aiohttp import web

from threadgate_proxy.common import large_json
from threadgate_proxy.http.bodies import Body, BodyRules
from threadgate_proxy.http.credentials import Credential
from threadgate_proxy.http.forwarding import Forwarding
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.owner import NOBODY, Identity
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.service.quotas import Holding

SLICE_BYTES = 64 * 1024


class Described(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def note(self) -> str: ...


class Call:
    """To the services, it is the `Caller`."""

    # The gateway sets these as far as the route's rule goes.
    route: Described
    params: dict[str, str]
    path: str
    identity: Identity
    owner = NOBODY
    credential: Credential | None = None
    thread: Thread
    cron: Json

    held_bytes = 0
    is_over = False
    started: web.StreamResponse | None = None

    def __init__(
        self,
        request: web.BaseRequest,
        trace: dict[str, str],
        forwarding: Forwarding,
        body_rules: BodyRules,
        memory: Holding,
    ) -> None:
        self.request = request
        self.trace = trace
        self.reply_headers = {
            "X-Request-Id": trace["x-request-id"],
            "Cache-Control": "private, no-store",
        }
        self.asked_at = time.time()
        self._forwarding = forwarding
        self._body_rules = body_rules
        self._memory = memory

    @property
    def thread_id(self) -> str:
        return self.params["thread_id"]

    @property
    def token(self) -> str:
        return self.credential.token if self.credential else ""

    @cached_property
    def headers(self) -> dict[str, str]:
        forwarding = self._forwarding
        headers = forwarding.passed(self.request.headers) | self.trace
        if not forwarding.forwards_tokens or (self.credential and self.identity.has_service_key):
            headers |= forwarding.own_headers
        elif self.credential:
            headers |= self.credential.as_headers
        return headers

    @property
    def body(self) -> Body:
        return Body(self.request, self.route.path, self._body_rules, self.hold)

    def hold(self, size: int) -> None:
        if not self.is_over:
            self._memory.take(self.owner, size)
            self.held_bytes += size

    def let_go(self, size: int) -> None:
        self._memory.give_back(self.owner, size)
        self.held_bytes -= size

    def query[T](self, shape: type[T]) -> T:
        query = self.request.query
        if len(given := dict(query)) < len(query):
            repeated = next(name for name in given if len(query.getall(name)) > 1)
            raise Invalid(f"Bad query: `{repeated[:100]}` is given twice.")
        try:
            return msgspec.convert(given, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Invalid(f"Bad query: {str(error)[:300]}.") from None

    def json(self, value: Any, status: int = 200) -> web.Response:
        content = b"".join(large_json.pieces(value))
        return self.reply(content, {"Content-Type": "application/json"}, status)

    def reply(
        self, body: bytes | None, headers: Mapping[str, str], status: int = 200
    ) -> web.Response:
        return web.Response(body=body, status=status, headers={**self.reply_headers, **headers})

    async def start(self, response: web.StreamResponse) -> None:
        """Sends the headers. A failure from here on can only break the connection."""
        response.headers.update({**self.reply_headers, **response.headers})
        await response.prepare(self.request)
        self.started = response

    async def reply_in_pieces(
        self, pieces: AsyncIterator[bytes], headers: Mapping[str, str]
    ) -> web.StreamResponse:
        """Each piece is made only once the client has taken the one before."""
        response, first = web.StreamResponse(headers=headers), await anext(pieces)
        await self.start(response)
        await response.write(first)
        async for piece in pieces:
            await response.write(piece)
        await response.write_eof()
        return response

    async def deliver(self, response: web.StreamResponse) -> web.StreamResponse:
        """A large answer counts against its user for as long as it lies unread."""
        body = getattr(response, "body", None)
        if not isinstance(body, bytes) or len(body) <= SLICE_BYTES:
            return response
        self.hold(len(body))
        sliced = web.StreamResponse(status=response.status, headers=response.headers)
        sliced.content_length = len(body)
        await self.start(sliced)
        for start in range(0, len(body), SLICE_BYTES):
            await sliced.write(memoryview(body)[start : start + SLICE_BYTES])
        await sliced.write_eof()
        return sliced
