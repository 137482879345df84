"""Who holds a credential: a backend by its key, or a user by a JWT or the identity service."""

import hmac
import math
import time
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, Protocol

from cachetools import FIFOCache

from threadgate_proxy.model.claims import ClaimNames
from threadgate_proxy.model.errors import Unauthorized
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.owner import NOBODY, Identity
from threadgate_proxy.service.jwks import FRESH_SECONDS
from threadgate_proxy.service.tokens import Verifier
from threadgate_proxy.service.userinfo import UserInfo

REMEMBERED_BYTES = 32 * MEGABYTE
ENTRY_OVERHEAD_BYTES = 400
# An opaque token does not say when it ends, so its streams end after this long.
OPAQUE_SECONDS = 300
BACKEND = Identity(NOBODY, math.inf, {}, has_service_key=True)


class Credential(Protocol):
    @property
    def token(self) -> str: ...
    @property
    def as_headers(self) -> Mapping[str, str]: ...


class _Remembered(NamedTuple):
    identity: Identity
    until: float
    size: int


class Identities:
    def __init__(
        self,
        names: ClaimNames,
        verifier: Verifier | None,
        userinfo: UserInfo | None,
        service_keys: Sequence[str],
    ) -> None:
        self._names = names
        self._verifier = verifier
        self._userinfo = userinfo
        self._key_digests = [sha256(key.encode()).digest() for key in service_keys]
        self._users: FIFOCache[str, _Remembered] = FIFOCache(REMEMBERED_BYTES, lambda e: e.size)

    async def of(self, credential: Credential) -> Identity:
        """A service key gives `BACKEND`, which is no one until it names a user."""
        token = credential.token
        try:
            remembered = self._users[token]
            if time.time() < remembered.until:
                return remembered.identity
        except KeyError:
            pass
        if not (token.isascii() and token.isprintable()):
            raise Unauthorized("The token is malformed.")
        digest = sha256(token.encode()).digest()
        if sum(hmac.compare_digest(digest, key) for key in self._key_digests):
            return BACKEND
        if self._verifier and (not self._userinfo or self._verifier.is_for(token)):
            claims = await self._verifier.claims(token)
            # Not for longer than the keys are trusted: the provider may withdraw one.
            expires_at, until = claims["exp"], min(claims["exp"], time.time() + FRESH_SECONDS)
        elif self._userinfo:
            claims, until = await self._userinfo.claims(digest.hex(), credential.as_headers)
            expires_at = time.time() + OPAQUE_SECONDS
        else:
            raise Unauthorized("That is not one of THREADGATE_SERVICE_KEYS.")
        identity = self._names.identity(claims, expires_at)
        self._users[token] = _Remembered(identity, until, 2 * len(token) + ENTRY_OVERHEAD_BYTES)
        return identity
