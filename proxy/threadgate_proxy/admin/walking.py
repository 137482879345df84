"""What the commands share: walking the Runtime's threads, and working side by side."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from threadgate_proxy.model.owner import Owner, Ownership, is_allowed
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.search import Search
from threadgate_proxy.runtime.threads import RuntimeThread

# Few enough to leave the Runtime to its users.
AT_ONCE = 4


@dataclass
class Walk:
    runtime: Runtime
    search: Search
    ownership: Ownership

    async def pages(self, owner: Owner | None = None) -> AsyncIterator[list[RuntimeThread]]:
        """All threads, or one owner's, oldest first."""
        await self.search.newest()  # shows which queries are on offer
        async for page, _ in self.search.walk(
            {"metadata": self.ownership.filter(owner)} if owner else None
        ):
            # A Runtime's filter is not trusted to be exact.
            yield [t for t in page if not owner or is_allowed(owner, self.ownership.of(t.metadata))]

    async def count(self, owner: Owner | None = None) -> int | None:
        return await threads.count(self.runtime, self.ownership.filter(owner) if owner else {})


async def for_each[T, R](
    items: Iterable[T],
    work: Callable[[T], Coroutine[Any, Any, R]],
    done: Callable[[R], object] = lambda result: None,
    at_once: int = AT_ONCE,
) -> None:
    """`done` gets the results in the items' order. The first failure ends all the work."""
    tasks: deque[asyncio.Task[R]] = deque()
    try:
        for item in items:
            if len(tasks) == at_once:
                done(await tasks.popleft())
            tasks.append(asyncio.create_task(work(item)))
        while tasks:
            done(await tasks.popleft())
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
