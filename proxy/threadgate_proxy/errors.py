"""The few exceptions that cross module borders. Their text never holds a user's words."""

from collections.abc import Mapping


class SetupError(Exception):
    """The operator has to mend something, and the message says what."""


class Refusal(Exception):
    """Reaches the client as `{"detail": …}`."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = headers or {}


class NotFound(Refusal):
    """Stands alike for what is absent and what is someone else's."""

    def __init__(self, what: str = "Thread") -> None:
        super().__init__(404, f"{what} not found.")


class Invalid(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(422, detail)


class Unavailable(Refusal):
    """The Runtime, the index or the key server failed. Trying again may help."""

    def __init__(self, detail: str) -> None:
        super().__init__(503, detail, {"Retry-After": "1"})
