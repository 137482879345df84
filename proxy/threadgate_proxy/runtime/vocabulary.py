"""Which fields and parameters the Runtime heeds, by its own OpenAPI document."""

import asyncio
import re
from collections.abc import Collection, Iterator
from typing import Any

from cachetools import TTLCache

from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.runtime.outcomes import NOT_OFFERED, Outcome

REMEMBER_SECONDS = 60
SHOWN_LENGTH = 100
_PARAMETER = re.compile(r"\{\w+\}")


class Vocabulary:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._remembered: TTLCache[None, dict[str, set[str]]] = TTLCache(1, REMEMBER_SECONDS)
        self._turn = asyncio.Lock()

    async def check_dropped(self, method: str, path: str, names: Collection[str]) -> None:
        """Refuses to leave out of a request what could change its result.

        Where the Runtime does not describe the route, any name may.
        """
        if not names:
            return
        known = (await self._names_by_route()).get(_route(method, path))
        if heeded := [name for name in names if known is None or name in known]:
            raise Invalid(f"threadgate does not pass `{heeded[0][:SHOWN_LENGTH]}` to the Runtime.")

    async def _names_by_route(self) -> dict[str, set[str]]:
        async with self._turn:
            if (routes := self._remembered.get(None)) is None:
                closed = (*NOT_OFFERED, Outcome.INVALID)
                document = await self._runtime.call(
                    "GET", "/openapi.json", answer=dict, unless=closed, surely=True
                )
                routes = self._remembered[None] = _read(document or {})
            return routes


def _route(method: str, path: str) -> str:
    return f"{method.upper()} {_PARAMETER.sub('{}', path)}"


def _read(document: Json) -> dict[str, set[str]]:
    schemas = document.get("components", {}).get("schemas", {})
    return {
        _route(method, path): {
            *(p["name"] for p in operation.get("parameters", ()) if p.get("in") == "query"),
            *_fields(operation.get("requestBody", {}).get("content", {}), schemas),
        }
        for path, operations in document.get("paths", {}).items()
        for method, operation in operations.items()
        if isinstance(operation, dict)
    }


def _fields(node: Any, schemas: Json) -> Iterator[str]:
    """The properties of a schema, through references, unions and arrays, but no deeper."""
    if isinstance(node, list):
        node = dict(enumerate(node))
    for key, value in node.items() if isinstance(node, dict) else ():
        if key == "properties":
            yield from value
        elif key == "$ref":
            name = value.rpartition("/")[2]
            yield from _fields(schemas.get(name), {**schemas, name: None})
        else:
            yield from _fields(value, schemas)
