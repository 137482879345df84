"""Every request's one way in: token, limits, route, rule, handler."""

import asyncio
import itertools
import re
import secrets
import time
from dataclasses import dataclass
from functools import cache

import msgspec
from aiohttp import web
from prometheus_client import Histogram

from threadgate_proxy.common import metrics
from threadgate_proxy.common.logs import AccessLog, RequestLine, log, trace_headers
from threadgate_proxy.common.pacing import give_way
from threadgate_proxy.http import cors
from threadgate_proxy.http.bodies import BodyRules
from threadgate_proxy.http.call import Call
from threadgate_proxy.http.credentials import Credentials, acted_as
from threadgate_proxy.http.forwarding import Forwarding
from threadgate_proxy.http.relay import QUERY_NAMES
from threadgate_proxy.http.router import Match, Router
from threadgate_proxy.http.routes import ANYONE, BACKEND, ROUTES, Route
from threadgate_proxy.model.errors import ApiError, Invalid, Unavailable
from threadgate_proxy.model.limits import MAX_HEADER_BYTES
from threadgate_proxy.model.owner import SEPARATOR
from threadgate_proxy.runtime.outcomes import Declined
from threadgate_proxy.service.access import Access
from threadgate_proxy.service.activity import Activity
from threadgate_proxy.service.cron_transfers import CronTransfers
from threadgate_proxy.service.identities import Identities
from threadgate_proxy.service.quotas import Quotas

CLIENT_LEFT = 499
MAX_ALL_HEADERS_BYTES = 2 * MAX_HEADER_BYTES
# With more requests open than this, a user's next one waits its turn among heavy work.
BURST = 16
_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)


class HeadersTooLarge(ApiError):
    status = 431


class _NoQuery(msgspec.Struct, forbid_unknown_fields=True):
    pass


@dataclass
class Gateway:
    router: Router
    credentials: Credentials
    forwarding: Forwarding
    identities: Identities
    quotas: Quotas
    access: Access
    activity: Activity
    cron_transfers: CronTransfers
    body_rules: BodyRules
    is_closing: bool = False

    def __post_init__(self) -> None:
        self.access_log = AccessLog()
        self.open_requests: set[Call] = set()
        self._id_prefix = secrets.token_hex(6)
        self._id_counter = itertools.count()

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        started, trace = time.perf_counter(), self._trace(request)
        call = Call(request, trace, self.forwarding, self.body_rules, self.quotas.memory)
        match: Match | ApiError | None = None
        status = CLIENT_LEFT
        self.open_requests.add(call)
        try:
            response: web.StreamResponse | None = None
            if "Origin" in request.headers:
                response = cors.allow_origin(call, self.credentials)
            if response is None:
                match = await self.router.match(request)
                response = await self._serve(call, match)
            status = response.status
        except Exception as error:
            response = _failed(call, error)
            status = response.status
        finally:
            call.is_over = True
            if call.held_bytes:
                call.let_go(call.held_bytes)
            self.open_requests.remove(call)
            seconds = time.perf_counter() - started
            method, path = (
                (match.route.method, match.route.path)
                if isinstance(match, Match)
                else ("*", "unlisted")
            )
            _timer(method, path).observe(seconds)
            self.access_log.add(_line(call, path, status, seconds))
        if self.is_closing:
            response.force_close()
        # So the answers of one pass of the loop are written together, which is a tenth faster.
        await asyncio.sleep(0)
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

    async def _serve(self, call: Call, match: Match | ApiError) -> web.StreamResponse:
        request, quotas = call.request, self.quotas
        if sum(map(len, request.headers.values())) > MAX_ALL_HEADERS_BYTES:
            raise HeadersTooLarge(
                f"The headers are over the limit of {MAX_ALL_HEADERS_BYTES} bytes."
            )
        if isinstance(match, Match):
            call.route, _, call.params, call.path = match
            if match.route.rule is ANYONE:
                del call.reply_headers["Cache-Control"]
                return await match.handler(call)
        credential = self.credentials.find(request)
        call.identity, call.credential = await self.identities.of(credential), credential
        if call.identity.has_service_key:
            is_for_backends = isinstance(match, Match) and match.route.rule is BACKEND
            call.identity = call.identity._replace(
                owner=acted_as(request, is_required=not is_for_backends)
            )
        call.owner = owner = call.identity.owner
        quotas.requests.spend(owner)
        self.activity.touch()
        if owner in self.cron_transfers.awaited:
            self.cron_transfers.welcome(call)
        if "X-Encryption-Context" in request.headers:
            raise Invalid("X-Encryption-Context is not supported: see docs/cloud.md.")
        if isinstance(match, ApiError):
            raise match
        is_burst = quotas.open_requests.take(owner, 1) > BURST
        try:
            if is_burst:
                await give_way()
            if check := match.route.rule.check:
                await check(self.access, call)
            if request.rel_url.raw_query_string:
                await self._check_query(call, match.route)
            return await call.deliver(await match.handler(call))
        except Declined as declined:
            await self.access.sync.after_answer(call.params.get("thread_id"), declined.outcome)
            raise
        finally:
            quotas.open_requests.give_back(owner, 1)

    async def _check_query(self, call: Call, route: Route) -> None:
        """A handler that takes a query checks it itself, and an app's own route gets it whole."""
        if route.schema:
            if route.method != "GET" or not route.schema.takes:
                call.query(_NoQuery)
        elif (dropped := call.request.query.keys() - QUERY_NAMES) and route in ROUTES:
            await self.body_rules.vocabulary.check_dropped(route.method, route.path, dropped)


def _line(call: Call, path: str, status: int, seconds: float) -> RequestLine:
    tenant, _, user = call.owner.rpartition(SEPARATOR)
    by_key = call.credential is not None and call.identity.has_service_key
    request_id, ms = call.trace["x-request-id"], int(seconds * 1e6) / 1e3
    method = call.request.method
    return RequestLine(
        time.time(),
        "info",
        "request",
        request_id,
        method,
        path,
        status,
        ms,
        user or None,
        tenant,
        by_key,
    )


def _failed(call: Call, error: Exception) -> web.StreamResponse:
    if not isinstance(error, ApiError | ConnectionError):
        log.error("A request failed", exc_info=error)
    if call.started is not None:
        # Returning would end the stream in good order, which the client would take for success.
        if call.request.transport:
            call.request.transport.abort()
        return call.started
    known = error if isinstance(error, ApiError) else ApiError("The proxy failed.")
    if known.status == Unavailable.status:
        log.warning("Unavailable: %s", known.detail)
    metrics.REFUSALS.labels(known.status).inc()
    response = call.json({"detail": known.detail, "code": known.code}, known.status)
    response.headers.update(known.headers)
    return response


@cache
def _timer(method: str, path: str) -> Histogram:
    return metrics.REQUEST_SECONDS.labels(method, path)
