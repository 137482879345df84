"""Asking the operator's identity service who holds a token that is no JWT."""

import asyncio
import time
from collections.abc import Mapping

import aiohttp
import msgspec
from cachetools import TTLCache

from threadgate_proxy.common.background import Locks
from threadgate_proxy.common.outbound import cause_of, proxy_for
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.claims import ClaimNames
from threadgate_proxy.model.errors import ApiError, Unauthorized, Unavailable

REMEMBER_SECONDS = 60
FAILURE_SECONDS = {Unauthorized: 10, Unavailable: 1}
# A token that held within this time is asked about even during a flood.
FAMILIAR_SECONDS = 3600
REMEMBERED_TOKENS = 100_000
ASK_SECONDS = 5
# Of calls for unknown tokens: how many may fail in a burst, and then in each second.
FAILURE_BURST = 30
FAILURES_PER_SECOND = 5
AT_ONCE = 16


class UserInfo:
    def __init__(self, url: str, names: ClaimNames) -> None:
        self._names = names
        self._url = url
        self._proxy = proxy_for(url)
        self._known: TTLCache[str, tuple[Json | ApiError, float]] = TTLCache(
            REMEMBERED_TOKENS, FAMILIAR_SECONDS
        )
        self._failed: TTLCache[str, tuple[Json | ApiError, float]] = TTLCache(REMEMBERED_TOKENS, 60)
        self._locks = Locks()
        self._room = asyncio.Semaphore(AT_ONCE)
        self._forgiven_at = 0.0

    async def claims(self, key: str, headers: Mapping[str, str]) -> tuple[Json, float]:
        """Also gives until when they hold. `key` stands for the credential in `headers`."""
        async with self._locks.of(key):
            answer, until = self._failed.get(key) or self._known.get(key) or ({}, 0)
            if time.time() >= until:
                answer, until = await self._ask_and_remember(key, headers)
        if isinstance(answer, ApiError):
            raise type(answer)(answer.detail)
        return answer, until

    async def _ask_and_remember(
        self, key: str, headers: Mapping[str, str]
    ) -> tuple[Json | ApiError, float]:
        async with self._room:
            now = time.time()
            if (
                key not in self._known
                and self._forgiven_at - now > FAILURE_BURST / FAILURES_PER_SECOND
            ):
                raise Unavailable("Too many unknown tokens are being tried: try again shortly.")
            try:
                claims = await self._ask(headers)
                self._names.identity(claims, now)  # some services refuse by answering no user
                self._known[key] = claims, now + REMEMBER_SECONDS
            except (Unauthorized, Unavailable) as error:
                if key not in self._known:
                    self._forgiven_at = max(self._forgiven_at, now) + 1 / FAILURES_PER_SECOND
                if isinstance(error, Unauthorized):
                    self._known.pop(key, None)
                failure = self._failed[key] = (
                    type(error)(error.detail),
                    time.time() + FAILURE_SECONDS[type(error)],
                )
                return failure
            self._failed.pop(key, None)
            return self._known[key]

    async def _ask(self, headers: Mapping[str, str]) -> Json:
        timeout = aiohttp.ClientTimeout(ASK_SECONDS)
        headers = {**headers, "Accept": "application/json"}
        try:
            async with aiohttp.request(
                "GET",
                self._url,
                headers=headers,
                timeout=timeout,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                # A site sends those who are not signed in to its sign-in page.
                if 300 <= response.status <= 403:
                    raise Unauthorized("The identity provider does not accept the token.")
                if response.status != 200:
                    raise Unavailable(f"USERINFO_URL answered {response.status}.")
                return msgspec.json.decode(await response.read(), type=dict | None) or {}
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            raise Unavailable(f"USERINFO_URL gave no claims ({cause_of(error)}).") from None
