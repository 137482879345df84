"""The Runtime's store: closed, or open to each user under a namespace of their own."""

from dataclasses import dataclass
from urllib.parse import urlencode

from aiohttp import web

from threadgate_proxy.http.call import Call
from threadgate_proxy.http.relay import Relay
from threadgate_proxy.http.routes import USER, route
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.namespaces import root_of
from threadgate_proxy.runtime import catalog

ITEM_KEYS = ("namespace", "key", "value", "index", "ttl")
SEARCH_KEYS = ("namespace_prefix", "filter", "limit", "offset", "query", "refresh_ttl")
NAMESPACES_KEYS = ("prefix", "suffix", "max_depth", "limit", "offset")
_NOTE = "Closed until `STORE_NAMESPACE` is set; then the user's own namespace"


@dataclass
class StoreRoutes:
    template: str
    relay: Relay

    @route("GET", "/store/items", USER, _NOTE)
    async def get(self, call: Call) -> web.StreamResponse:
        root, query = root_of(self.template, call.owner), call.request.query
        # Some SDKs join the labels with dots, others repeat the parameter.
        labels = root.inside_joined(".".join(query.getall("namespace", [])))
        rebuilt = {name: query[name] for name in ("key", "refresh_ttl") if name in query}
        rebuilt["namespace"] = ".".join(labels)
        to = f"{call.path}?{urlencode(rebuilt, errors='replace')}"
        return await self.relay.answer(call, await self.relay.send(call, to=to))

    @route("PUT DELETE", "/store/items", USER, _NOTE)
    async def write(self, call: Call) -> web.StreamResponse:
        root, item = root_of(self.template, call.owner), await call.body.fields(ITEM_KEYS)
        return await self.relay.forward(
            call, item | {"namespace": root.inside(item.get("namespace"))}
        )

    @route("POST", catalog.ITEMS, USER, _NOTE)
    async def search(self, call: Call) -> web.Response:
        """Results are checked too: some stores match a prefix as text."""
        root, query = root_of(self.template, call.owner), await call.body.fields(SEARCH_KEYS)
        found = await self._ask(
            call, query | {"namespace_prefix": root.narrowed(query.get("namespace_prefix"))}
        )
        return call.json(
            found | {"items": [i for i in found["items"] if root.holds(i["namespace"])]}
        )

    @route("POST", catalog.NAMESPACES, USER, _NOTE)
    async def namespaces(self, call: Call) -> web.Response:
        root, query = root_of(self.template, call.owner), await call.body.fields(NAMESPACES_KEYS)
        found = await self._ask(call, query | {"prefix": root.narrowed(query.get("prefix"))})
        # With `max_depth`, a namespace may be cut off above the user's own.
        own = [ns for ns in found["namespaces"] if root.holds(ns) or ns == root.labels[: len(ns)]]
        return call.json(found | {"namespaces": own})

    async def _ask(self, call: Call, query: Json) -> Json:
        return dict(
            await catalog.ask(self.relay.runtime, call.path, query, call.headers, call.hold)
        )
