"""JSON logs, one object a line. Tokens, titles and messages stay out of them."""

import asyncio
import logging
import sys
import time
import traceback
from contextvars import ContextVar
from typing import Any

import msgspec

FLUSH_SECONDS = 0.1

log = logging.getLogger("threadgate")
# The request id and trace context of the request being served, as headers for the Runtime.
trace_headers: ContextVar[dict[str, str] | None] = ContextVar("trace_headers", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Libraries quote the input that upset them, in arguments and in exception text.
        ours = record.name == log.name
        line: dict[str, Any] = {
            "time": record.created,
            "level": record.levelname.lower(),
            "event": record.getMessage() if ours else str(record.msg).partition("\n")[0],
        }
        if headers := trace_headers.get():
            line["request_id"] = headers["x-request-id"]
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return msgspec.json.encode(line).decode()


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.INFO)


class _RequestLine(msgspec.Struct, gc=False):
    time: float
    request_id: str
    method: str
    route: str
    status: int
    ms: float
    user: str | None
    level: str = "info"
    event: str = "request"


class AccessLog:
    """One line a request, written in batches: `logging` costs more than a cached list does."""

    def __init__(self) -> None:
        self._encoder = msgspec.json.Encoder()
        self._lines: list[_RequestLine] = []

    def add(
        self,
        request_id: str,
        method: str,
        route: str,
        status: int,
        seconds: float,
        user: str | None,
    ) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        ms = int(seconds * 1e6) / 1e3
        self._lines.append(_RequestLine(time.time(), request_id, method, route, status, ms, user))

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            sys.stderr.write(self._encoder.encode_lines(lines).decode())
            sys.stderr.flush()
