"""What can come of a request to the Runtime. Other layers know these, and no status codes."""

from enum import Enum, auto

from threadgate_proxy.model.errors import CODES, ApiError, Unavailable


class Outcome(Enum):
    DONE = auto()
    INVALID = auto()
    DENIED = auto()
    ABSENT = auto()
    UNSUPPORTED = auto()
    TAKEN = auto()
    CRASHED = auto()
    # It, or a gateway in front of it, asks to be tried again later.
    BUSY = auto()
    # A gateway lost the Runtime's answer.
    LOST = auto()


_BY_STATUS = {
    status: outcome
    for outcome, statuses in {
        Outcome.DENIED: (401, 403),
        Outcome.ABSENT: (404,),
        Outcome.UNSUPPORTED: (405, 501),
        Outcome.TAKEN: (409,),
        Outcome.CRASHED: (500,),
        Outcome.BUSY: (408, 429),
    }.items()
    for status in statuses
}
# What a Runtime answers on a route that it lacks or has no licence for.
NOT_OFFERED = (Outcome.DENIED, Outcome.ABSENT, Outcome.UNSUPPORTED)


def outcome_of(status: int) -> Outcome:
    if status < 300:
        return Outcome.DONE
    return _BY_STATUS.get(status, Outcome.INVALID if status < 500 else Outcome.LOST)


class Declined(ApiError):
    """The Runtime said no. Its words reach only a caller whose own request it was."""

    def __init__(self, status: int, words: str | None = None, retry_after: str = "") -> None:
        self.outcome = outcome_of(status)
        if words is not None:
            self.status, words = status, words or f"The Runtime answered {status}."
            self.headers = {"Retry-After": retry_after} if retry_after else {}
        else:
            self.status, self.headers = Unavailable.status, Unavailable.headers
            words = f"The Runtime answered {status}."
            if self.outcome is Outcome.DENIED:
                words = "The Runtime does not accept THREADGATE_RUNTIME_API_KEY."
        super().__init__(
            words, CODES.get(self.status, "invalid" if self.status < 500 else "unavailable")
        )


class NotSent(Unavailable):
    def __init__(self, cause: str = "") -> None:
        super().__init__(f"The Runtime cannot be reached{cause and f' ({cause})'}.")


class NoAnswer(Unavailable):
    """The request may or may not have taken effect."""

    def __init__(self) -> None:
        super().__init__("The Runtime did not answer.")


class OddAnswer(Unavailable):
    def __init__(self, detail: str = "The Runtime's answer was not understood.") -> None:
        super().__init__(detail)


class TooLong(OddAnswer):
    def __init__(self, length: int, limit: int) -> None:
        super().__init__(f"The Runtime's answer is over {limit} bytes.")
        self.length = length


def may_be_one_threads_fault(error: ApiError) -> bool:
    """A thread can be too deep for the Runtime to encode, or too large to read."""
    is_crash = isinstance(error, Declined) and error.outcome is Outcome.CRASHED
    return is_crash or isinstance(error, OddAnswer)
