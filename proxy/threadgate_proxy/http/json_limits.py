"""Measuring JSON as it arrives, so that a body that would swell in memory is never decoded."""

from array import array
from itertools import accumulate

from threadgate_proxy.model.errors import Invalid, TooLarge

MAX_DEPTH = 100
MAX_VALUES = 1_000_000

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


class JsonMeter:
    def __init__(self) -> None:
        self._depth = 0
        self._values = 0
        self._in_string = False
        self._open_escape = b""

    def feed(self, chunk: bytes) -> None:
        text = self._open_escape + chunk
        if b"\\" in text:
            text = text.replace(b"\\\\", b"_").replace(b'\\"', b"_")
        self._open_escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.split(b'"') if b'"' in text else [text]
        structure = b"".join(parts[self._in_string :: 2])
        self._in_string ^= len(parts) % 2 == 0
        steps = structure.translate(_STEPS, _NOT_BRACKETS)
        depths = list(accumulate(array("b", steps), initial=self._depth))
        self._depth = depths[-1]
        self._values += structure.count(b",") + steps.count(1)
        if max(depths) > MAX_DEPTH:
            raise Invalid(f"The JSON is nested past the depth limit of {MAX_DEPTH}.")
        if self._values > MAX_VALUES:
            raise TooLarge(f"The JSON is over the limit of {MAX_VALUES} values.")
