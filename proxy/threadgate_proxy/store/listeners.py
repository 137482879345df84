"""Wakes those who wait for an owner's rows to change. They read the change from the index."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from threadgate_proxy.model.owner import Owner


class Listeners:
    def __init__(self) -> None:
        self._waiting: dict[Owner, set[asyncio.Event]] = {}

    @property
    def owners(self) -> list[Owner]:
        return list(self._waiting)

    @contextmanager
    def of(self, owner: Owner) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        events = self._waiting.setdefault(owner, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._waiting[owner]

    def wake(self, owner: str | None) -> None:
        """None wakes everyone."""
        for name in self._waiting if owner is None else [Owner(owner)]:
            for event in self._waiting.get(name, ()):
                event.set()
