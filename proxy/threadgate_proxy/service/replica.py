"""This process among the others on one index: its heartbeat, and the turn at sync."""

import asyncio
import secrets
from collections.abc import Callable

from threadgate_proxy.store import leases
from threadgate_proxy.store.index import Index

BEAT_SECONDS = 1
LEASE_SECONDS = 4
PREFIX = "replica-"
SYNC_LEASE = "sync"


class Replica:
    def __init__(self, index: Index) -> None:
        self.name = f"{PREFIX}{secrets.token_hex(6)}"
        self._index = index
        self._sync_tasks: list[asyncio.Task[None]] = []

    async def beat(self, start_sync: Callable[[], list[asyncio.Task[None]]]) -> None:
        """Renews this replica's leases, and runs sync for just as long as it holds that one."""
        is_leader = False
        try:
            async with asyncio.timeout(LEASE_SECONDS - BEAT_SECONDS):
                await leases.take(self._index, self.name, self.name, LEASE_SECONDS)
                is_leader = await leases.take(self._index, SYNC_LEASE, self.name, LEASE_SECONDS)
        finally:
            if not is_leader:
                while self._sync_tasks:
                    self._sync_tasks.pop().cancel()
        if is_leader and not self._sync_tasks:
            self._sync_tasks = start_sync()

    async def count_all(self) -> int:
        return max(1, len(await leases.named(self._index, PREFIX)))

    async def leave(self) -> None:
        await leases.release(self._index, self.name)
