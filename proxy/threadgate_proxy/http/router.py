"""Finding a request's route. What is forwarded is made of what was checked."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from aiohttp import web

from threadgate_proxy.http.routes import ANY_METHOD, THREAD, UUID_PARAMS, Handler, Route
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import ApiError, Forbidden, Malformed

# The Runtime decodes a path before it routes, so these could turn one route into another.
_UNSAFE_SEGMENT = re.compile(r"^\.{0,2}$|[/\\%?#\x00-\x1f\x7f\ud800-\udfff]")
# A message's id may be any text, and is never forwarded.
_MESSAGE = re.compile(r"^/threads/[\w-]+/messages/[^/]+$")
_OF_A_THREAD = re.compile(rf"/threads/({canonical.UUID_PATTERN})(.*)")


class WrongMethod(ApiError):
    status = 405

    def __init__(self, allowed: Iterable[str]) -> None:
        self.headers = {"Allow": ", ".join(sorted(allowed))}
        super().__init__(f"This route takes only {self.headers['Allow']}.")


class Match(NamedTuple):
    route: Route
    handler: Handler
    params: dict[str, str]
    path: str


class Router:
    def __init__(self, routes: Iterable[Route], resources: Sequence[object]) -> None:
        """`resources` are the objects whose methods the routes name."""
        by_class = {type(resource).__name__: resource for resource in resources}
        self._dispatcher = web.UrlDispatcher()
        self._routes: dict[object, Route] = {}
        # The dispatcher is asked only once for each path that names at most a thread.
        self._known: dict[tuple[str, bool, str], tuple[Route, Handler]] = {}
        self._methods: dict[str, set[str]] = {}
        paths: dict[str, web.Resource] = {}
        for each in sorted(routes, key=_fixed_first):
            if each.path not in paths:
                paths[each.path] = self._dispatcher.add_resource(_pattern(each.path))
            self._methods.setdefault(each.path, set()).add(each.method)
            resource = by_class[each.function.__qualname__.partition(".")[0]]
            self._routes[
                paths[each.path].add_route(each.method, each.function.__get__(resource))
            ] = each

    async def match(self, request: web.BaseRequest) -> Match | ApiError:
        """The error is held back until the token is checked."""
        path = request.rel_url.raw_path
        thread_id, rest = found.groups() if (found := _OF_A_THREAD.fullmatch(path)) else ("", path)
        key = request.method, bool(thread_id), rest
        if known := self._known.get(key):
            return Match(*known, {"thread_id": thread_id} if thread_id else {}, path)
        try:
            match = await self._resolve(request)
        except ApiError as error:
            return error
        shape = THREAD + rest if thread_id else rest
        is_plain = (match.route.method, match.route.path) == (request.method, shape)
        if is_plain and len(match.params) == bool(thread_id):
            self._known[key] = match.route, match.handler
        return match

    async def _resolve(self, request: Any) -> Match:
        path = request.rel_url.raw_path
        if "%2f" in _MESSAGE.sub("", path).lower():
            raise Malformed("The path holds an encoded slash.")
        if path[1:].endswith("/"):
            path = path[:-1]
            request = request.clone(rel_url=request.rel_url.with_path(path, encoded=True))
        found: Any = await self._dispatcher.resolve(request)
        if isinstance(found.http_exception, web.HTTPMethodNotAllowed):
            raise WrongMethod(found.http_exception.allowed_methods)
        if found.http_exception:
            raise Forbidden("This route is closed. THREADGATE_CUSTOM_ROUTES opens an app's own.")
        route = self._routes[found.route]
        # Such as `GET /threads/search`, which names no thread.
        if path in self._methods and route.path != path:
            raise WrongMethod(self._methods[path])
        params = {name: _checked(name, text) for name, text in found.items()}
        quoted = {name: quote(text) for name, text in params.items()}
        return Match(
            route, found.handler, params, route.path.replace("*", "{rest}").format_map(quoted)
        )


def _pattern(path: str) -> str:
    return path.replace("}", ":[^/]+}").replace("*", "{rest:.+}")  # an id may be in braces


def _fixed_first(each: Route) -> tuple[list[bool], bool]:
    """Of two routes that fit a request, the one with a fixed part where they differ is meant."""
    return [part[:1] in "{*" for part in each.path.split("/")], each.method == ANY_METHOD


def _checked(name: str, text: str) -> str:
    if name in UUID_PARAMS:
        return canonical.uuid(text, name)
    segments = text.split("/") if name == "rest" else [text]
    if name != "message_id" and any(map(_UNSAFE_SEGMENT.search, segments)):
        raise Malformed("The path holds an empty, relative or doubly encoded part.")
    return text
