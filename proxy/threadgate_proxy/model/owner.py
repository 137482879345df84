"""Who a thread belongs to, and who is asking for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, NewType, Protocol, TypeGuard

from threadgate_contracts import keys
from threadgate_proxy.model.canonical import Json

# A user and their tenant as one text. With no tenant, it is just the user.
Owner = NewType("Owner", str)
NOBODY = Owner("")
# No name can hold it.
SEPARATOR = "\x1f"

# The Runtime writes these metadata keys itself.
RUNTIME_KEYS = ("graph_id", "assistant_id", "thread_name", "run_id", "thread_id", "created_by")
# Where the Runtime's documented auth handler keeps its user.
AUTH_OWNER_KEY = "owner"
MAX_NAME_LENGTH = 255
NAME_RULE = f"1 to {MAX_NAME_LENGTH} characters, none a control character"
_NAME = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff]{{1,{MAX_NAME_LENGTH}}}")


def is_name(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_NAME.fullmatch(value)) and not value.isspace()


def as_name(value: object) -> str | None:
    """A whole number names the same user in a claim and in metadata."""
    value = str(value) if type(value) is int else value
    return value if is_name(value) else None


def owner_named(user: object, tenant: object = None) -> Owner:
    """Nobody, if either is given and is no name."""
    user_name, tenant_name = as_name(user), as_name(tenant)
    if not user_name or (tenant not in (None, "") and not tenant_name):
        return NOBODY
    return Owner(f"{tenant_name}{SEPARATOR}{user_name}" if tenant_name else user_name)


def user_of(owner: Owner) -> str:
    return owner.rpartition(SEPARATOR)[2]


def tenant_of(owner: Owner) -> str | None:
    return owner.rpartition(SEPARATOR)[0] or None


def in_words(owner: Owner) -> str:
    return f"{user_of(owner)} in {tenant_of(owner)}" if tenant_of(owner) else owner


def is_allowed(asking: Owner, owner: Owner) -> bool:
    """The ownership rule. What has no owner is no one's."""
    return owner != NOBODY and asking == owner


@dataclass(frozen=True)
class Ownership:
    """Where metadata names an owner: that of a thread, a cron or an assistant."""

    key: str = keys.OWNER
    tenant_key: str = keys.TENANT

    def of(self, metadata: Json | None) -> Owner:
        # A number would not be found by a search for the user.
        if not metadata or not isinstance(user := metadata.get(self.key), str):
            return NOBODY
        return owner_named(user, metadata.get(self.tenant_key))

    def metadata_for(self, owner: Owner) -> Json:
        tenant = tenant_of(owner)
        return {**self.filter(owner), self.tenant_key: tenant} if tenant else self.filter(owner)

    def passed_on(self, metadata: Json, old: Owner, new: Owner) -> Json:
        """What to write into `metadata` to give it a new owner."""
        changes = {self.key: user_of(new), self.tenant_key: tenant_of(new)}
        if metadata.get(AUTH_OWNER_KEY) == user_of(old):
            changes.setdefault(AUTH_OWNER_KEY, user_of(new))
        return changes

    def filter(self, owner: Owner) -> Json:
        """For a search. It also finds the user's threads in other tenants."""
        return {self.key: user_of(owner)}

    def is_shared_with(self, asking: Owner, metadata: Json | None) -> bool:
        """Unlike a thread, an assistant that names no user is its tenant's, or everyone's."""
        user, tenant = (metadata or {}).get(self.key), (metadata or {}).get(self.tenant_key)
        if user is None:
            return tenant is None or is_allowed(asking, owner_named(user_of(asking), tenant))
        return is_allowed(asking, self.of(metadata))

    def is_reserved(self, key: str) -> bool:
        return key in (self.key, self.tenant_key) or key.startswith(keys.PREFIX)


class Identity(NamedTuple):
    owner: Owner
    expires_at: float
    # Those that the operator passes to the graph.
    claims: Json
    # The operator's own backend, which acts as the owner.
    has_service_key: bool = False


class Caller(Protocol):
    """The user whose request is being served."""

    identity: Identity
    owner: Owner

    @property
    def token(self) -> str: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """For the Runtime, with the user's credential."""

    def hold(self, size: int) -> None:
        """Counts so many bytes of memory against the user, until the request ends."""
