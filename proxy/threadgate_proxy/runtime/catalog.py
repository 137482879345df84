"""Assistants, crons and store items, by searches that may not narrow to one owner."""

from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import Raw

from threadgate_proxy.common import large_json
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.namespaces import Root
from threadgate_proxy.runtime.client import Headers, Runtime
from threadgate_proxy.runtime.outcomes import NOT_OFFERED, Declined, OddAnswer, Outcome

# The most that Aegra's assistant search takes.
PAGE = 100
ASSISTANTS = "/assistants/search"
CRONS = "/runs/crons/search"
ITEMS = "/store/items/search"
NAMESPACES = "/store/namespaces"
_OPENED = {
    "metadata": {},
    "payload": {"config": {"configurable": {}, "metadata": {}}},
    "items": {"namespace": {}},
    "namespaces": {},
}


async def scan(
    runtime: Runtime, target: str, query: Json, caller: Headers | None = None
) -> AsyncIterator[Json]:
    offset = 0
    while True:
        page = await ask(runtime, target, {**query, "limit": PAGE, "offset": offset}, caller)
        page = page.get("items") if isinstance(page, dict) else page
        if not isinstance(page, list) or not all(isinstance(item, dict) for item in page):
            raise OddAnswer
        for item in page:
            yield item
        if len(page) != PAGE:
            return
        offset += PAGE


async def ask(
    runtime: Runtime,
    target: str,
    query: Json,
    caller: Headers | None,
    hold: Callable[[int], None] = lambda size: None,
) -> Any:
    raw = await runtime.call("POST", target, query, answer=Raw, caller=caller)
    hold(len(raw))
    return await large_json.opened(raw, _OPENED, hold)


async def has_crons(runtime: Runtime) -> bool:
    try:
        own = runtime.own_headers
        return bool(await runtime.call("POST", CRONS, {"limit": 1}, caller=own, unless=NOT_OFFERED))
    except Declined as declined:
        if declined.detail == "Not implemented":  # the JavaScript server, with a 500
            return False
        raise Declined(declined.status) from None


async def create_cron(runtime: Runtime, thread_id: str | None, cron: Json, caller: Headers) -> None:
    target = f"/threads/{thread_id}/runs/crons" if thread_id else "/runs/crons"
    await runtime.call("POST", target, cron, caller=caller)


async def patch_cron(runtime: Runtime, cron_id: str, change: Json) -> None:
    await runtime.call("PATCH", f"/runs/crons/{quote(cron_id, safe='')}", change)


async def delete_cron(runtime: Runtime, cron_id: str) -> None:
    await runtime.call("DELETE", f"/runs/crons/{quote(cron_id, safe='')}", unless=[Outcome.ABSENT])


async def items_under(runtime: Runtime, root: Root) -> set[tuple[tuple[str, ...], str]]:
    """Namespaces and keys. Some stores match a prefix as text, so `ann` would find `anna` too."""
    found = set()
    async for item in scan(runtime, ITEMS, {"namespace_prefix": root.labels, "refresh_ttl": False}):
        labels, key = item["namespace"], item["key"]
        if root.holds(labels) and labels[: len(root.labels)] != root.labels:
            # Behind Aegra's scope, or deep inside `anna`: only the first is found without it.
            _users, _identity, *unscoped = labels
            name = urlencode({"namespace": ".".join(unscoped), "key": key})
            labels = unscoped if await runtime.find(f"/store/items?{name}", dict | None) else []
        if labels[: len(root.labels)] == root.labels:
            found.add((tuple(labels), key))
    return found


async def delete_item(runtime: Runtime, namespace: tuple[str, ...], key: str) -> None:
    body = {"namespace": namespace, "key": key}
    await runtime.call("DELETE", "/store/items", body, unless=[Outcome.ABSENT])
