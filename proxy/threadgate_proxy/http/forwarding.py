"""Which of a client's headers go on to the Runtime."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import lru_cache

from threadgate_proxy.common.logs import log

ALWAYS = ("accept", "accept-language", "last-event-id", "prefer", "user-agent")
TO_CUSTOM_ROUTES = (
    *("content-type", "range", "if-range", "if-match", "if-none-match", "if-modified-since"),
    *("if-unmodified-since", "idempotency-key", "x-idempotency-key"),
)
# The Runtime or the proxy trusts these to say who is calling, or how the request is framed.
NEVER = (
    *("authorization", "proxy-*", "cookie", "x-api-key", "x-auth-scheme", "x-service-key"),
    *("x-user-id", "x-tenant-id", "x-encryption-context", "x-threadgate-*", "threadgate_*"),
    *("user_id", "tenant_id", "user_claims", "store_namespace", "langgraph_*", "__*"),
    *("thread_id", "run_id", "graph_id", "assistant_id", "cron_id", "checkpoint_*"),
    *("host", "connection", "keep-alive", "upgrade", "te", "trailer", "transfer-encoding"),
    *("expect", "content-*", "accept-encoding", "sec-websocket-*", "x-request-id"),
    *("traceparent", "tracestate"),
)
MAX_NAMED = 100


def matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, filter(None, patterns))), re.IGNORECASE)


class Forwarding:
    def __init__(
        self,
        patterns: Sequence[str],
        token_header: str,
        own_headers: Mapping[str, str],
        forwards_tokens: bool,
    ) -> None:
        self.own_headers = own_headers
        self.forwards_tokens = forwards_tokens
        self._passed = matcher([*ALWAYS, *patterns]).match
        self._never = matcher([*NEVER, token_header]).match
        self._named: set[str] = set()
        self._is_passed = lru_cache(MAX_NAMED)(self._judge)

    def passed(self, given: Mapping[str, str]) -> dict[str, str]:
        headers: dict[str, str] = {}
        for name, value in given.items():
            if self._is_passed(name) and value.isprintable():
                key = name.lower()
                headers[key] = f"{headers[key]}, {value}" if key in headers else value
        return headers

    def _judge(self, name: str) -> bool:
        if self._never(name):
            return False
        if self._passed(name):
            return True
        if name[:2] in ("x-", "X-"):
            self._name_once(name.lower()[:100])
        return False

    def _name_once(self, name: str) -> None:
        if name not in self._named and len(self._named) < MAX_NAMED:
            self._named.add(name)
            log.warning("The header %s is dropped. THREADGATE_FORWARD_HEADERS passes it on.", name)
