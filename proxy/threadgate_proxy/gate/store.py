"""The store: closed, or open to each user under a namespace of their own."""

from urllib.parse import urlencode

from aiohttp import web

from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid, Refusal
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.forward import caller_headers, relay, send
from threadgate_proxy.settings import PREFIX

ITEM_KEYS = ("key", "value", "index", "ttl")
SEARCH_KEYS = ("filter", "limit", "offset", "query", "refresh_ttl")
NAMESPACES_KEYS = ("suffix", "max_depth", "limit", "offset")


def namespace_of(template: str, user: str) -> list[str] | None:
    """None where the Runtime would split the name at a dot, or read it as a wildcard."""
    if "." in user or user == "*":
        return None
    return [user if label == "{user}" else label for label in template.split("/")]


def is_under(root: list[str], found: list[str]) -> bool:
    """Some Runtimes answer with a scope of their own, `users` and an identity, in front."""
    scoped = found[2:] if found[:1] == ["users"] else []
    return root in (found[: len(root)], scoped[: len(root)])


async def get(call: Call) -> web.StreamResponse:
    root, query = _root(call), call.request.query
    # Some SDKs join the labels with dots, others repeat the parameter.
    labels = [label for joined in query.getall("namespace", []) for label in joined.split(".")]
    rebuilt = {name: query[name] for name in ("key", "refresh_ttl") if name in query}
    rebuilt["namespace"] = ".".join(_inside(root, labels))
    to = f"{call.path}?{urlencode(rebuilt, errors='replace')}"
    return await relay(call, await send(call, to=to))


async def write(call: Call) -> web.StreamResponse:
    root, body = _root(call), await call.object()
    item = {**rewrite.only(body, ITEM_KEYS), "namespace": _inside(root, body.get("namespace"))}
    return await relay(call, await send(call, item))


async def search(call: Call) -> web.Response:
    """Results are checked too: some stores match a prefix as text, so `ann` would find `anna`."""
    root, body = _root(call), await call.object()
    prefix = _narrowed(root, body.get("namespace_prefix"))
    query = {**rewrite.only(body, SEARCH_KEYS), "namespace_prefix": prefix}
    found = await _ask(call, query)
    found["items"] = [item for item in found["items"] if is_under(root, item["namespace"])]
    return call.json(found)


async def namespaces(call: Call) -> web.Response:
    root, body = _root(call), await call.object()
    query = {**rewrite.only(body, NAMESPACES_KEYS), "prefix": _narrowed(root, body.get("prefix"))}
    found = await _ask(call, query)
    # With `max_depth`, a namespace may be cut off above the user's own.
    own = [ns for ns in found["namespaces"] if is_under(root, ns) or ns == root[: len(ns)]]
    return call.json({**found, "namespaces": own})


async def _ask(call: Call, query: Json) -> Json:
    runtime = call.services.runtime
    found: Json = await runtime.call(
        "POST", call.path, query, answer=dict, caller=caller_headers(call)
    )
    return found


def _root(call: Call) -> list[str]:
    template = call.services.settings.store_namespace
    if not template:
        raise Refusal(403, f"The store is closed. {PREFIX}STORE_NAMESPACE opens it.")
    root = namespace_of(template, call.user)
    if root is None:
        raise Refusal(403, "The store cannot keep a user whose id holds a dot apart from others.")
    return root


def _inside(root: list[str], labels: object) -> list[str]:
    if not isinstance(labels, list) or not all(type(n) is str and "." not in n for n in labels):
        raise Invalid("A namespace is a list of strings without dots.")
    if labels[: len(root)] != root:
        raise Refusal(403, f"The namespace must start with {root} ({PREFIX}STORE_NAMESPACE).")
    return labels


def _narrowed(root: list[str], prefix: object) -> list[str]:
    """A search from above the user's namespace looks only inside it."""
    is_above = not prefix or (isinstance(prefix, list) and prefix == root[: len(prefix)])
    return root if is_above else _inside(root, prefix)
