"""Every request's one way in: authenticate, route table, ownership, handler."""

import itertools
import re
import secrets
import time
from functools import cache

from aiohttp import web
from prometheus_client import Histogram

from threadgate_proxy import metrics
from threadgate_proxy.errors import NotFound, Refusal
from threadgate_proxy.gate import cors
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.router import ANY_METHOD, Access, Route, Router
from threadgate_proxy.gate.table import UNLISTED, routes_for
from threadgate_proxy.identity.credentials import find_token
from threadgate_proxy.logs import AccessLog, log, trace_headers
from threadgate_proxy.runtime import runs
from threadgate_proxy.services import Services

CLIENT_LEFT = 499
_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)


class Gateway:
    def __init__(self, services: Services) -> None:
        self.access_log = AccessLog()
        self.open_requests: set[Call] = set()
        self._services = services
        self._router = Router(routes_for(services.settings))
        self._id_prefix = secrets.token_hex(6)
        self._id_counter = itertools.count()

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        started = time.perf_counter()
        call = Call(request, self._services, self._trace(request))
        route, status = UNLISTED, CLIENT_LEFT
        self.open_requests.add(call)
        try:
            response: web.StreamResponse
            if "Origin" in request.headers and (preflight := self._cors(call)) is not None:
                response = preflight
            else:
                route, refusal = self._route(call)
                response = await self._serve(call, route, refusal)
            status = response.status
        except Exception as error:
            response = _failed(call, error)
            status = response.status
        finally:
            self.open_requests.remove(call)
            seconds = time.perf_counter() - started
            _timer(route.method, route.path).observe(seconds)
            request_id, user = call.trace["x-request-id"], getattr(call, "user", None)
            self.access_log.add(request_id, request.method, route.path, status, seconds, user)
        if self._services.is_draining:
            response.force_close()
        return response

    def _trace(self, request: web.BaseRequest) -> dict[str, str]:
        headers = request.headers
        request_id = headers.get("x-request-id")
        if not request_id or not _REQUEST_ID.fullmatch(request_id):
            request_id = f"{self._id_prefix}-{next(self._id_counter):x}"
        trace = {"x-request-id": request_id}
        if "traceparent" in headers:
            for name in ("traceparent", "tracestate"):
                if (value := headers.get(name)) and value.isascii():
                    trace[name] = value
        trace_headers.set(trace)
        return trace

    def _cors(self, call: Call) -> web.Response | None:
        """Answers a preflight, which needs no token."""
        settings, request = self._services.settings, call.request
        origin = request.headers["Origin"]
        is_allowed = origin in settings.cors_origins
        if is_allowed:
            call.reply_headers |= cors.reply_headers(
                origin, with_cookies=bool(settings.token_cookie)
            )
        if request.method != "OPTIONS" or "Access-Control-Request-Method" not in request.headers:
            return None
        if not is_allowed:
            raise Refusal(403, "This origin is not in THREADGATE_CORS_ORIGINS.")
        return call.reply(None, cors.preflight_headers(settings.token_header), 204)

    def _route(self, call: Call) -> tuple[Route, Refusal | None]:
        """A refusal is held back until the token is checked."""
        try:
            match = self._router.match(call.request.rel_url.raw_path)
        except Refusal as refusal:
            return UNLISTED, refusal
        if match is None:
            return UNLISTED, None
        routes, call.params, call.path = match
        if route := routes.get(call.request.method) or routes.get(ANY_METHOD):
            return route, None
        allowed = ", ".join(routes)
        return UNLISTED, Refusal(405, f"This route takes only {allowed}.", {"Allow": allowed})

    async def _serve(self, call: Call, route: Route, refusal: Refusal | None) -> web.StreamResponse:
        if route.access is Access.PUBLIC:
            return await route.handler(call)
        services = self._services
        call.token = find_token(call.request, services.settings)
        call.identity = await services.verifier.verify(call.token[0])
        call.user = user = call.identity.user
        quotas = services.quotas
        quotas.requests.spend(user)
        if refusal:
            raise refusal
        quotas.open_requests.take(user, 1)
        try:
            if route.access is Access.OWNER or route.access is Access.RUN_OWNER:
                thread_id = call.params["thread_id"]
                call.row = await services.mirror.owned(thread_id, user)
                if route.access is Access.RUN_OWNER and not await runs.has_run(
                    services.runtime, thread_id, call.params["run_id"]
                ):
                    raise NotFound("Run")
            return await route.handler(call)
        finally:
            quotas.open_requests.give_back(user, 1)
            if call.held_bytes:
                quotas.body_bytes.give_back(user, call.held_bytes)


def _failed(call: Call, error: Exception) -> web.StreamResponse:
    if not isinstance(error, Refusal | ConnectionError):
        log.error("A request failed", exc_info=error)
    if call.started is not None:
        # Returning would end the stream in good order, which the client would take for success.
        if call.request.transport:
            call.request.transport.abort()
        return call.started
    refusal = error if isinstance(error, Refusal) else Refusal(500, "The proxy failed.")
    if refusal.status == 503:
        log.warning("Unavailable: %s", refusal.detail)
    metrics.REFUSALS.labels(refusal.status).inc()
    response = call.json({"detail": refusal.detail}, refusal.status)
    response.headers.update(refusal.headers)
    return response


@cache
def _timer(method: str, path: str) -> Histogram:
    return metrics.REQUEST_SECONDS.labels(method, path)
