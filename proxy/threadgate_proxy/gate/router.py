"""Matching a path to the route table, and rebuilding it from what was checked."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple
from urllib.parse import quote, unquote

from aiohttp import web

from threadgate_proxy import canonical
from threadgate_proxy.errors import Refusal
from threadgate_proxy.gate.call import Call

Handler = Callable[[Call], Awaitable[web.StreamResponse]]

ANY_METHOD = "*"
UUID_PARAMS = ("thread_id", "run_id", "cron_id", "checkpoint_id")
# The Runtime decodes a path before it routes, so these could turn one route into another.
_UNSAFE_SEGMENT = re.compile(r"^\.{0,2}$|[/\\%?#\x00-\x1f\x7f\ud800-\udfff]")


class Access(Enum):
    PUBLIC = "Anyone"
    USER = "Any user"
    OWNER = "The thread's owner"
    RUN_OWNER = "The thread's owner, for a run of that thread"
    CLAIM = "The thread's owner; any user if the id is free"
    CLOSED = "No one"


@dataclass(frozen=True)
class Route:
    """In `path`, `{name}` stands for one segment and a last `*` for all that follow."""

    method: str
    path: str
    access: Access
    handler: Handler
    note: str = ""


class Match(NamedTuple):
    routes: dict[str, Route]  # by method
    params: dict[str, str]
    path: str


@dataclass
class _Node:
    routes: dict[str, Route] = field(default_factory=dict)
    fixed: dict[str, "_Node"] = field(default_factory=dict)
    param: tuple[str, "_Node"] | None = None


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Node()
        self._plain: dict[str, Match] = {}
        for route in routes:
            node = self._root
            for segment in _segments(route.path):
                if segment.startswith("{"):
                    node.param = node.param or (segment[1:-1], _Node())
                    node = node.param[1]
                else:
                    node = node.fixed.setdefault(segment, _Node())
            node.routes[route.method] = route
            if not {"{", "*"} & set(route.path):
                self._plain[route.path] = Match(node.routes, {}, route.path)

    def match(self, raw_path: str) -> Match | None:
        if plain := self._plain.get(raw_path):
            return plain
        node, params, rebuilt = self._root, {}, []
        segments = _segments(raw_path)
        for number, segment in enumerate(segments):
            if segment != "*" and segment in node.fixed:
                node = node.fixed[segment]
                rebuilt.append(segment)
            elif node.param:
                name, node = node.param
                if name in UUID_PARAMS:
                    params[name] = canonical.uuid(unquote(segment), name)
                    rebuilt.append(params[name])
                else:
                    params[name] = _text(segment)
                    rebuilt.append(quote(params[name], safe=""))
            elif "*" in node.fixed:
                node = node.fixed["*"]
                rebuilt += [quote(_text(rest), safe="") for rest in segments[number:]]
                break
            else:
                return None
        return Match(node.routes, params, "/" + "/".join(rebuilt)) if node.routes else None


def _segments(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def _text(segment: str) -> str:
    text = unquote(segment)
    if _UNSAFE_SEGMENT.search(text):
        raise Refusal(400, "The path holds an empty, relative or doubly encoded part.")
    return text
