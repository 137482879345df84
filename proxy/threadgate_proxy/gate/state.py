"""A thread's state and history."""

from aiohttp import web

from threadgate_contracts import keys
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import relay, send
from threadgate_proxy.titles.rename import rename

READ_KEYS = ("checkpoint", "checkpoint_ns", "subgraphs", "limit", "before", "metadata")
WRITE_KEYS = ("values", "as_node", "checkpoint", "checkpoint_id", "checkpoint_ns", "subgraphs")


async def read_at_checkpoint(call: Call) -> web.StreamResponse:
    body = _pinned(call, rewrite.only(await call.object(), READ_KEYS))
    return await relay(call, await send(call, body))


async def write(call: Call) -> web.StreamResponse:
    body = _pinned(call, rewrite.only(await call.object(), WRITE_KEYS))
    values = body.get("values")
    if isinstance(values, dict) and values.keys() - {keys.TITLE_SOURCE} == {keys.TITLE}:
        has_graph = call.row.metadata.get("graph_id")
        if not has_graph or await call.services.copier.has_title_channels(call.row):
            return await _rename(call, values[keys.TITLE])
        # The graph's own `title` is the client's to write, but an older manual one would hide it.
        if call.row.title_source == "manual" and isinstance(values[keys.TITLE], str):
            await rename(call.services, call.row, values[keys.TITLE])
    turns = call.services.turns
    has_message = isinstance(values, dict) and call.services.settings.messages_key in values
    turn, row = await turns.admit(call.row.thread_id, call.user, lift=has_message)
    try:
        rewrite.continue_from_head(body, row)
        async with await send(call, rewrite.state_writes(body)) as upstream:
            await (turns.ended(turn) if upstream.ok else turns.withdraw(turn))
            return await relay(call, upstream)
    finally:
        turns.watch(turn)


def _pinned(call: Call, body: Json) -> Json:
    """Whatever thread the body names, it is the URL's that is meant."""
    thread_id = call.row.thread_id
    if body.get("checkpoint") is not None:
        body["checkpoint"] = rewrite.checkpoint(body["checkpoint"], thread_id)
    before = body.get("before")
    if isinstance(before, dict) and "configurable" in before:
        body["before"] = {"configurable": rewrite.checkpoint(before["configurable"], thread_id)}
    elif isinstance(before, dict):
        body["before"] = rewrite.checkpoint(before, thread_id)
    return body


async def _rename(call: Call, title: object) -> web.Response:
    if not isinstance(title, str):
        raise Invalid("`values.title` must be a string.")
    await rename(call.services, call.row, title)
    head = await call.services.copier.head(call.row.thread_id)
    checkpoint = {"thread_id": call.row.thread_id, "checkpoint_ns": "", **(head.checkpoint or {})}
    return call.json(
        {"checkpoint": checkpoint, "configurable": checkpoint, "checkpoint_id": head.checkpoint_id}
    )
