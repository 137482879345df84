"""CORS for the configured origins. The Runtime's own `*` is never passed on."""

ALLOWED_HEADERS = (
    "authorization, x-api-key, content-type, last-event-id, prefer, if-none-match, "
    "x-auth-scheme, x-csrf-token, x-request-id, traceparent, tracestate"
)
EXPOSED_HEADERS = (
    "content-location, location, etag, x-pagination-next, x-pagination-total, retry-after, "
    "x-request-id"
)


def reply_headers(origin: str, *, with_cookies: bool) -> dict[str, str]:
    headers = {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Expose-Headers": EXPOSED_HEADERS,
        "Vary": "Origin",
    }
    return {**headers, "Access-Control-Allow-Credentials": "true"} if with_cookies else headers


def preflight_headers(token_header: str) -> dict[str, str]:
    return {
        "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
        "Access-Control-Allow-Headers": ", ".join(filter(None, [ALLOWED_HEADERS, token_header])),
        "Access-Control-Max-Age": "7200",
    }
