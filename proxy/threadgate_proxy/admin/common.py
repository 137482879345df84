"""What the commands share: opening the services, walking threads, and working side by side."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from threadgate_proxy.runtime.client import Refused
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.services import Services, open_services
from threadgate_proxy.settings import Settings
from threadgate_proxy.sync.merge import owner_of

T = TypeVar("T")
R = TypeVar("R")

# Few enough to leave the Runtime to its users.
AT_ONCE = 4
# What a Runtime answers on a route that it lacks or has no licence for.
NOT_OFFERED = (403, 404, 405, 501)


@asynccontextmanager
async def opened(settings: Settings, *, scratch_index: bool = False) -> AsyncIterator[Services]:
    """With a scratch index, the real one is neither needed nor made."""
    async with AsyncExitStack() as stack:
        if scratch_index:
            folder = stack.enter_context(TemporaryDirectory(prefix="threadgate-"))
            settings = settings.model_copy(update={"database_url": f"{folder}/index.db"})
        yield await stack.enter_async_context(open_services(settings))


async def pages(services: Services, user: str | None = None) -> AsyncIterator[list[Thread]]:
    """The stamps of all threads, or of one user's, oldest first."""
    key = services.settings.owner_key
    await services.search.newest()  # shows which queries are on offer
    async for page, _ in services.search.walk({"metadata": {key: user}} if user else None):
        # A Runtime's filter is not trusted to be exact.
        yield [thread for thread in page if user in (None, owner_of(thread, key))]


async def count_threads(services: Services, user: str | None = None) -> int | None:
    """None on a Runtime that cannot count."""
    query = {"metadata": {services.settings.owner_key: user}} if user else {}
    try:
        return int(await services.runtime.call("POST", "/threads/count", query, answer=int))
    except Refused as refusal:
        if refusal.answered in NOT_OFFERED:
            return None
        raise


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


async def for_each(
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
