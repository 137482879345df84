"""Verifying JWTs, and making one from the shared secret."""

import time
from typing import Any, NamedTuple

import jwt
from cachetools import FIFOCache

from threadgate_proxy.background import Background
from threadgate_proxy.canonical import MAX_USER_LENGTH, Json, is_user
from threadgate_proxy.errors import Refusal, SetupError
from threadgate_proxy.identity.jwks import FRESH_SECONDS, KeySet
from threadgate_proxy.settings import PREFIX, SECRET_ALGORITHMS, Settings

REMEMBERED_TOKENS = 20_000
CLOCK_SKEW_SECONDS = 30


class Unauthorized(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(401, detail, {"WWW-Authenticate": "Bearer"})


class Identity(NamedTuple):
    user: str
    expires_at: float


class Verifier:
    def __init__(self, settings: Settings, background: Background) -> None:
        self._settings = settings
        self._keys = KeySet(settings.jwks_url, background) if settings.jwks_url else None
        self._verified: FIFOCache[str, tuple[Identity, float]] = FIFOCache(REMEMBERED_TOKENS)

    async def verify(self, token: str) -> Identity:
        now = time.time()
        try:
            identity, trusted_until = self._verified[token]
            if now < trusted_until:
                return identity
        except KeyError:
            pass
        identity = self._identity(await self._claims(token), now)
        # Not for longer than the keys are trusted: the provider may withdraw one.
        self._verified[token] = identity, min(identity.expires_at, now + FRESH_SECONDS)
        return identity

    async def _claims(self, token: str) -> Json:
        if not token.isascii():
            raise Unauthorized("The token is malformed.")
        try:
            header = jwt.get_unverified_header(token)
            return jwt.decode(
                token,
                await self._key(header),
                algorithms=[header["alg"]],
                issuer=self._settings.jwt_issuer or None,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp"], "verify_aud": False, "verify_sub": False},
            )
        except jwt.ExpiredSignatureError:
            raise Unauthorized("The token has expired.") from None
        except jwt.MissingRequiredClaimError as error:
            raise Unauthorized(f"The token has no `{error.claim}` claim.") from None
        except jwt.InvalidIssuerError:
            raise Unauthorized("The token is from another issuer.") from None
        except jwt.ImmatureSignatureError:
            raise Unauthorized("The token is not valid yet.") from None
        except (jwt.PyJWTError, TypeError, OverflowError):
            raise Unauthorized("The token is malformed or wrongly signed.") from None

    async def _key(self, header: Json) -> Any:
        algorithm = header.get("alg")
        if algorithm in self._settings.jwt_algorithms:
            if algorithm in SECRET_ALGORITHMS and self._settings.jwt_secret:
                return self._settings.jwt_secret
            if algorithm not in SECRET_ALGORITHMS and self._keys:
                if key := await self._keys.find(header.get("kid")):
                    return key.key
                raise Unauthorized("The token is signed with an unknown key.")
        raise Unauthorized("The token's signing algorithm is not accepted.")

    def _identity(self, claims: Json, now: float) -> Identity:
        settings = self._settings
        # The leeway is for an issuer whose clock runs ahead, not for old tokens.
        if not isinstance(claims["exp"], int | float) or claims["exp"] <= now:
            raise Unauthorized("The token has expired.")
        named = claims.get(settings.jwt_audience_claim)
        audiences = named if isinstance(named, list) else [named]
        if settings.jwt_audience and not any(a in settings.jwt_audience for a in audiences):
            raise Unauthorized("The token is for another audience.")
        user = claims.get(settings.jwt_user_claim)
        if type(user) is int:
            user = str(user)
        if not is_user(user):
            raise Unauthorized(f"The token's `{settings.jwt_user_claim}` claim names no user.")
        return Identity(user, claims["exp"])


def make_token(settings: Settings, user: str, seconds: float) -> str:
    algorithms = [a for a in settings.jwt_algorithms if a in SECRET_ALGORITHMS]
    if not (settings.jwt_secret and algorithms):
        raise SetupError(f"Making a token needs {PREFIX}JWT_SECRET and an HS algorithm.")
    if not is_user(user):
        raise SetupError(f"A user is 1 to {MAX_USER_LENGTH} characters, none a control character.")
    claims: Json = {settings.jwt_user_claim: user, "exp": int(time.time() + seconds)}
    if settings.jwt_issuer:
        claims["iss"] = settings.jwt_issuer
    if settings.jwt_audience:
        claims[settings.jwt_audience_claim] = settings.jwt_audience[0]
    return jwt.encode(claims, settings.jwt_secret, algorithms[0])
