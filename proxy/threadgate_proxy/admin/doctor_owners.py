"""Counting ownerless threads, and looking for the metadata key that says whose they are."""

import re
import shlex
from collections import Counter, defaultdict

from threadgate_contracts import keys
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.admin.terminal import counted
from threadgate_proxy.admin.walking import Walk
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.owner import RUNTIME_KEYS, as_name
from threadgate_proxy.model.titles import TitleKey

# Clients choose metadata, so what is remembered of it has to be bounded.
MAX_KEYS = 200
MAX_USERS = 100
SHOWN_KEYS = 5

_OWNER_NAME = re.compile(
    r"(^|.*[\W_])(user|owner|author|creator|created.?by|account|customer|member|sub|uid|email)"
    r".?(id|uuid|name|email)?",
    re.IGNORECASE,
)
_TITLE_KEYS = ("title", "name", "thread_title", "custom_title", "display_name", "displayName")
# What Runtimes write when they know no user.
_NOBODY = ("anonymous", "system", "langgraph-studio-user")


class _Clues:
    def __init__(self) -> None:
        self.threads: Counter[str] = Counter()
        self.users: dict[str, set[str]] = defaultdict(set)

    def add(self, metadata: Json) -> None:
        for key, value in metadata.items():
            user = as_name(value)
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


async def check_owners(findings: Findings, walk: Walk, title_key: str) -> None:
    owned = ownerless = 0
    clues, titled = _Clues(), Counter[str]()
    async for page in walk.pages():
        for metadata in (thread.metadata for thread in page):
            titled.update(key for key in _TITLE_KEYS if TitleKey(key).title_in(metadata))
            if walk.ownership.of(metadata):
                owned += 1
            elif metadata.get("graph_id") != keys.TITLER_GRAPH:
                ownerless += 1
                clues.add(metadata)
    for key, count in titled.most_common(0 if title_key else 1):
        findings.warning(
            f"Titles in the metadata key `{key}` are ignored ({counted(count)}).",
            f"If those are your users' renames, set THREADGATE_TITLE_KEY={key}.",
        )
    counts = f"{owned:,} owned, {ownerless:,} ownerless."
    if ownerless:
        findings.warning(f"{counts} No user can see an ownerless thread.", *clues.remedies())
    else:
        findings.ok(counts)
