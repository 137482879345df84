"""Finding the token in a request, and whom a backend acts as."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from threadgate_proxy.model.errors import Forbidden, Unauthorized
from threadgate_proxy.model.owner import NAME_RULE, NOBODY, Owner, owner_named

USER_HEADER = "X-Threadgate-User"
TENANT_HEADER = "X-Threadgate-Tenant"


class Credential(NamedTuple):
    token: str
    header: str
    cookie: str = ""

    @property
    def as_headers(self) -> dict[str, str]:
        """Also where it came in, since that is where a service may be used to finding it."""
        as_sent = f"{self.cookie}={self.token}" if self.cookie else self.token
        return {self.header: as_sent, "Authorization": f"Bearer {self.token}"}


@dataclass
class Credentials:
    token_header: str
    token_cookie: str
    origins: Collection[str]

    def find(self, request: web.BaseRequest) -> Credential:
        """`Authorization` goes first: a pass-through server may add an `x-api-key` of its own."""
        headers = request.headers
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if token and scheme.lower() == "bearer":
            return Credential(token.strip(), "Authorization")
        if self.token_header and (token := headers.get(self.token_header, "")):
            return Credential(token.removeprefix("Bearer "), self.token_header)
        if self.token_cookie and (token := request.cookies.get(self.token_cookie, "")):
            self._check_origin(request)
            return Credential(token, "Cookie", self.token_cookie)
        if token := headers.get("x-api-key", ""):
            return Credential(token, "x-api-key")
        raise Unauthorized("No token: send one as `Authorization: Bearer …` or `x-api-key`.")

    def _check_origin(self, request: web.BaseRequest) -> None:
        """A browser attaches cookies to requests that other sites make, too."""
        origin = request.headers.get("Origin")
        if origin is None:
            is_trusted = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        else:
            is_trusted = origin in self.origins or origin.partition("://")[2] == request.host
        if not is_trusted:
            raise Forbidden("Cookies are not accepted from this origin (THREADGATE_CORS_ORIGINS).")


def acted_as(request: web.BaseRequest, *, is_required: bool) -> Owner:
    users, tenants = (request.headers.getall(name, [""]) for name in (USER_HEADER, TENANT_HEADER))
    # A gateway that adds its header beside a client's must not have the client's believed.
    owner = owner_named(*users, *tenants) if len(users) == len(tenants) == 1 else NOBODY
    if is_required and not owner:
        raise Unauthorized(f"A service key acts as the one user in {USER_HEADER}: {NAME_RULE}.")
    return owner
