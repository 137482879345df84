"""Callers other than a plain user: a tenant's member, a backend, and any set of headers."""

import secrets

from tests.support.users import User

SERVICE_KEY = secrets.token_hex(32)
TENANTS = {"jwt_tenant_claim": "org", "service_keys": SERVICE_KEY}


def with_headers(proxy, headers, name=None):
    """A user who sends these headers and no token."""
    user = proxy.user(name)
    del user.http.headers["Authorization"]
    user.http.headers = {**user.http.headers, **headers}
    return user


def bearer(proxy, token) -> User:
    return with_headers(proxy, {"Authorization": f"Bearer {token}"})


def backend(proxy, name=None, tenant=None, key=SERVICE_KEY):
    named = {"X-Threadgate-User": name, "X-Threadgate-Tenant": tenant}
    headers = {header: value.encode() for header, value in named.items() if value}
    return with_headers(proxy, {"Authorization": f"Bearer {key}", **headers}, name)


def in_tenants(proxy, *tenants):
    """One new person, once in each tenant. None is no tenant."""
    name = f"user-{secrets.token_hex(4)}"
    return [proxy.user(name, **({"org": tenant} if tenant else {})) for tenant in tenants]


async def status(user, path="/previews", **options):
    return (await user.http.get(path, **options)).status_code


async def named(user, *titles):
    """A listed thread for each title, made without a run."""
    ids = []
    for title in titles:
        ids.append(await user.new_thread())
        await user.rename(ids[-1], title)
    return ids
