"""Creating, reading, changing, copying and deleting threads."""

import re
from datetime import datetime
from functools import partial
from uuid import uuid4

import aiohttp
import msgspec
from aiohttp import web

from threadgate_contracts import keys
from threadgate_contracts.precedence import Title, stored_title
from threadgate_proxy import canonical
from threadgate_proxy.background import logged
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid, NotFound, Refusal
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import caller_headers, relay, reply_as, send
from threadgate_proxy.gate.guards import check_metadata
from threadgate_proxy.gate.overlay import lay_over_values
from threadgate_proxy.index.row import Row
from threadgate_proxy.runtime.client import Refused, read
from threadgate_proxy.runtime.search import MAX_PAGE, Thread
from threadgate_proxy.sync.merge import unstored_facts
from threadgate_proxy.titles.state import title_for_state

_EVENT_ID = re.compile(r"([0-9]{13})(-[0-9]+)?")  # milliseconds, and a count


class Prune(msgspec.Struct):
    thread_ids: list[str]
    strategy: str | None = None


async def create(call: Call) -> web.StreamResponse:
    """The Runtime decides between racing creators: it is always asked to refuse a taken id."""
    body = await call.object()
    mirror = call.services.mirror
    thread_id = canonical.uuid(body.get("thread_id") or str(uuid4()), "thread_id")
    if body.get("if_exists") not in (None, "raise", "do_nothing"):
        raise Invalid("`if_exists` must be `raise` or `do_nothing`.")
    new = {
        **rewrite.only(body, ["ttl"]),
        **await _new_thread(call, thread_id, body.get("metadata")),
    }
    upstream = await send(call, new)
    is_taken = upstream.status == 409
    if not upstream.ok and not is_taken:
        return await relay(call, upstream)
    content = await read(upstream)
    row = await mirror.refresh(thread_id)
    if is_taken and (row.owner != call.user or body.get("if_exists") != "do_nothing"):
        raise Refusal(409, "A thread with this id already exists.")
    if not is_taken and not body.get("supersteps"):
        return reply_as(call, upstream, content)
    # Only now that the thread is known to be the caller's may `supersteps` write into it.
    steps = rewrite.state_writes(rewrite.only(body, ["supersteps"]))
    upstream = await send(call, {**new, **steps, "if_exists": "do_nothing"})
    if not is_taken and 400 <= upstream.status < 500:
        await unclaim(call, thread_id)
    return await _relay_write(call, upstream, thread_id)


async def claim(call: Call, thread_id: str, metadata: Json | None) -> bool:
    """Makes sure that the thread exists and is the caller's. Returns whether it is new."""
    services = call.services
    row = await services.index.row(thread_id)
    is_new = False
    if row is None or not row.owner:
        new = await _new_thread(call, thread_id, metadata)
        try:
            await services.runtime.call("POST", "/threads", new, caller=caller_headers(call))
            is_new = True
        except Refused as refusal:
            if refusal.answered != 409:
                raise
    await services.mirror.owned(thread_id, call.user)
    return is_new


async def unclaim(call: Call, thread_id: str) -> None:
    """Takes back a thread made for a request that the Runtime then refused."""
    with logged("Removing an unused thread"):
        row = await call.services.mirror.refresh(thread_id)
        if row.owner == call.user and row.status == "idle" and not row.title and not row.values:
            await call.services.mirror.delete(thread_id)


async def read_titled(call: Call) -> web.StreamResponse:
    """A thread or its state, with the title that state may not hold yet."""
    title = await _title_to_lay_over(call)
    upstream = await send(call)
    if title is None or upstream.content_type != "application/json":
        return await relay(call, upstream)
    members = {keys.TITLE: title.text, keys.TITLE_SOURCE: title.source}
    return await relay(call, upstream, through=partial(lay_over_values, members=members))


async def _title_to_lay_over(call: Call) -> Title | None:
    services, row, values = call.services, call.row, call.row.values or {}
    # A run may have gone back to an older state, and with no `extract` a row may have no state.
    if row.status == "busy" or not services.search.features.extract:
        title = stored_title(row.metadata, values, services.settings.title_max_length)
    else:
        title = title_for_state(row)
    may_be_graphs_own = keys.TITLE in values and keys.TITLE_SOURCE not in values
    if title and may_be_graphs_own and not await services.copier.has_title_channels(row):
        return None
    return title


