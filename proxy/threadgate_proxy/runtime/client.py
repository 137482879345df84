"""HTTP to the Runtime, with failures translated."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from aiohttp.connector import Connection
from yarl import URL

from threadgate_proxy.errors import Refusal, Unavailable
from threadgate_proxy.logs import trace_headers
from threadgate_proxy.runtime.pulse import Pulse
from threadgate_proxy.settings import MEGABYTE, Settings

Headers = Mapping[str, str]

CONNECT_SECONDS = 2
CALL_SECONDS = 10
# Under uvicorn's 5 s, so that no request is sent on a connection that the Runtime is closing.
KEEP_ALIVE_SECONDS = 3
READ_BUFFER_BYTES = 32 * 1024
PIECE_BYTES = 256 * 1024


class NotSent(Unavailable):
    def __init__(self) -> None:
        super().__init__("The Runtime cannot be reached.")


class NoAnswer(Unavailable):
    """The request may or may not have taken effect."""

    def __init__(self) -> None:
        super().__init__("The Runtime did not answer.")


class OddAnswer(Unavailable):
    def __init__(self) -> None:
        super().__init__("The Runtime's answer was not understood.")


class Refused(Refusal):
    """The Runtime said no. Its words reach only a caller whose own request it was."""

    def __init__(self, answered: int, detail: str | None) -> None:
        self.answered = answered
        if detail is not None:
            super().__init__(answered, detail)
        elif answered in (401, 403):
            super().__init__(503, "The Runtime does not accept THREADGATE_RUNTIME_API_KEY.")
        else:
            super().__init__(503, f"The Runtime answered {answered}.")


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        """uvicorn hangs up after a 500 without saying so, which would fail the next request."""
        protocol = connection.protocol
        await super().start(connection)
        if self.status == 500 and protocol is not None:
            protocol.force_close()
            if self.connection is None:  # it is back in the pool already
                protocol.close()
        return self


class Runtime:
    def __init__(self, settings: Settings) -> None:
        base = URL(settings.runtime_url)
        self._base = base.scheme, base.raw_authority, base.raw_path.rstrip("/")
        key = settings.runtime_api_key
        self.own_headers: Headers = (
            {"x-api-key": key, "Authorization": f"Bearer {key}"} if key else {}
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "User-Agent"),
            read_bufsize=READ_BUFFER_BYTES,
            response_class=_Response,
        )
        self.pulse = Pulse(self._probe, settings.stall_seconds)

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, method: str, target: str, headers: Headers, body: bytes | bytearray | None = None
    ) -> aiohttp.ClientResponse:
        """Returns once the headers are in. `target` is an encoded path and query."""
        if self.pulse.is_stalled:
            raise NotSent
        data: object = body
        if body and len(body) > MEGABYTE:
            headers, data = {**headers, "Content-Length": str(len(body))}, _pieces(body)
        try:
            return await self.pulse.wait(
                self._session.request(
                    method,
                    self._url(target),
                    headers=headers,
                    data=data,
                    allow_redirects=False,
                )
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise NotSent from None
        except (aiohttp.ClientError, TimeoutError):
            raise NoAnswer from None

    async def call(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        answer: Any = Any,
        caller: Headers | None = None,
        seconds: float = CALL_SECONDS,
    ) -> Any:
        """One JSON exchange, as the proxy itself unless the `caller`'s headers are given.

        The reply is decoded to the type `answer`; with None, the Runtime is asked to spare it.
        """
        own = {**self.own_headers, **(trace_headers.get() or {})}
        headers = {**(own if caller is None else caller), "Content-Type": "application/json"}
        if answer is None:
            headers["Prefer"] = "return=minimal"
        encoded = None if body is None else msgspec.json.encode(body)
        try:
            async with asyncio.timeout(seconds):
                response = await self.send(method, target, headers, encoded)
                content = await read(response)
        except TimeoutError:
            raise NoAnswer from None
        if response.status >= 300:
            raise Refused(response.status, None if caller is None else _detail(content))
        try:
            return None if answer is None else msgspec.json.decode(content, type=answer)
        except (msgspec.DecodeError, RecursionError):
            raise OddAnswer from None

    async def find(self, target: str, *, answer: Any = Any, caller: Headers | None = None) -> Any:
        """A GET that gives None for 404."""
        try:
            return await self.call("GET", target, answer=answer, caller=caller)
        except Refused as refusal:
            if refusal.answered == 404:
                return None
            raise

    async def connect(self, target: str, headers: Headers) -> aiohttp.ClientWebSocketResponse:
        if self.pulse.is_stalled:
            raise NotSent
        try:
            opening = self._session.ws_connect(self._url(target), headers=headers, max_msg_size=0)
            return await self.pulse.wait(opening)
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            raise Refused(status, "The Runtime refused the WebSocket.") from None
        except (aiohttp.ClientError, TimeoutError):
            raise NotSent from None

    def _url(self, target: str) -> URL:
        scheme, authority, prefix = self._base
        path, _, query = target.partition("?")
        return URL.build(
            scheme=scheme, authority=authority, path=prefix + path, query_string=query, encoded=True
        )

    async def _probe(self) -> None:
        """Any answer will do, and so will a refusal: then requests fail at once by themselves."""
        with suppress(aiohttp.ClientError):
            async with self._session.get(self._url("/ok"), allow_redirects=False):
                pass


async def _pieces(body: bytes | bytearray) -> AsyncIterator[memoryview]:
    """Sends an upload with no copy, and without holding up the loop."""
    for start in range(0, len(body), PIECE_BYTES):
        yield memoryview(body)[start : start + PIECE_BYTES]
        await asyncio.sleep(0)


async def read(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.read()
    except aiohttp.ClientError:
        raise NoAnswer from None


def _detail(content: bytes) -> str:
    """Some versions send errors as plain text."""
    try:
        return str(msgspec.json.decode(content, type=dict)["detail"])
    except (msgspec.DecodeError, KeyError):
        return content.decode(errors="replace")
