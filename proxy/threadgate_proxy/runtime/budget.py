"""Keeping background queries to a share of the Runtime's time, by their measured durations."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from enum import Enum, auto

# Saved up, so that a burst on a small Runtime need not wait.
SAVINGS_SECONDS = 30


class Kind(Enum):
    """Requests of one kind cost about the same."""

    BY_ID = auto()
    BY_OWNER = auto()
    SCAN = auto()


class Budget:
    """With a share of 1 there is no wait, but for a Runtime that asks for one."""

    def __init__(
        self,
        share: float,
        is_awake: Callable[[], bool] = lambda: True,
        part_of: Budget | None = None,
        savings_seconds: float = SAVINGS_SECONDS,
    ) -> None:
        """What a part spends is taken from the whole too, which so has just what is left over."""
        self._whole = part_of
        self._is_awake = is_awake
        self.share = share
        self._savings_seconds = savings_seconds
        self._credit = share * SAVINGS_SECONDS
        self._counted_at = time.monotonic()
        # Of the last request of each kind.
        self._costs = dict.fromkeys(Kind, 0.0)
        self._is_excused = False
        self._turn = asyncio.Lock()

    @contextmanager
    def paying(self) -> Iterator[None]:
        """For the requests that this task makes meanwhile."""
        token = paying_budget.set(self)
        try:
            yield
        finally:
            paying_budget.reset(token)

    @asynccontextmanager
    async def request(
        self, kind: Kind, has_paused: Callable[[float], bool] = lambda since: False
    ) -> AsyncIterator[None]:
        """Waits until what the last of its kind cost has been saved up.

        One that met a pause of the whole Runtime counts like the last, or a stall of seconds would
        stop this work for many minutes. Not twice in a row: it may be the cause.
        """
        async with self._turn:
            # In steps, since another budget may give some meanwhile.
            while (seconds := (self._costs[kind] - self._count(0)) / self.share) > 0.001:
                await asyncio.sleep(min(seconds, 1))
            while not self._is_awake():
                await asyncio.sleep(1)
            self._count(0)
            started = time.monotonic()
            try:
                yield
            finally:
                self._is_excused = has_paused(started) and not self._is_excused
                if not self._is_excused:
                    self._costs[kind] = time.monotonic() - started
                self._pay(self._costs[kind])

    def give_spare_to(self, other: Budget) -> None:
        """What its next request may cost stays here."""
        spare = max(0, self._count(0) - max(self._costs.values()))
        self._count(spare)
        other._count(-spare)

    def _pay(self, seconds: float) -> None:
        self._count(seconds)
        if self._whole:
            self._whole._pay(seconds)

    def _count(self, spent: float) -> float:
        now, most = time.monotonic(), max(self.share * self._savings_seconds, *self._costs.values())
        self._credit = min(most, self._credit + (now - self._counted_at) * self.share) - spent
        self._counted_at = now
        return self._credit


paying_budget: ContextVar[Budget | None] = ContextVar("paying_budget", default=None)


def pace(kind: Kind) -> float:
    """The seconds in which this task's budget earns what such a request costs."""
    budget = paying_budget.get()
    return budget._costs[kind] / budget.share if budget else 0
