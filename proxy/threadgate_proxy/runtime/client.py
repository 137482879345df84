"""HTTP to the Runtime."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Self, cast

import aiohttp
import msgspec
from aiohttp.connector import Connection
from yarl import URL

from threadgate_proxy.common import large_json
from threadgate_proxy.common.logs import trace_headers
from threadgate_proxy.common.outbound import cause_of, proxy_for
from threadgate_proxy.common.pacing import paced
from threadgate_proxy.model.limits import MAX_HEADER_BYTES, MEGABYTE
from threadgate_proxy.runtime.budget import Kind, paying_budget
from threadgate_proxy.runtime.outcomes import (
    Declined,
    NoAnswer,
    NotSent,
    OddAnswer,
    Outcome,
    TooLong,
    outcome_of,
)
from threadgate_proxy.runtime.stalls import StallDetector

Headers = Mapping[str, str]

CONNECT_SECONDS = 2
CALL_SECONDS = 10
# Under uvicorn's 5 s, so that no request is sent on a connection that the Runtime is closing.
KEEP_ALIVE_SECONDS = 3
BACK_OFF_SECONDS = 2
MAX_BACK_OFF_SECONDS = 300
READ_BUFFER_BYTES = 32 * 1024
PIECE_BYTES = 256 * 1024
# Of an answer that the proxy reads for itself. Those that it passes on may be of any size.
MAX_ANSWER_BYTES = 200 * MEGABYTE


class Answer(aiohttp.ClientResponse):
    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.status)

    @property
    def is_unavailable(self) -> bool:
        return self.status == 503

    @property
    def length(self) -> int | None:
        return 0 if self.status == 204 else self.content_length

    async def __aenter__(self) -> Self:
        return self

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        """uvicorn hangs up after a 500 without saying so, which would fail the next request."""
        protocol = connection.protocol
        await super().start(connection)
        if self.status == 500 and protocol is not None:
            protocol.force_close()
            if self.connection is None:  # it is back in the pool already
                protocol.close()
        return self

    async def chunk(self) -> bytes:
        """Empty at the end."""
        try:
            return await self.content.readany()
        except aiohttp.ClientError:
            raise NoAnswer from None

    async def declined(self) -> Declined:
        """For the caller whose own request it was."""
        return Declined(
            self.status, _words(await self.whole()), self.headers.get("Retry-After", "")
        )

    async def whole(self, most_bytes: int | None = None) -> bytearray:
        limit = most_bytes or MAX_ANSWER_BYTES
        content = bytearray()
        while chunk := await self.chunk():
            content += chunk
            if (length := max(len(content), self.content_length or 0)) > limit:
                raise TooLong(length, limit)
        return content


class Runtime:
    def __init__(self, url: str, api_key: str = "", stall_seconds: float = 5) -> None:
        base = URL(url)
        self._base = base.scheme, base.raw_authority, base.raw_path.rstrip("/")
        self.own_headers: dict[str, str] = (
            {"x-api-key": api_key, "Authorization": f"Bearer {api_key}"} if api_key else {}
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "User-Agent"),
            read_bufsize=READ_BUFFER_BYTES,
            response_class=Answer,
            proxy=proxy_for(url),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        self.stalls = StallDetector(self._probe, stall_seconds)
        self._large_answer_turn = asyncio.Lock()
        self._busy_until = 0.0

    async def aclose(self) -> None:
        await self._session.close()

    async def send(
        self, method: str, target: str, body: Any = None, *, caller: Headers | None = None
    ) -> Answer:
        """JSON, as the proxy itself unless a `caller` is given. Returns once the headers are in."""
        headers = self._headers(caller)
        if body is None:
            return await self.send_bytes(method, target, headers)
        headers = {**headers, "Content-Type": "application/json"}
        return await self.send_bytes(method, target, headers, large_json.pieces(body))

    async def send_bytes(
        self, method: str, target: str, headers: Headers, body: Sequence[large_json.Buffer] = ()
    ) -> Answer:
        """`target` is an encoded path and query."""
        if self.stalls.is_stalled:
            raise NotSent
        data: object
        if (length := sum(map(len, body))) > PIECE_BYTES:
            headers, data = {**headers, "Content-Length": str(length)}, _in_pieces(body)
        else:
            data = b"".join(body) or None
        url = self._url(target)
        try:
            request = self._session.request(
                method, url, headers=headers, data=data, allow_redirects=False
            )
            answer = cast(Answer, await self.stalls.wait(request))
        except aiohttp.ClientConnectorCertificateError as error:
            raise NotSent(cause_of(error)) from None
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ClientHttpProxyError,
            aiohttp.ConnectionTimeoutError,
        ):
            raise NotSent from None
        except aiohttp.ClientError, TimeoutError:
            raise NoAnswer from None
        return answer

    @property
    def is_busy(self) -> bool:
        """It has asked the proxy to wait. Users' requests still go to it, and nothing else does."""
        return time.monotonic() < self._busy_until

    async def call(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        answer: Any = None,
        caller: Headers | None = None,
        unless: Collection[Outcome] = (),
        surely: bool = False,
        seconds: float = CALL_SECONDS,
        most_bytes: int | None = None,
        kind: Kind = Kind.BY_ID,
    ) -> Any:
        """One exchange. Gives the reply as the type `answer`, or True if none is wanted.

        An outcome in `unless` gives None, and others raise `Declined`. A gateway may say that
        anything is absent: with `surely`, that must be said again after a sign of life.
        """
        exchange = partial(
            self._exchange, method, target, body, answer, caller, seconds, most_bytes, kind
        )
        try:
            try:
                return await exchange()
            except Declined as declined:
                if not surely or declined.outcome is not Outcome.ABSENT:
                    raise
            if not await self.call("POST", "/assistants/search", {"limit": 1}, unless=[*Outcome]):
                raise OddAnswer
            return await exchange()
        except Declined as declined:
            if declined.outcome not in unless:
                raise
            return None

    async def find(self, target: str, answer: Any, caller: Headers | None = None) -> Any:
        return await self.call("GET", target, answer=answer, caller=caller, unless=[Outcome.ABSENT])

    async def decode(self, response: Answer, shape: Any, most_bytes: int | None = None) -> Any:
        """Large answers wait in their sockets and are read one at a time."""
        async with self._large_answer_turn if _is_large(response) else nullcontext():
            content = await response.whole(most_bytes)
            try:
                return await paced(len(content), msgspec.json.decode, content, type=shape)
            except msgspec.DecodeError, RecursionError, UnicodeError:
                raise OddAnswer from None

    async def connect(self, target: str, headers: Headers) -> aiohttp.ClientWebSocketResponse:
        if self.stalls.is_stalled:
            raise NotSent
        try:
            opening = self._session.ws_connect(self._url(target), headers=headers, max_msg_size=0)
            return await self.stalls.wait(opening)
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            raise Declined(status, "The Runtime refused the WebSocket.") from None
        except aiohttp.ClientError, TimeoutError:
            raise NotSent from None

    async def _exchange(
        self,
        method: str,
        target: str,
        body: object,
        shape: Any,
        caller: Headers | None,
        seconds: float,
        most_bytes: int | None,
        kind: Kind,
    ) -> Any:
        preferred = "return=representation" if shape else "return=minimal"
        headers = {**self._headers(caller), "prefer": preferred}
        budget = paying_budget.get()
        while budget and self.is_busy:
            await asyncio.sleep(self._busy_until - time.monotonic())
        try:
            async with (
                budget.request(kind, self.stalls.has_paused) if budget else nullcontext(),
                asyncio.timeout(seconds),
                await self.send(method, target, body, caller=headers) as response,
            ):
                if response.outcome is not Outcome.DONE:
                    if caller is None:  # a limit that one user meets may be theirs alone
                        self._note_wait(response)
                    declined = await response.declined()
                    raise Declined(response.status) if caller is None else declined
                if shape:
                    return await self.decode(response, shape, most_bytes)
                if not _is_large(response):
                    await response.whole()  # so that the connection can be used again
                return True
        except TimeoutError:
            raise NoAnswer from None

    def _headers(self, caller: Headers | None) -> Headers:
        return {**self.own_headers, **(trace_headers.get() or {})} if caller is None else caller

    def _note_wait(self, answer: Answer) -> None:
        asked = answer.headers.get("Retry-After", "")
        if answer.status == 429 or (answer.is_unavailable and asked):
            seconds = (
                min(int(asked), MAX_BACK_OFF_SECONDS) if asked.isdecimal() else BACK_OFF_SECONDS
            )
            self._busy_until = max(self._busy_until, time.monotonic() + seconds)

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


def _is_large(response: Answer) -> bool:
    length = response.content_length
    return not response.content.is_eof() and (length is None or length > MEGABYTE)


async def _in_pieces(body: Sequence[large_json.Buffer]) -> AsyncIterator[memoryview]:
    """Sends an upload with no copy, and without holding up the loop."""
    for part in body:
        for start in range(0, len(part), PIECE_BYTES):
            yield memoryview(part)[start : start + PIECE_BYTES]
            await asyncio.sleep(0)


def _words(content: bytearray) -> str:
    """Some versions send errors as plain text."""
    try:
        return str(msgspec.json.decode(content, type=dict)["detail"])
    except msgspec.DecodeError, KeyError:
        return content.decode(errors="replace")
