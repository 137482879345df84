"""Creating, changing, copying, following and deleting threads."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Raw, Struct

from threadgate_proxy.http.call import Call
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import OWNER, THREAD, USER, route
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import NotFound
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.service.creation import Creation
from threadgate_proxy.service.endings import Endings
from threadgate_proxy.service.threads import Threads

_EVENT_ID = re.compile(r"([0-9]{13})(-[0-9]+)?")  # milliseconds, and a count


class Prune(Struct):
    thread_ids: Annotated[list[str], Meta(max_length=MAX_PAGE)]
    strategy: Literal["delete", "keep_latest"] | None = None


@dataclass
class ThreadRoutes:
    creation: Creation
    threads: Threads
    endings: Endings
    relay: Relay

    @route("POST", "/threads", USER, "The caller's; a taken id is 409")
    async def create(self, call: Call) -> web.StreamResponse:
        body = await call.body.fields(("thread_id", "metadata", "if_exists", "ttl", "supersteps"))
        made = await self.creation.create(call, body)
        return call.json(made) if isinstance(made, Raw) else await self.relay.answer(call, made)

    @route("PATCH", THREAD, OWNER, "The owner and `threadgate_*` keys are dropped")
    async def patch(self, call: Call) -> web.StreamResponse:
        body = await call.body.fields(("metadata", "ttl"))
        return await self.relay.answer(call, await self.threads.patch(call, call.thread_id, body))

    @route("POST", THREAD + "/copy", OWNER, "Keeps owner and titles")
    async def copy(self, call: Call) -> web.Response:
        return call.json(await self.threads.copy(call, call.thread))

    @route("DELETE", THREAD, OWNER, "Cancels its runs first, and waits")
    async def delete(self, call: Call) -> web.Response:
        await self.threads.delete(call, call.thread_id)
        return call.reply(None, {}, 204)

    @route("POST", "/threads/prune", USER, "Others' threads are passed over")
    async def prune(self, call: Call) -> web.StreamResponse:
        body, pruned = await call.body.struct(Prune), 0
        ids = dict.fromkeys(canonical.uuid(id_, "thread_ids") for id_ in body.thread_ids)
        own = await self.threads.own_among(call, list(ids))
        if own and body.strategy == "keep_latest":
            return await self.relay.forward(call, Prune(own, body.strategy))
        for thread_id in own:
            with suppress(NotFound):
                await self.threads.delete(call, thread_id)
                pruned += 1
        return call.json({"pruned_count": pruned})

    @route("GET", THREAD + "/stream", OWNER, "Ends with the token, after the run under way")
    async def stream(self, call: Call) -> web.StreamResponse:
        """The Runtime keeps a deleted thread's events, so a replay starts at this one's birth."""
        if given := call.request.headers.get("Last-Event-ID"):
            born_ms = int(canonical.to_seconds(call.thread.created_at) * 1000)
            event_id = _EVENT_ID.fullmatch(given)
            is_later = event_id and int(event_id[1]) >= born_ms
            call.headers["last-event-id"] = given if is_later else f"{born_ms}-0"
        async with self.endings.following(call, call.thread_id):
            return await self.relay.forward(call, outlasts_runs=True)
