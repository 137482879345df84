"""Starting, following and cancelling runs."""

from dataclasses import dataclass
from functools import partial
from typing import Literal
from uuid import uuid4

from aiohttp import web
from msgspec import Struct

from threadgate_proxy.common.pacing import in_steps
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.relay import Relay, reply_as, with_query
from threadgate_proxy.http.routes import OWNER, OWNER_OR_FREE, RUN_OWNER, THREAD, USER, route
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.rewrite import RUN_KEYS
from threadgate_proxy.runtime.outcomes import NoAnswer, Outcome
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.service.runs import MayHaveStarted, Runs
from threadgate_proxy.service.threads import Threads

RUN = THREAD + "/runs/{run_id}"
MAX_BATCH = 100
_CREATES = "`if_not_exists: create` takes a free id"
_KEPT = "A thread that is kept is the caller's"


class Cancel(Struct):
    status: Literal["pending", "running", "all"] | None = None
    thread_id: str | None = None
    run_ids: list[str] | None = None


@dataclass
class RunRoutes:
    runs: Runs
    threads: Threads
    checks: BodyChecks
    relay: Relay

    @route("POST", THREAD + "/runs", OWNER_OR_FREE, _CREATES)
    @route("POST", THREAD + "/runs/stream", OWNER_OR_FREE, _CREATES)
    @route("POST", THREAD + "/runs/wait", OWNER_OR_FREE, _CREATES)
    async def start(self, call: Call) -> web.StreamResponse:
        run = await self.checks.run(call, await call.body.fields(RUN_KEYS), call.thread_id)
        return await self._start(call, call.path, run, run.get("if_not_exists") == "create")

    @route("POST", "/runs", USER, _KEPT)
    @route("POST", "/runs/stream", USER, _KEPT)
    @route("POST", "/runs/wait", USER, _KEPT)
    async def start_stateless(self, call: Call) -> web.StreamResponse:
        run = await self.checks.run(call, await call.body.fields(RUN_KEYS), None)
        if run.get("on_completion") != "keep":
            return await self._start_stateless(call, run)
        # It is a run on a new thread, and as such it is owned, listed and titled on any Runtime.
        call.params = {"thread_id": str(uuid4())}
        return await self._start(call, f"/threads/{call.thread_id}{call.path}", run, True)

    @route("POST", "/runs/batch", USER, _KEPT)
    async def start_batch(self, call: Call) -> web.StreamResponse:
        bodies = await call.body.decoded()
        if not isinstance(bodies, list) or not all(isinstance(body, dict) for body in bodies):
            raise Invalid("Bad body: it must be a list of objects.")
        if len(bodies) > MAX_BATCH:
            raise Invalid(f"The batch is over the limit of {MAX_BATCH} runs.")
        batch = [
            await self.checks.run(call, await call.body.only(body, RUN_KEYS), None)
            async for body in in_steps(bodies)
        ]
        return await self._start_stateless(call, batch)

    @route("GET", THREAD + "/runs", OWNER)
    @route("GET", RUN, RUN_OWNER)
    async def forward(self, call: Call) -> web.StreamResponse:
        return await self.relay.forward(call)

    @route("DELETE", RUN, RUN_OWNER)
    async def delete(self, call: Call) -> web.StreamResponse:
        upstream = await self.relay.send(call)
        self.runs.look_again(call.thread_id)
        return await self.relay.answer(call, upstream)

    @route("GET", RUN + "/join", RUN_OWNER)
    @route("GET", RUN + "/stream", RUN_OWNER)
    async def follow(self, call: Call) -> web.StreamResponse:
        async def ended() -> None:
            follower.saw_end = True
            if call.thread.open_turn_at:
                await self.runs.may_have_ended(call.thread_id, call.params["run_id"])

        async with self.runs.endings.following(
            call, call.thread_id, call.params["run_id"]
        ) as follower:
            return await self.relay.forward(call, before_end=ended)

    @route("POST", RUN + "/cancel", RUN_OWNER)
    async def cancel(self, call: Call) -> web.StreamResponse:
        self.runs.note_cancel(call.thread_id, call.params["run_id"])
        waits = call.request.query.get("wait", "").lower() in ("1", "true", "yes")

        async def cancelled() -> None:
            self.runs.look_again(call.thread_id)
            if waits and call.thread.open_turn_at:
                await self.runs.may_have_ended(call.thread_id, call.params["run_id"])

        return await self.relay.forward(call, before_end=cancelled)

    @route("POST", "/runs/cancel", USER, "The caller's runs only")
    async def cancel_many(self, call: Call) -> web.StreamResponse:
        body = await call.body.struct(Cancel)
        if body.status and not (body.thread_id or body.run_ids):
            action = call.request.query.get("action", "interrupt")
            self.runs.look_again(*await self.threads.cancel_runs(call, body.status, action))
            return call.reply(None, {}, 204)
        if body.status or not body.run_ids or len(body.run_ids) > MAX_BATCH:
            raise Invalid(f"Give either `status`, or `thread_id` with 1 to {MAX_BATCH} `run_ids`.")
        thread_id = canonical.uuid(body.thread_id, "thread_id")
        own = await self.threads.own_runs(
            call, thread_id, [canonical.uuid(id_, "run_ids") for id_ in body.run_ids]
        )
        upstream = await self.relay.send(call, {"thread_id": thread_id, "run_ids": own})
        self.runs.look_again(thread_id)
        return await self.relay.answer(call, upstream)

    async def _start(
        self, call: Call, path: str, run: Json, may_create: bool
    ) -> web.StreamResponse:
        async with (
            self.runs.admit(call, call.thread_id, run, may_create=may_create) as turn,
            await self.runs.send(call, "POST", with_query(call, path), run, turn) as upstream,
        ):
            run.clear()  # an upload need not stay in memory for as long as the stream lasts
            await self.runs.answered(turn, upstream.outcome is Outcome.DONE)
            ended = (
                partial(self.runs.ended, call, turn)
                if path.endswith(("/stream", "/wait"))
                else None
            )
            return await self.relay.answer(call, upstream, before_end=ended)

    async def _start_stateless(self, call: Call, body: Json | list[Json]) -> web.StreamResponse:
        upstream, content = await self.runs.start_stateless(call, with_query(call, call.path), body)
        if content:
            return reply_as(call, upstream, content)
        try:
            return await self.relay.answer(call, upstream)
        except NoAnswer:
            raise MayHaveStarted from None
