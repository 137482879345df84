"""JSON logs, one object a line. Tokens, titles and messages stay out of them."""

import asyncio
import logging
import sys
import traceback
from contextvars import ContextVar

import msgspec
import structlog
from structlog.typing import EventDict

FLUSH_SECONDS = 0.1

log = logging.getLogger("threadgate")
# The request id and trace context of the request being served, as headers for the Runtime.
trace_headers: ContextVar[dict[str, str] | None] = ContextVar("trace_headers", default=None)


def _without_inputs(_: object, __: str, line: EventDict) -> EventDict:
    """Libraries quote the input that upset them, in arguments and in exception text."""
    record = line["_record"]
    if record.name != log.name:
        line["event"] = str(record.msg).partition("\n")[0]
    if headers := trace_headers.get():
        line["request_id"] = headers["x-request-id"]
    if line.pop("exc_info", None) and (error := record.exc_info[1]):
        frames = traceback.extract_tb(error.__traceback__)
        line["error"] = type(error).__name__
        line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return line


def configure() -> None:
    steps = structlog.processors
    handler = logging.StreamHandler()
    handler.formatter = structlog.stdlib.ProcessorFormatter(
        steps.JSONRenderer(separators=(",", ":")),
        foreign_pre_chain=[steps.TimeStamper(key="time"), steps.add_log_level, _without_inputs],
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.INFO)


class RequestLine(msgspec.Struct, gc=False, omit_defaults=True):
    time: float
    level: str
    event: str
    request_id: str
    method: str
    route: str
    status: int
    ms: float
    user: str | None
    tenant: str = ""
    service_key: bool = False


class AccessLog:
    """Written in batches: a line a request through structlog costs a tenth of the list rate."""

    def __init__(self) -> None:
        self._encoder = msgspec.json.Encoder()
        self._lines: list[RequestLine] = []

    def add(self, line: RequestLine) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._lines.append(line)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            sys.stderr.write(self._encoder.encode_lines(lines).decode())
            sys.stderr.flush()
