"""Finding the token in a request."""

from aiohttp import web

from threadgate_proxy.errors import Refusal
from threadgate_proxy.identity.tokens import Unauthorized
from threadgate_proxy.settings import Settings


def find_token(request: web.BaseRequest, settings: Settings) -> tuple[str, str]:
    """The token and the header it came in.

    `Authorization` goes first: a pass-through server may put its own `x-api-key` beside it.
    """
    headers = request.headers
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    if token and scheme.lower() == "bearer":
        return token.strip(), "Authorization"
    if settings.token_header and (token := headers.get(settings.token_header, "")):
        return token.removeprefix("Bearer "), settings.token_header
    if settings.token_cookie and (token := request.cookies.get(settings.token_cookie, "")):
        _check_origin(request, settings)
        return token, "Cookie"
    if token := headers.get("x-api-key", ""):
        return token, "x-api-key"
    raise Unauthorized("No token: send one as `Authorization: Bearer …` or `x-api-key`.")


def token_headers(token: str, came_in: str, settings: Settings) -> dict[str, str]:
    """Puts the token where the Runtime's own auth handler is used to finding it."""
    as_sent = f"{settings.token_cookie}={token}" if came_in == "Cookie" else token
    return {came_in: as_sent, "Authorization": f"Bearer {token}"}


def _check_origin(request: web.BaseRequest, settings: Settings) -> None:
    """A browser attaches cookies to requests that other sites make, too."""
    origin = request.headers.get("Origin")
    if origin is None:
        is_trusted = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    else:
        is_trusted = origin in settings.cors_origins or origin.partition("://")[2] == request.host
    if not is_trusted:
        raise Refusal(403, "Cookies are not accepted from this origin (THREADGATE_CORS_ORIGINS).")
