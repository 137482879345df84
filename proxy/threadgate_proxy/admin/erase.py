"""Removing all that the Runtime and the index hold of one user."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, urlencode

from threadgate_proxy.admin.common import NOT_OFFERED, batches, for_each, pages
from threadgate_proxy.admin.terminal import counted, progress
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import SetupError
from threadgate_proxy.gate import streams
from threadgate_proxy.gate.store import is_under, namespace_of
from threadgate_proxy.runtime import scans
from threadgate_proxy.runtime.client import Refused
from threadgate_proxy.services import Services

MAX_ROUNDS = 4
# Aegra answers with two labels of its own in front of each namespace.
SCOPE_LENGTH = 2


class Item(NamedTuple):
    namespace: tuple[str, ...]
    key: str


@dataclass
class Belongings:
    """Only names are held, never content."""

    threads: set[str] = field(default_factory=set)
    crons: set[str] = field(default_factory=set)
    items: set[Item] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.threads or self.crons or self.items)

    def __str__(self) -> str:
        threads, crons = counted(len(self.threads)), counted(len(self.crons), "cron")
        return f"{threads}, {crons} and {counted(len(self.items), 'store item')}"


@dataclass
class Erasure:
    services: Services
    user: str
    erased: Belongings = field(default_factory=Belongings)
    # What could not be looked into.
    gaps: set[str] = field(default_factory=set)

    async def survey(self) -> Belongings:
        threads = {t.thread_id async for page in pages(self.services, self.user) for t in page}
        return Belongings(threads, await self._crons(threads), await self._items())

    async def run(self) -> None:
        """A cron or a run may write while it is being stopped, so it looks until it finds none."""
        for _ in range(MAX_ROUNDS):
            found = await self.survey()
            indexed = await self._indexed()
            if not found and not indexed:
                await self._clear_index()
                return
            await for_each(found.crons, self._delete_cron)
            await self._delete_threads(found.threads | indexed)
            await for_each(found.items, self._delete_item)
        raise SetupError(
            f"After {MAX_ROUNDS} rounds there were still {found} to erase. Something keeps making "
            "them: end the user's sign-in, then run this again."
        )

    async def _crons(self, threads: set[str]) -> set[str]:
        """A cron from before the proxy has no owner, and goes with its thread."""
        found = set()
        try:
            async for cron in scans.scan(self.services.runtime, "/runs/crons/search", {}):
                owner = (cron.get("metadata") or {}).get(self.services.settings.owner_key)
                if owner == self.user or (not owner and cron.get("thread_id") in threads):
                    found.add(cron["cron_id"])
        except Refused as refusal:
            if refusal.answered not in NOT_OFFERED:
                raise
            self.gaps.add(f"The Runtime offers no crons (it answered {refusal.answered}).")
        return found

    async def _items(self) -> set[Item]:
        template = self.services.settings.store_namespace
        root = namespace_of(template, self.user) if template else None
        if root is None:
            cause = "this user has no namespace" if template else "STORE_NAMESPACE is not set"
            self.gaps.add(f"The store was left alone: {cause}.")
            return set()
        found, offset = set(), 0
        query = {"namespace_prefix": root, "limit": scans.PAGE, "refresh_ttl": False}
        while page := await self._search_store({**query, "offset": offset}):
            found |= {own for item in page if (own := await self._own_item(item, root))}
            offset += len(page)
        return found

    async def _search_store(self, query: Json) -> list[Json]:
        found = await self.services.runtime.call("POST", "/store/items/search", query, answer=dict)
        return list(found["items"])

    async def _own_item(self, item: Json, root: list[str]) -> Item | None:
        """Some stores match a prefix as text, so that a search for `ann` finds `anna` too."""
        labels, key = item["namespace"], item["key"]
        if not is_under(root, labels):
            return None
        if labels[: len(root)] != root:
            # Behind a scope, or deep inside `anna`: only the first is found by the user's own name.
            labels = labels[SCOPE_LENGTH:]
            name = urlencode({"namespace": ".".join(labels), "key": key})
            if not await self.services.runtime.find(f"/store/items?{name}"):
                return None
        return Item(tuple(labels), key)

    async def _indexed(self) -> set[str]:
        query = "SELECT thread_id FROM threads WHERE owner = $1"
        return {id_ for (id_,) in await self.services.index.database.fetch(query, self.user)}

    async def _delete_cron(self, cron_id: str) -> None:
        await self._delete(f"/runs/crons/{quote(cron_id, safe='')}")
        self.erased.crons.add(cron_id)

    async def _delete_item(self, item: Item) -> None:
        await self._delete("/store/items", item._asdict())
        self.erased.items.add(item)

    async def _delete(self, target: str, body: Json | None = None) -> None:
        try:
            await self.services.runtime.call("DELETE", target, body, answer=None)
        except Refused as refusal:
            if refusal.answered != 404:
                raise

    async def _delete_threads(self, thread_ids: set[str]) -> None:
        if not thread_ids:
            return
        mirror = self.services.mirror
        with progress("Erasing", len(thread_ids)) as bar:
            for batch in batches(thread_ids, self.services.reader.batch_size):
                # The Runtime has the last word on whose each one is.
                rows = [row for _, row in await mirror.refresh_many(batch)]
                own = [row.thread_id for row in rows if row.owner == self.user]
                await for_each(own, mirror.delete)
                self.erased.threads.update(own)
                bar.update(len(batch))

    async def _clear_index(self) -> None:
        """Jobs went with their threads. What is left is the record that these were deleted."""
        if self.erased.threads:
            # Serving proxies cut the user's open streams once they see that record.
            await asyncio.sleep(4 * streams.CHECK_SECONDS)
        async with self.services.index.database.transaction() as sql:
            deleted = "SELECT thread_id FROM changes WHERE owner = $1"
            query = f"DELETE FROM threads WHERE thread_id IN ({deleted}) AND length(owner) = 0"
            await sql.fetch(query, self.user)
            for table in ("marks", "owners", "changes"):
                await sql.fetch(f"DELETE FROM {table} WHERE owner = $1", self.user)
            await sql.announce([self.user])
