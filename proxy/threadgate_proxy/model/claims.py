"""From what an identity provider says of a user to who they are, and what the graph is told."""

from dataclasses import dataclass

from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Unauthorized
from threadgate_proxy.model.namespaces import root_of
from threadgate_proxy.model.owner import Identity, Owner, as_name, owner_named, tenant_of, user_of

USER_ID = "user_id"
TENANT_ID = "tenant_id"
USER_CLAIMS = "user_claims"
STORE_NAMESPACE = "store_namespace"


@dataclass(frozen=True)
class ClaimNames:
    """Each is a claim's name, or a dotted path into the claims."""

    user: str
    tenant: str
    passed: tuple[str, ...]

    def identity(self, claims: Json, expires_at: float) -> Identity:
        if not (user := as_name(_at(claims, self.user))):
            raise Unauthorized(f"The token's `{self.user}` claim names no user.")
        if not (owner := owner_named(user, _at(claims, self.tenant) if self.tenant else None)):
            raise Unauthorized(f"The token's `{self.tenant}` claim names no tenant.")
        passed = {name: value for name in self.passed if (value := _at(claims, name)) is not None}
        return Identity(owner, expires_at, passed)

    def claims_of(self, owner: Owner) -> Json:
        tenant = {self.tenant: tenant_of(owner)} if tenant_of(owner) else {}
        return {self.user: user_of(owner), **tenant}


@dataclass(frozen=True)
class Introduction:
    """What a graph finds in `configurable` about its caller. A client can set none of it."""

    has_tenants: bool
    passes_claims: bool
    store_template: str

    def of(self, owner: Owner, claims: Json) -> Json:
        """None stands for a key that is kept from the client, and has no value."""
        told: Json = {USER_ID: user_of(owner)}
        if self.has_tenants or tenant_of(owner):
            told[TENANT_ID] = tenant_of(owner)
        if self.passes_claims:
            told[USER_CLAIMS] = claims
        if self.store_template:
            told[STORE_NAMESPACE] = root_of(self.store_template, owner).labels
        return told


def _at(claims: object, path: str) -> object:
    """A name may hold dots itself, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (
        _at(value, path.removeprefix(f"{name}."))
        for name, value in claims.items()
        if path.startswith(f"{name}.")
    )
    return next((value for value in inner if value is not None), None)
