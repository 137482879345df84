"""A thread's state and history."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Raw, Struct

from threadgate_contracts import keys
from threadgate_proxy.common import large_json
from threadgate_proxy.common.pacing import paced
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.compression import LARGEST_WINDOW_BITS
from threadgate_proxy.http.overlay import with_values
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import OWNER, THREAD, route
from threadgate_proxy.http.selection import Selection
from threadgate_proxy.model import canonical, rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.runtime.history import members_of
from threadgate_proxy.runtime.outcomes import Outcome
from threadgate_proxy.service.history import Histories
from threadgate_proxy.service.runs import Runs
from threadgate_proxy.service.titles import Titles

READ_KEYS = ("checkpoint", "checkpoint_ns", "subgraphs", "limit", "before", "metadata", "select")
WRITE_KEYS = ("values", "as_node", "checkpoint", "checkpoint_id", "checkpoint_ns", "subgraphs")


class _Range(Struct):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)]


@dataclass
class StateRoutes:
    runs: Runs
    titles: Titles
    histories: Histories
    relay: Relay

    @route("GET", THREAD, OWNER, "With the title, even if state lacks it")
    @route("GET", THREAD + "/state", OWNER, "With the title, even if state lacks it")
    async def read(self, call: Call) -> web.StreamResponse:
        title = await self.titles.missing_from_state(call.thread)
        members = title and {keys.TITLE: title.text, keys.TITLE_SOURCE: title.source}
        if "select" in call.request.query and call.path.endswith("/state"):
            return await self._selected(call, None, members)
        upstream = await self.relay.send(call)
        is_titled = members and upstream.content_type == "application/json"
        return await self.relay.answer(
            call,
            upstream,
            through=partial(with_values, members=members or {}) if is_titled else None,
        )

    @route("GET", THREAD + "/storage", OWNER)
    async def forward(self, call: Call) -> web.StreamResponse:
        return await self.relay.forward(call)

    @route("GET", THREAD + "/state/{checkpoint_id}", OWNER)
    @route("POST", THREAD + "/state/checkpoint", OWNER)
    async def read_at_checkpoint(self, call: Call) -> web.StreamResponse:
        body = await _read_request(call)
        if "select" in call.request.query or (body or {}).get("select"):
            return await self._selected(call, body)
        return await self.relay.forward(call, body)

    @route("GET POST", THREAD + "/history", OWNER)
    async def history(self, call: Call) -> web.StreamResponse:
        body = await _read_request(call)
        selection, wanted = _selection(call, body), _plain_range(call, body)
        if not wanted or not await self.histories.has_title_steps(call.thread):
            return await (
                self._selected(call, body) if selection.fields else self.relay.forward(call, body)
            )

        async def pieces() -> AsyncIterator[large_json.Buffer]:
            opener = b"["
            async for state in self.histories.states(call, call.thread, *wanted):
                for piece in (opener, *large_json.pieces(await selection.of(state))):
                    yield piece
                opener = b","
            yield b"[]" if opener == b"[" else b"]"

        async with self.histories.room_for(call):
            return await self.relay.reply_with(call, pieces(), 2**LARGEST_WINDOW_BITS)

    async def _selected(
        self, call: Call, body: Json | None, title: Json | None = None
    ) -> web.StreamResponse:
        """Most Runtimes ignore `select`, so it is applied to their answer too."""
        selection, upstream = _selection(call, body), await self.relay.send(call, body)
        if upstream.outcome is not Outcome.DONE:
            return await self.relay.answer(call, upstream)
        async with upstream:
            raw = await self.relay.runtime.decode(upstream, Raw)
        call.hold(len(raw))
        if call.path.endswith("/history"):
            states = await paced(len(raw), msgspec.json.decode, raw, type=list[Raw])
            shown: object = [await selection.of(await members_of(each)) for each in states]
        else:
            shown = await selection.of(await members_of(raw), title)
        pieces = large_json.pieces(shown)
        return await self.relay.reply_with(call, pieces, sum(map(len, pieces)))

    @route("POST", THREAD + "/state", OWNER, "Setting only the title is a rename")
    async def write(self, call: Call) -> web.StreamResponse:
        body = rewrite.state_request(await call.body.fields(WRITE_KEYS), call.thread_id)
        values = body.get("values")
        if head := await self.titles.rename_by_state(call, call.thread, values):
            return call.json(
                {
                    "checkpoint": head,
                    "configurable": head,
                    "checkpoint_id": head.get("checkpoint_id"),
                }
            )
        is_turn = isinstance(values, dict) and self.runs.openings.messages_key in values
        async with self.runs.admit_write(call, call.thread_id, is_turn=is_turn) as (turn, thread):
            rewrite.continue_from_head(body, thread)
            async with await self.relay.send(call, rewrite.state_writes(body)) as upstream:
                await self.runs.answered(turn, upstream.outcome is Outcome.DONE)
                await self.runs.ended(call, turn)
                return await self.relay.answer(call, upstream)


async def _read_request(call: Call) -> Json | None:
    if call.request.method == "GET":
        return None
    return rewrite.state_request(await call.body.fields(READ_KEYS), call.thread_id)


def _selection(call: Call, body: Json | None) -> Selection:
    return Selection((body or {}).get("select") or call.request.query.getall("select", None))


def _plain_range(call: Call, body: Json | None) -> tuple[int, str | None] | None:
    """The limit and `before` of a history with no filter. What is odd is left to the Runtime."""
    given: Json = dict(call.request.query) if body is None else body
    before = given.get("before")
    if isinstance(before, dict):
        before = before.get("configurable", before).get("checkpoint_id")
    is_filtered = any(given.get(name) for name in ("metadata", "checkpoint", "checkpoint_ns"))
    if not is_filtered and (before is None or canonical.is_uuid(before)):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(given, _Range, strict=False).limit, before
    return None
