"""The owner of every task that outlives a request."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from threadgate_proxy.common.logs import log
from threadgate_proxy.model.errors import ApiError


@contextmanager
def logged(what: str) -> Iterator[None]:
    """For work whose failure must not fail anything else."""
    try:
        yield
    except ApiError as error:
        log.warning("%s failed: %s", what, error.detail)
    except TimeoutError:
        log.warning("%s timed out", what)
    except Exception:
        log.exception("%s failed", what)


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class Locks:
    """A lock for each name that is in use."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._writes: set[asyncio.Task[Any]] = set()

    def spawn(self, what: str, work: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        """Starts work that may be cut short at any point."""

        async def run() -> None:
            with logged(what):
                await work()

        return self._own(run(), self._tasks)

    def every(
        self,
        seconds: float,
        what: str,
        work: Callable[[], Awaitable[object]],
        wake: asyncio.Event | None = None,
    ) -> asyncio.Task[None]:
        woken = wake or asyncio.Event()

        async def repeat() -> None:
            while True:
                woken.clear()
                with logged(what):
                    await work()
                if task.cancelling():
                    return  # a failure on the way out took the cancellation's place
                await wait_for_event(woken, seconds)

        task = self._own(repeat(), self._tasks)
        return task

    def to_the_end[T](
        self, work: Coroutine[Any, Any, T], if_unheard: Callable[[T], object] = lambda _: None
    ) -> asyncio.Future[T]:
        """Runs a write of several steps whether or not its caller stays to hear the result."""

        def report(task: asyncio.Task[T]) -> None:
            if task.cancelled():
                result.cancel()
            elif result.cancelled():
                with logged("A write that its caller left"):
                    if_unheard(task.result())
            elif error := task.exception():
                result.set_exception(error)
            else:
                result.set_result(task.result())

        # `asyncio.shield` would log every failure that goes unheard as an error.
        result = asyncio.Future[T]()
        self._own(work, self._writes).add_done_callback(report)
        return result

    async def close(self, grace_seconds: float = 3) -> None:
        """Writes get the grace to finish, and cancelled tasks to hand back what they hold."""
        for task in self._tasks:
            task.cancel()
        if tasks := self._tasks | self._writes:
            await asyncio.wait(tasks, timeout=grace_seconds)
        while tasks := self._tasks | self._writes:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)

    def _own[T](
        self, work: Coroutine[Any, Any, T], among: set[asyncio.Task[Any]]
    ) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        among.add(task)
        task.add_done_callback(among.discard)
        return task
