"""Crons. Each is stamped with its owner, and so is every thread that it leaves."""

from collections.abc import AsyncIterator

from aiohttp import web

from threadgate_contracts import keys
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import NotFound
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.admission import never_resent, send_run
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import caller_headers, forward, relay
from threadgate_proxy.gate.guards import checked_run
from threadgate_proxy.gate.paging import Paged, reply_with_count, reply_with_page
from threadgate_proxy.runtime.scans import crons_of


class CronSearch(Paged):
    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None


async def create(call: Call) -> web.StreamResponse:
    cron = await checked_run(call, await call.object())
    return await _send(call, cron, is_stateless="thread_id" not in call.params)


async def patch(call: Call) -> web.StreamResponse:
    """A patch replaces `config` and `metadata` whole, and both must go on naming the user."""
    before, body = await _own(call), await call.object()
    config = (before.get("payload") or {}).get("config") or {}
    if body.get("context") and await call.services.context_rule.refuses_both():
        config["configurable"] = {}  # it held the context that is now replaced
    metadata = {**before["metadata"], **rewrite.as_object(body.get("metadata"), "metadata")}
    given = {key: value for key, value in body.items() if value is not None or key == "end_time"}
    cron = await checked_run(
        call, {"config": config, **given, "metadata": metadata}, needs_assistant=False
    )
    if before.get("on_run_completed"):
        cron.setdefault("on_run_completed", before["on_run_completed"])
    return await _send(call, cron, is_stateless=not before.get("thread_id"))


async def forward_own(call: Call) -> web.StreamResponse:
    await _own(call)
    return await forward(call)


async def search(call: Call) -> web.Response:
    body = await call.body(CronSearch)
    return await reply_with_page(call, body, _crons(call, body.filters()))


async def count(call: Call) -> web.Response:
    return await reply_with_count(call, _crons(call, (await call.body(CronSearch)).filters()))


async def _send(call: Call, cron: Json, *, is_stateless: bool) -> web.StreamResponse:
    for key in ("if_not_exists", "on_completion"):  # `on_run_completed` alone decides
        cron.pop(key, None)
    if is_stateless:
        cron["metadata"][keys.TEMPORARY] = cron.get("on_run_completed") != "keep"
    with never_resent():
        return await relay(call, await send_run(call, cron))


async def _own(call: Call) -> Json:
    """By search, since not every Runtime can get one cron by its id."""
    async for cron in _crons(call, {}):
        if cron.get("cron_id") == call.params["cron_id"]:
            return cron
    raise NotFound("Cron")


def _crons(call: Call, filters: Json) -> AsyncIterator[Json]:
    services = call.services
    owner_key = services.settings.owner_key
    return crons_of(services.runtime, owner_key, call.user, filters, caller_headers(call))
