"""Getting a value into a graph's `configurable`, on any Runtime."""

import time
from uuid import uuid4

from threadgate_proxy.runtime.client import Refused, Runtime

REMEMBER_SECONDS = 300


class ContextRule:
    """Most Runtimes turn a run's `context` into its `configurable`, and refuse to get both.

    Others keep the two apart, and there `context` alone would not reach `configurable`.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._refuses_both = True
        self._known_until = 0.0

    async def refuses_both(self) -> bool:
        if time.monotonic() > self._known_until:
            # This run cannot start: neither its thread nor its assistant exists.
            both = {"context": {"a": 1}, "config": {"configurable": {"b": 1}}}
            run = {"assistant_id": str(uuid4()), "input": {}, **both}
            try:
                await self._runtime.call("POST", f"/threads/{uuid4()}/runs", run, answer=None)
            except Refused as refusal:
                self._refuses_both = refusal.answered != 404
            self._known_until = time.monotonic() + REMEMBER_SECONDS
        return self._refuses_both
