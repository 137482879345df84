"""The exceptions that cross layers. Their text never holds a user's words."""

from collections.abc import Mapping

# For programs, beside the words for people. Some errors have a more exact one.
CODES = {
    400: "malformed",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    408: "timeout",
    409: "conflict",
    410: "outdated",
    413: "too_large",
    422: "invalid",
    429: "too_many",
    431: "too_large",
    500: "internal",
    503: "unavailable",
}


class SetupError(Exception):
    """The operator has to mend something, and the message says what."""


class ApiError(Exception):
    """Reaches the client as `{"detail": …, "code": …}`."""

    status = 500
    headers: Mapping[str, str] = {}

    def __init__(self, detail: str, code: str = "") -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or CODES[self.status]


class Malformed(ApiError):
    status = 400


class Unauthorized(ApiError):
    status = 401
    headers: Mapping[str, str] = {"WWW-Authenticate": "Bearer"}


class Forbidden(ApiError):
    status = 403


class NotFound(ApiError):
    """Stands alike for what is absent and what is someone else's."""

    status = 404

    def __init__(self, what: str = "Thread") -> None:
        super().__init__(f"{what} not found.")


class Conflict(ApiError):
    status = 409


class Outdated(ApiError):
    status = 410


class TooLarge(ApiError):
    status = 413


class Invalid(ApiError):
    status = 422


class TooMany(ApiError):
    status = 429

    def __init__(self, detail: str, wait_seconds: int = 1) -> None:
        super().__init__(detail)
        self.headers = {"Retry-After": str(wait_seconds)}


class Unavailable(ApiError):
    """The Runtime, the index or the identity provider failed. Trying again may help."""

    status = 503
    headers: Mapping[str, str] = {"Retry-After": "1"}
