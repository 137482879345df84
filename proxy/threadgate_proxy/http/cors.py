"""CORS for the configured origins. The Runtime's own `*` is never passed on."""

from aiohttp import web

from threadgate_proxy.http.call import Call
from threadgate_proxy.http.credentials import Credentials
from threadgate_proxy.model.errors import Forbidden

EXPOSED_HEADERS = (
    "content-location, location, etag, x-pagination-next, x-pagination-total, retry-after, "
    "x-request-id, content-range, accept-ranges, idempotency-key, idempotent-replayed"
)


def allow_origin(call: Call, credentials: Credentials) -> web.Response | None:
    """Answers a preflight, which needs no token."""
    headers, origin = call.request.headers, call.request.headers["Origin"]
    if is_allowed := origin in credentials.origins:
        call.reply_headers["Access-Control-Allow-Origin"] = origin
        call.reply_headers["Access-Control-Expose-Headers"] = EXPOSED_HEADERS
        call.reply_headers["Vary"] = "Origin"
        if credentials.token_cookie:
            call.reply_headers["Access-Control-Allow-Credentials"] = "true"
    if call.request.method != "OPTIONS" or "Access-Control-Request-Method" not in headers:
        return None
    if not is_allowed:
        raise Forbidden("This origin is not in THREADGATE_CORS_ORIGINS.")
    # The origin is trusted, so it may send any header. Which are passed on is another matter.
    asked = headers.get("Access-Control-Request-Headers", "")
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
        "Access-Control-Allow-Headers": asked if asked.isascii() else "",
        "Access-Control-Max-Age": "7200",
        "Vary": "Origin, Access-Control-Request-Headers",
    }
    return call.reply(None, allowed, 204)
