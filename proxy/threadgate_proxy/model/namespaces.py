"""Each owner's own part of the Runtime's store."""

import re
from dataclasses import dataclass

from threadgate_proxy.model.errors import Forbidden, Invalid
from threadgate_proxy.model.owner import SEPARATOR, Owner, tenant_of, user_of

Namespace = list[str]

NO_TENANT = "%00"
# The Runtime splits labels at dots, and reads a lone star as a wildcard.
_ESCAPES = str.maketrans({"%": "%25", ".": "%2E", "*": "%2A", SEPARATOR: "%1F"})
_NEEDS_ESCAPES = re.compile(rf"[.{SEPARATOR}]|%(25|2E|2A|1F|00)|\A\*\Z")


@dataclass(frozen=True)
class Root:
    labels: Namespace
    # With the ids as they are, which a client may send instead.
    plain: Namespace

    def holds(self, found: Namespace) -> bool:
        """Some Runtimes answer with a scope of their own, `users` and an identity, in front."""
        scoped = found[2:] if found[:1] == ["users"] else []
        return self.labels in (found[: len(self.labels)], scoped[: len(self.labels)])

    def inside(self, given: object) -> Namespace:
        if not isinstance(given, list) or not all(type(label) is str for label in given):
            raise Invalid("A namespace is a list of strings.")
        start, rest = given[: len(self.labels)], given[len(self.labels) :]
        if start not in (self.labels, self.plain):
            raise Forbidden(
                f"The namespace must start with {self.labels} (THREADGATE_STORE_NAMESPACE)."
            )
        if any("." in label for label in rest):
            raise Invalid("A namespace's labels hold no dots.")
        return self.labels + rest

    def inside_joined(self, given: str) -> Namespace:
        start = ".".join(self.plain)
        if f"{given}.".startswith(f"{start}."):
            given = ".".join(self.labels) + given.removeprefix(start)
        return self.inside(given.split("."))

    def narrowed(self, prefix: object) -> Namespace:
        """A search from above the owner's namespace looks only inside it."""
        above = [
            labels[:length] for labels in (self.labels, self.plain) for length in range(len(labels))
        ]
        return self.labels if not prefix or prefix in above else self.inside(prefix)


def root_of(template: str, owner: Owner) -> Root:
    if not template:
        raise Forbidden("The store is closed. THREADGATE_STORE_NAMESPACE opens it.")
    parts, user, tenant = template.split("/"), user_of(owner), tenant_of(owner)
    # Where the template has no place for the tenant, it goes with the user.
    labels = {"{user}": _label(user if "{tenant}" in parts else owner)}
    labels["{tenant}"] = _label(tenant) if tenant else NO_TENANT
    plain = {"{user}": user, "{tenant}": tenant or NO_TENANT}
    return Root([labels.get(p, p) for p in parts], [plain.get(p, p) for p in parts])


def _label(name: str) -> str:
    """No two names share one: only those that are escaped hold an escape."""
    return name.translate(_ESCAPES) if _NEEDS_ESCAPES.search(name) else name