async def stream(call: Call) -> web.StreamResponse:
    """The Runtime keeps a deleted thread's events, so a replay starts at this one's birth."""
    given = call.request.headers.get("Last-Event-ID")
    if not given:
        return await relay(call, await send(call))
    born_ms = int(datetime.fromisoformat(call.row.created_at).timestamp() * 1000)
    event_id = _EVENT_ID.fullmatch(given)
    since = given if event_id and int(event_id[1]) >= born_ms else f"{born_ms}-0"
    return await relay(call, await send(call, headers={"Last-Event-ID": since}))


async def patch(call: Call) -> web.StreamResponse:
    body, row = await call.object(), call.row
    metadata = await _client_metadata(call, body.get("metadata"), row.metadata)
    rebuilt = {**rewrite.only(body, ["ttl"]), "metadata": {**metadata, **unstored_facts(row)}}
    return await _relay_write(call, await send(call, rebuilt), row.thread_id)


async def copy(call: Call) -> web.StreamResponse:
    return await call.services.background.to_the_end(_copy(call))


async def delete(call: Call) -> web.Response:
    await _delete(call, call.row.thread_id)
    return call.reply(None, {}, 204)


async def prune(call: Call) -> web.StreamResponse:
    """Others' threads are passed over, as absent ones are."""
    body = await call.body(Prune)
    if len(body.thread_ids) > MAX_PAGE:
        raise Invalid(f"`thread_ids` is over the limit of {MAX_PAGE}.")
    ids = list(dict.fromkeys(canonical.uuid(id_, "thread_ids") for id_ in body.thread_ids))
    rows = await call.services.index.rows(ids)
    unknown = [id_ for id_ in ids if id_ not in rows or not rows[id_].owner]
    rows |= {row.thread_id: row for _, row in await call.services.mirror.refresh_many(unknown)}
    own = [id_ for id_ in ids if rows[id_].owner == call.user]
    if body.strategy not in (None, "delete", "keep_latest"):
        raise Invalid("`strategy` must be `delete` or `keep_latest`.")
    if own and body.strategy == "keep_latest":
        return await relay(call, await send(call, {"thread_ids": own, "strategy": body.strategy}))
    for thread_id in own:
        await _delete(call, thread_id)
    return call.json({"pruned_count": len(own)})


async def _delete(call: Call, thread_id: str) -> None:
    services = call.services

    async def delete_marked() -> None:
        """Polling cannot see a deletion, so a mark has the index look again if this breaks off."""
        turn, _ = await services.turns.admit(thread_id, call.user, lift=False)
        try:
            await services.mirror.delete(thread_id, caller_headers(call))
        except BaseException:
            services.turns.watch(turn)
            raise
        await services.turns.withdraw(turn)

    await services.background.to_the_end(delete_marked())


async def _copy(call: Call) -> web.StreamResponse:
    upstream = await send(call)
    if not upstream.ok:
        return await relay(call, upstream)
    content = await read(upstream)
    mirror = call.services.mirror
    row = await mirror.refresh(msgspec.json.decode(content, type=Thread).thread_id)
    if row.owner != call.user:
        raise NotFound
    row = await mirror.patch(row, _copy_metadata(call.row))
    return call.json({**msgspec.json.decode(content), "metadata": row.metadata}, upstream.status)


def _copy_metadata(original: Row) -> Json:
    """A copy's row has no state to show a title from, so the one shown goes into metadata."""
    cleared = (keys.PINNED, keys.ARCHIVED, keys.GENERATION, keys.TEMPORARY)
    metadata: Json = dict.fromkeys(cleared)
    title_keys = {"manual": keys.MANUAL_TITLE, "auto": keys.MODEL_TITLE}
    if original.title:
        metadata[title_keys.get(original.title_source or "", keys.DERIVED_TITLE)] = original.title
    metadata[keys.LAST_MESSAGE_AT] = canonical.now()
    metadata[keys.LAST_MESSAGE_ID] = original.last_message_id
    return metadata


async def _new_thread(call: Call, thread_id: str, metadata: object) -> Json:
    ours = {call.services.settings.owner_key: call.user, keys.LAST_MESSAGE_AT: canonical.now()}
    metadata = {**await _client_metadata(call, metadata), **ours}
    return {"thread_id": thread_id, "if_exists": "raise", "metadata": metadata}


async def _client_metadata(call: Call, given: object, already: Json | None = None) -> Json:
    metadata = rewrite.without_our_keys(given, "metadata", call.services.settings.owner_key)
    await check_metadata(call, metadata, already)
    return metadata


async def _relay_write(
    call: Call, upstream: aiohttp.ClientResponse, thread_id: str
) -> web.StreamResponse:
    """The index learns of a write before the client does."""
    async with upstream:
        if upstream.ok:
            await call.services.mirror.refresh(thread_id)
        return await relay(call, upstream)
