"""A PostgreSQL URL as hosts hand it out, in the terms that asyncpg takes."""

import os
import ssl
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from threadgate_proxy.model.errors import SetupError

# These tune libpq or another driver, and change nothing that the index relies on.
_IGNORED = (
    *("keepalives", "tcp_user_timeout", "gssencmode", "sslcompression", "sslsni", "pgbouncer"),
    *("connection_limit", "pool_timeout", "supa", "uselibpqcompat"),
)


@cache
def connect_options(url: str) -> dict[str, Any]:
    """asyncpg sends every parameter that it does not know to the server, as a setting."""
    base, _, query = url.partition("?")
    given = {k: v for k, v in parse_qsl(query) if not k.startswith(_IGNORED)}
    options: dict[str, Any] = {}
    if seconds := given.pop("connect_timeout", None):
        if not seconds.isdecimal():
            raise SetupError("THREADGATE_DATABASE_URL: `connect_timeout` must be whole seconds.")
        options |= {"timeout": int(seconds)} if int(seconds) else {}
    # asyncpg cannot bind a password to the channel. A verified certificate guards against the same.
    if given.pop("channel_binding", None) == "require" and given.get("sslmode") != "verify-ca":
        given["sslmode"] = "verify-full"
    if given.get("sslrootcert") == "system":
        given |= {"sslmode": "verify-full", "sslrootcert": ""}
    for name in ("sslrootcert", "sslcert", "sslkey"):
        if given.get(name) and not os.path.isfile(given[name]):
            raise SetupError(f"THREADGATE_DATABASE_URL: `{name}` names no file.")
    if given.get("sslmode") == "verify-full" and not (
        given.get("sslrootcert") or _has_libpq_root(given)
    ):
        options["ssl"] = ssl.create_default_context()
    return {**options, "dsn": f"{base}?{urlencode({k: v for k, v in given.items() if v})}"}


def _has_libpq_root(given: dict[str, str]) -> bool:
    is_elsewhere = (
        "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    )
    return "sslcert" in given or ("sslrootcert" not in given and is_elsewhere)
