"""Giving ownerless threads an owner, without moving them in any list."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from threadgate_proxy.admin.owners_file import Problems, read_owners
from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.admin.walking import Walk, for_each
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.merge import merge, unstored_facts
from threadgate_proxy.model.owner import (
    Owner,
    as_name,
    in_words,
    is_allowed,
    owner_named,
    tenant_of,
    user_of,
)
from threadgate_proxy.model.thread import Snapshot
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.reader import Reader
from threadgate_proxy.service.sync import Sync

OWNED = "Already owned"
ANOTHERS = "Left with another owner"
DELETED = "Deleted meanwhile"


@dataclass
class Adoption:
    walk: Walk
    reader: Reader
    sync: Sync
    dry_run: bool
    # Whether any credential can name a tenant.
    has_tenants: bool
    tally: Tally = field(default_factory=Tally)

    @property
    def adopted(self) -> str:
        return "Would adopt" if self.dry_run else "Adopted"

    async def from_key(self, key: str, tenant_key: str | None) -> None:
        is_key_used = False
        with progress("Adopting", await self.walk.count()) as bar:
            async for page in self.walk.pages():
                users = {}
                for thread in page:
                    user = owner_named(
                        thread.metadata.get(key),
                        thread.metadata.get(tenant_key or self.walk.ownership.tenant_key),
                    )
                    is_key_used = is_key_used or bool(user)
                    if tenant_key and user and not tenant_of(user):
                        self.tally.add(
                            "Left as it is, with no tenant in that key", thread.thread_id
                        )
                        continue
                    if user and self._may_adopt(thread.thread_id, thread.metadata, user):
                        users[thread.thread_id] = user
                    elif not user and self.walk.ownership.of(thread.metadata):
                        self.tally.add(OWNED)
                    elif not user:
                        self.tally.add("Left ownerless, with no user in that key", thread.thread_id)
                bar.update(len(page) - len(users))
                for batch in batched(users.items(), self.reader.batch_size):
                    await self._adopt(dict(batch))
                    bar.update(len(batch))
        if self.tally.counts and not is_key_used:
            raise SetupError(
                f"No thread names a user in the metadata key {key!r}. "
                "`threadgate doctor` shows the keys that there are."
            )

    async def from_csv(self, path: Path) -> None:
        reader, problems = self.reader, Problems(path)
        with read_owners(path) as owners:
            await self.walk.search.newest()  # shows which queries are on offer
            with progress("Checking", owners.count) as bar:
                for batch in batched(owners, reader.batch_size):
                    snapshots = await reader.read([entry.thread_id for entry in batch])
                    for thread_id, user, line in batch:
                        snapshot = snapshots.get(thread_id)
                        if snapshot is None:
                            problems.add(line, f"the Runtime has no thread {thread_id}.")
                        elif self.dry_run and self._may_adopt(thread_id, snapshot.metadata, user):
                            self.tally.add(self.adopted, f"{thread_id} for {in_words(user)}")
                    bar.update(len(batch))
            problems.raise_any()
            if not self.dry_run:
                with progress("Adopting", owners.count) as bar:
                    for batch in batched(owners, reader.batch_size):
                        await self._adopt({entry.thread_id: entry.user for entry in batch})
                        bar.update(len(batch))

    def _may_adopt(self, thread_id: str, metadata: Json, owner: Owner) -> bool:
        """Counts the thread if it may not. Even an owner that no token can name keeps it."""
        if tenant_of(owner) and not self.has_tenants:
            raise SetupError(
                "No one could reach a thread that has a tenant: "
                "set THREADGATE_JWT_TENANT_CLAIM or THREADGATE_SERVICE_KEYS first."
            )
        ownership = self.walk.ownership
        user, tenant = metadata.get(ownership.key), metadata.get(ownership.tenant_key)
        has_room = tenant in (None, "") or as_name(tenant) == tenant_of(owner)
        if is_allowed(owner, ownership.of(metadata)):
            self.tally.add(OWNED)
        elif has_room and (user in (None, "") or as_name(user) == user_of(owner)):
            return True
        else:
            self.tally.add(ANOTHERS, thread_id)
        return False

    async def _adopt(self, users: Mapping[str, Owner]) -> None:
        if self.dry_run:
            for thread_id, user in users.items():
                self.tally.add(self.adopted, f"{thread_id} for {in_words(user)}")
            return
        # The Runtime has no compare-and-set, so each owner is read again just before the write.
        snapshots = await self.reader.read(list(users))
        await for_each(users, lambda id_: self._give(snapshots.get(id_), users[id_]))
        await self.sync.refresh_many(list(users))

    async def _give(self, snapshot: Snapshot | None, owner: Owner) -> None:
        if snapshot is None:
            self.tally.add(DELETED)
        elif self._may_adopt(snapshot.thread_id, snapshot.metadata, owner):
            # This patch moves `updated_at`, so the same patch stores the thread's place.
            facts = unstored_facts(merge(None, snapshot, owner))
            facts |= self.walk.ownership.metadata_for(owner)
            is_there = await threads.patch(self.walk.runtime, snapshot.thread_id, facts)
            self.tally.add(self.adopted if is_there else DELETED)
