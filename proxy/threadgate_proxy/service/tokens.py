"""Verifying JWTs, and making one from the shared secret."""

import time
from dataclasses import dataclass
from typing import Any

import jwt

from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import SetupError, Unauthorized
from threadgate_proxy.service.jwks import KeySet

SECRET_ALGORITHMS = ("HS256", "HS384", "HS512")
KEY_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA")
CLOCK_SKEW_SECONDS = 30


@dataclass(frozen=True)
class TokenRules:
    secret: str
    algorithms: tuple[str, ...]
    issuer: tuple[str, ...]
    audience: tuple[str, ...]
    audience_claim: str


class Verifier:
    def __init__(self, rules: TokenRules, keys: KeySet | None) -> None:
        self._rules = rules
        self._keys = keys

    def is_for(self, token: str) -> bool:
        try:
            return "alg" in jwt.get_unverified_header(token) and token.count(".") == 2
        except jwt.PyJWTError:
            return False

    async def claims(self, token: str) -> Json:
        rules, claims = self._rules, await self._decoded(token)
        # The leeway is for an issuer whose clock runs ahead, not for old tokens.
        if not isinstance(claims["exp"], int | float) or claims["exp"] <= time.time():
            raise Unauthorized("The token has expired.")
        named = claims.get(rules.audience_claim)
        audiences = named if isinstance(named, list) else [named]
        if rules.audience and not any(a in rules.audience for a in audiences):
            raise Unauthorized("The token is for another audience.")
        return claims

    async def _decoded(self, token: str) -> Json:
        try:
            header = jwt.get_unverified_header(token)
            return jwt.decode(
                token,
                jwt.Key.load(await self._key(header), header["alg"]),
                issuer=self._rules.issuer or None,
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
        except jwt.PyJWTError, TypeError, OverflowError:
            raise Unauthorized("The token is malformed or wrongly signed.") from None

    async def _key(self, header: Json) -> Any:
        algorithm = header.get("alg")
        if algorithm in self._rules.algorithms:
            if algorithm in SECRET_ALGORITHMS and self._rules.secret:
                return self._rules.secret
            if algorithm not in SECRET_ALGORITHMS and self._keys:
                if key := await self._keys.find(header.get("kid")):
                    return key.key
                raise Unauthorized("The token is signed with an unknown key.")
        raise Unauthorized("The token's signing algorithm is not accepted.")


def make_token(rules: TokenRules, naming: Json, seconds: float) -> str:
    algorithms = [a for a in rules.algorithms if a in SECRET_ALGORITHMS]
    if not (rules.secret and algorithms):
        raise SetupError("Making a token needs THREADGATE_JWT_SECRET and an HS algorithm.")
    claims: Json = {**naming, "exp": int(time.time() + seconds)}
    if rules.issuer:
        claims["iss"] = rules.issuer[0]
    if rules.audience:
        claims[rules.audience_claim] = rules.audience[0]
    return jwt.encode(claims, jwt.Key.load(rules.secret, algorithms[0]))
