"""Counting ownerless threads, and looking for the metadata key that says whose they are."""

import re
import shlex
from collections import Counter, defaultdict

from threadgate_contracts import keys
from threadgate_proxy.admin.adopt import user_under
from threadgate_proxy.admin.common import pages
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.admin.terminal import counted
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.services import Services
from threadgate_proxy.settings import RUNTIME_KEYS
from threadgate_proxy.sync.merge import owner_of

# Clients choose metadata, so what is remembered of it has to be bounded.
MAX_KEYS = 200
MAX_USERS = 100
SHOWN_KEYS = 5

_OWNER_NAME = re.compile(
    r"(^|.*[\W_])(user|owner|author|creator|created.?by|account|customer|member|sub|uid|email)"
    r".?(id|uuid|name|email)?",
    re.IGNORECASE,
)
# What Runtimes write when they know no user.
_NOBODY = ("anonymous", "system", "langgraph-studio-user")


class _Clues:
    def __init__(self) -> None:
        self.threads: Counter[str] = Counter()
        self.users: dict[str, set[str]] = defaultdict(set)

    def add(self, thread: Thread) -> None:
        for key in thread.metadata or {}:
            user = user_under(thread, key)
            has_room = key in self.threads or len(self.threads) < MAX_KEYS
            if user and user not in _NOBODY and has_room and not key.startswith(keys.PREFIX):
                self.threads[key] += 1
                if len(self.users[key]) < MAX_USERS:
                    self.users[key].add(user)

    def remedies(self) -> list[str]:
        common = [key for key, _ in self.threads.most_common()]
        likely = [key for key in common if _OWNER_NAME.fullmatch(key)][:SHOWN_KEYS]
        others = [key for key in common if key not in RUNTIME_KEYS][:SHOWN_KEYS]
        if likely:
            return [
                f"`{key}` looks like their owner ({self._spread(key)}): "
                f"threadgate adopt --from-key {shlex.quote(key)} --dry-run"
                for key in likely
            ]
        found = [f"They have the metadata key `{key}` ({self._spread(key)})." for key in others]
        return [*found, "Name their owners with `threadgate adopt`, by --csv or --from-key."]

    def _spread(self, key: str) -> str:
        users = len(self.users[key])
        more = " or more" if users == MAX_USERS else ""
        return f"{counted(self.threads[key])}, {counted(users, 'value')}{more}"


async def check_owners(findings: Findings, services: Services) -> None:
    owned = ownerless = 0
    clues = _Clues()
    async for page in pages(services):
        for thread in page:
            if owner_of(thread, services.settings.owner_key):
                owned += 1
            elif (thread.metadata or {}).get("graph_id") != keys.TITLER_GRAPH:
                ownerless += 1
                clues.add(thread)
    counts = f"{owned:,} owned, {ownerless:,} ownerless."
    if ownerless:
        findings.warning(f"{counts} No user can see an ownerless thread.", *clues.remedies())
    else:
        findings.ok(counts)
