"""This process among the others on one index: its heartbeat, and the turn at sync."""

import asyncio
import secrets
from collections.abc import Callable

from threadgate_proxy.index import leases
from threadgate_proxy.index.index import Index

BEAT_SECONDS = 1
LEASE_SECONDS = 4
SYNC_LEASE = "sync"


class Replica:
    def __init__(self, index: Index) -> None:
        self.name = f"replica-{secrets.token_hex(6)}"
        self._index = index
        self._sync_tasks: list[asyncio.Task[None]] = []

    async def beat(self, start_sync: Callable[[], list[asyncio.Task[None]]]) -> None:
        """Renews this replica's leases, and runs sync for just as long as it holds that one."""
        is_leader = False
        try:
            async with asyncio.timeout(LEASE_SECONDS - BEAT_SECONDS):
                await self._take(self.name)
                is_leader = await self._take(SYNC_LEASE)
        finally:
            if not is_leader:
                while self._sync_tasks:
                    self._sync_tasks.pop().cancel()
        if is_leader and not self._sync_tasks:
            self._sync_tasks = start_sync()

    async def leave(self) -> None:
        async with self._index.database.transaction() as sql:
            await leases.release(sql, self.name)

    async def _take(self, lease: str) -> bool:
        """One to a transaction, so that a wait for the sync lease cannot undo the heartbeat."""
        async with self._index.database.transaction() as sql:
            return await leases.take(sql, lease, self.name, LEASE_SECONDS)
