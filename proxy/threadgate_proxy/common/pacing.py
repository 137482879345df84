"""Sharing the one event loop: after a step of heavy work, it is left to others for a while."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

# Work on fewer bytes than this is over before anyone could notice it.
LIGHT_BYTES = 32 * 1024
REST_FACTOR = 2
STEP_SECONDS = 0.002
TURN_SECONDS = 0.0002

_rested_at = 0.0


async def paced[T](size: int, work: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Calls `work`, whose cost grows with `size` bytes."""
    if size <= LIGHT_BYTES:
        return work(*arguments, **options)
    async with heavy_step():
        return work(*arguments, **options)


@asynccontextmanager
async def heavy_step() -> AsyncIterator[None]:
    """Only the loop's own time counts, and not that spent waiting."""
    await _turn()
    started = time.thread_time()
    try:
        yield
    finally:
        _rest(time.thread_time() - started)


async def in_steps[T](items: Iterable[T]) -> AsyncIterator[T]:
    """For a loop of light work that adds up."""
    started = time.monotonic()
    for item in items:
        if time.monotonic() - started > STEP_SECONDS:
            _rest(STEP_SECONDS)
            await _turn()
            started = time.monotonic()
        yield item


async def give_way() -> None:
    """Lets one caller through at a time, so that a burst does not fill a pass of the loop."""
    await _turn()
    _rest(TURN_SECONDS)


async def _turn() -> None:
    while (wait := _rested_at - time.monotonic()) > 0:
        await asyncio.sleep(wait)


def _rest(worked: float) -> None:
    global _rested_at
    _rested_at = max(_rested_at, time.monotonic() + REST_FACTOR * worked)
