"""Giving ownerless threads an owner, without moving them in any list."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from threadgate_proxy import canonical
from threadgate_proxy.admin.common import batches, count_threads, for_each, pages
from threadgate_proxy.admin.owners_file import Problems, read_owners
from threadgate_proxy.admin.terminal import Tally, progress
from threadgate_proxy.errors import SetupError
from threadgate_proxy.runtime.client import Refused
from threadgate_proxy.runtime.reader import Snapshot
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.services import Services
from threadgate_proxy.sync.merge import merge, owner_of, unstored_facts

OWNED = "Already owned"
ANOTHERS = "Left with another owner"
DELETED = "Deleted meanwhile"


def user_under(thread: Thread, key: str) -> str | None:
    """A whole number names the same user as it does in a token."""
    value = (thread.metadata or {}).get(key)
    value = str(value) if type(value) is int else value
    return value if canonical.is_user(value) else None


@dataclass
class Adoption:
    services: Services
    dry_run: bool
    tally: Tally = field(default_factory=Tally)

    @property
    def adopted(self) -> str:
        return "Would adopt" if self.dry_run else "Adopted"

    async def from_key(self, key: str) -> None:
        is_key_used = False
        with progress("Adopting", await count_threads(self.services)) as bar:
            async for page in pages(self.services):
                users = {}
                for thread in page:
                    user = user_under(thread, key)
                    is_key_used = is_key_used or user is not None
                    if user and self._may_adopt(thread, user):
                        users[thread.thread_id] = user
                    elif not user and owner_of(thread, self.services.settings.owner_key):
                        self.tally.add(OWNED)
                    elif not user:
                        self.tally.add("Left ownerless, with no user in that key", thread.thread_id)
                bar.update(len(page) - len(users))
                for batch in batches(users.items(), self.services.reader.batch_size):
                    await self._adopt(dict(batch))
                    bar.update(len(batch))
        if self.tally.counts and not is_key_used:
            raise SetupError(
                f"No thread names a user in the metadata key {key!r}. "
                "`threadgate doctor` shows the keys that there are."
            )

    async def from_csv(self, path: Path) -> None:
        reader, problems = self.services.reader, Problems(path)
        with read_owners(path) as owners:
            await self.services.search.newest()  # shows which queries are on offer
            with progress("Checking", owners.count) as bar:
                for batch in batches(owners, reader.batch_size):
                    snapshots = await reader.read([entry.thread_id for entry in batch])
                    for thread_id, user, line in batch:
                        snapshot = snapshots[thread_id]
                        if snapshot is None:
                            problems.add(line, f"the Runtime has no thread {thread_id}.")
                        elif self.dry_run and self._may_adopt(snapshot.thread, user):
                            self.tally.add(self.adopted, f"{thread_id} for {user}")
                    bar.update(len(batch))
            problems.raise_any()
            if not self.dry_run:
                with progress("Adopting", owners.count) as bar:
                    for batch in batches(owners, reader.batch_size):
                        await self._adopt({entry.thread_id: entry.user for entry in batch})
                        bar.update(len(batch))

    def _may_adopt(self, thread: Thread, user: str) -> bool:
        """Counts the thread if it may not. Even an owner that no token can name keeps it."""
        key = self.services.settings.owner_key
        if owner_of(thread, key) == user:
            self.tally.add(OWNED)
        elif (thread.metadata or {}).get(key) in (None, "") or user_under(thread, key) == user:
            return True
        else:
            self.tally.add(ANOTHERS, thread.thread_id)
        return False

    async def _adopt(self, users: Mapping[str, str]) -> None:
        if self.dry_run:
            for thread_id, user in users.items():
                self.tally.add(self.adopted, f"{thread_id} for {user}")
            return
        # The Runtime has no compare-and-set, so each owner is read again just before the write.
        snapshots = await self.services.reader.read(list(users))
        await for_each(users, lambda id_: self._give(snapshots[id_], users[id_]))
        await self.services.mirror.refresh_many(list(users))

    async def _give(self, snapshot: Snapshot | None, user: str) -> None:
        if snapshot is None:
            self.tally.add(DELETED)
            return
        thread, key = snapshot.thread, self.services.settings.owner_key
        if not self._may_adopt(thread, user):
            return
        thread.metadata = {**(thread.metadata or {}), key: user}
        # This patch moves `updated_at`, so the same patch stores the thread's place.
        body = {"metadata": {**unstored_facts(merge(None, snapshot, key)), key: user}}
        target = f"/threads/{thread.thread_id}"
        try:
            await self.services.runtime.call("PATCH", target, body, answer=None)
        except Refused as refusal:
            if refusal.answered != 404:
                raise
            self.tally.add(DELETED)
        else:
            self.tally.add(self.adopted)
