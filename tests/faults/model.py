"""What a user may rightly see, given which writes were acknowledged and which were left open."""

import time
from enum import Enum

# An unanswered write may still sit in a socket's buffer, and land after a later one.
LATE_SECONDS = 15


class Outcome(Enum):
    ACKNOWLEDGED = "acknowledged"
    REFUSED = "refused"
    INDETERMINATE = "indeterminate"


class Register:
    """The last acknowledged value, or any whose write may have taken effect after it."""

    def __init__(self, value):
        self._value = value
        self._open = {}

    @property
    def allowed(self):
        return {self._value, *self._open}

    def write(self, value, outcome):
        now = time.monotonic()
        if outcome is Outcome.ACKNOWLEDGED:
            self._value = value
            self._open = {v: at for v, at in self._open.items() if now - at < LATE_SECONDS}
        elif outcome is Outcome.INDETERMINATE:
            self._open[value] = now


class Thread:
    def __init__(self, thread_id):
        self.id = thread_id
        self.exists = Register(False)
        self.title = Register(None)  # the manual one
        self.pinned = Register(False)
        self.folder = Register(None)
        # Its one run was sent to the background, so that the end must be news.
        self.is_left = False
        # Whether its user has marked that end as read.
        self.is_read = Register(False)
        # By each message's unique text, how often the Runtime may have taken its run.
        self.runs = {}
        # The messages whose answer the user saw to its end.
        self.answered = set()
        # A turn that the database was down for shows a moment late; any other shows at once.
        self.has_indexed_turn = False
        # The checkpoint that the user saw last, to send with the next message.
        self.head = None

    @property
    def has_open_run(self):
        """Such a run may yet move the head, and then a fork is the user's own doing."""
        unanswered = self.runs.keys() - self.answered
        return any(self.runs[text].allowed != {0} for text in unanswered)

    @property
    def must_be_listed(self):
        has_title = self.has_indexed_turn or None not in self.title.allowed
        return has_title and self.exists.allowed == {True}

    def mismatch(self, found):
        """`found` holds `title`, `pinned` and `folder`, or is None for an absent thread."""
        if (found is not None) not in self.exists.allowed:
            return f"{self.id} is {'there' if found else 'gone'}"
        for name, value in (found or {}).items():
            if value not in (allowed := getattr(self, name).allowed):
                return f"{self.id} has {name} {value!r}, not one of {allowed}"
        return None
