"""The identity provider's public keys, fetched without blocking the loop."""

import asyncio
import time

import aiohttp
import jwt
import msgspec

from threadgate_proxy.common.background import Background
from threadgate_proxy.common.outbound import cause_of, proxy_for
from threadgate_proxy.model.errors import Unavailable

FRESH_SECONDS = 300
COOL_DOWN_SECONDS = 10
FETCH_SECONDS = 5


class KeySet:
    def __init__(self, url: str, background: Background) -> None:
        self._url = url
        self._background = background
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -float("inf")
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: object) -> jwt.PyJWK | None:
        """A known key answers at once; an unknown id waits for one fetch per cool-down."""
        key = self._known(key_id)
        now = time.monotonic()
        is_due = key is None or now - self._fetched_at > FRESH_SECONDS
        if is_due and now - self._tried_at > COOL_DOWN_SECONDS:
            self._tried_at = now
            self._fetching = self._background.spawn("Fetching the signing keys", self.fetch)
        if key is None and self._fetching:
            await asyncio.shield(self._fetching)
        if not self._keys:
            raise Unavailable("The identity provider's keys could not be fetched.")
        return key or self._known(key_id)

    async def fetch(self) -> None:
        """On failure, the last good keys stay."""
        timeout = aiohttp.ClientTimeout(total=FETCH_SECONDS)
        try:
            async with aiohttp.request(
                "GET", self._url, timeout=timeout, proxy=proxy_for(self._url)
            ) as response:
                response.raise_for_status()
                document = msgspec.json.decode(await response.read(), type=dict)
            published = jwt.PyJWKSet.from_dict(document).keys
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, jwt.PyJWTError) as error:
            raise Unavailable(f"JWKS_URL gave no usable keys ({cause_of(error)}).") from None
        self._keys = [k for k in published if k.key_type != "oct" and k.public_key_use != "enc"]
        self._fetched_at = time.monotonic()

    def _known(self, key_id: object) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)
