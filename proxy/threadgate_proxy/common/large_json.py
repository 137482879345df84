"""JSON that may be large.

Decoded whole, it would hold up the loop and swell to thirty times its size. So it is opened one
level at a time, and what nobody needs to look at stays the bytes that it came as.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import accumulate, count, islice
from typing import Any

from msgspec import DecodeError, Raw, json
from pydantic_core import from_json

from threadgate_contracts.rules import ELLIPSIS
from threadgate_proxy.common.pacing import LIGHT_BYTES, in_steps, paced
from threadgate_proxy.model.errors import TooLarge

Buffer = bytes | bytearray | memoryview | Raw

# Decoded, JSON takes at most about this many times its size.
SWELLING = 30
MAX_MEMBERS = 50_000
# Holds the longest title that is accepted, however it is escaped.
MAX_OPENED_TEXT_BYTES = 2_500_000
# An abridged list keeps this many items at each end, and an object this many members.
KEPT_MEMBERS = 100
MIN_MEMBER_BYTES = 256
MIN_CONTAINER_BYTES = 32
MAX_ABRIDGED_DEPTH = 10
# The longest escape is a pair of surrogates.
_ESCAPE_BYTES = len(r"\ud83d\ude00")


class Unopened:
    def __init__(self, raw: Raw) -> None:
        self.raw = raw


class TooManyMembers(TooLarge):
    def __init__(self) -> None:
        super().__init__(f"An object or list is over the limit of {MAX_MEMBERS} members.")


class _Name(str):
    """Decoding a key to this type calls a hook, which can stop early."""


async def opened(raw: Raw, names: Mapping[str, Any], charge: Callable[[int], None]) -> Any:
    """Decodes all but large members that `names` lacks. It maps each to the names inside that.

    Memory is charged before it is taken.
    """
    if len(raw) <= LIGHT_BYTES:
        text = bytes(raw)
        structure = b"".join(text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
        charge(4 * len(text) + 100 * sum(map(structure.count, (b",", b"{", b"["))))
        return json.decode(text)
    if _first(raw) not in b"[{":
        if len(raw) > MAX_OPENED_TEXT_BYTES:
            return Unopened(raw)
        charge(4 * len(raw))
        return await paced(len(raw), json.decode, raw)
    level = await paced(len(raw), _one_level, raw)
    if len(level) > MAX_MEMBERS:
        raise TooManyMembers
    charge(200 * len(level))
    async for key in in_steps(_keys(level)):
        inner = names.get(key) if isinstance(key, str) else names
        if inner is None and len(level[key]) > LIGHT_BYTES:
            level[key] = Unopened(level[key])
        else:
            level[key] = await opened(level[key], inner or {}, charge)
    return level


def pieces(value: object) -> list[Buffer]:
    """`value` as JSON, with no copy of what was left unopened."""
    unopened: list[memoryview] = []

    def leave_gap(part: Unopened) -> Raw:
        unopened.append(memoryview(part.raw))
        return Raw(b"\0")

    first, *rest = json.encode(value, enc_hook=leave_gap).split(b"\0")
    return [first, *(piece for pair in zip(unopened, rest, strict=True) for piece in pair)]


def size(value: object) -> int:
    return sum(map(len, pieces(value)))


async def abridged(raw: Raw, budget: int, depth: int = 0) -> Any:
    """The value in about `budget` bytes: long texts and lists lose their middles."""
    if len(raw) <= budget:
        return await paced(len(raw), json.decode, raw) if len(raw) else None
    if _first(raw) == b'"':
        return _ends(memoryview(raw), budget // 2)
    if depth == MAX_ABRIDGED_DEPTH or budget < MIN_CONTAINER_BYTES or _first(raw) not in b"[{":
        return None
    try:
        level = await paced(len(raw), _one_level, raw)
    except TooManyMembers:
        return None
    keep = max(1, min(KEPT_MEMBERS, budget // MIN_MEMBER_BYTES // 2))
    if isinstance(level, dict):
        named = list(islice(level.items(), max(keep, 10)))
        sizes = accumulate(len(json.encode(name)) + len(":null,") for name, _ in named)
        level = dict(pair for pair, size in zip(named, sizes, strict=True) if size <= budget // 2)
    elif len(level) > 2 * keep:
        level = level[:keep] + level[-keep:]
    keys = _keys(level)
    budget -= len(json.encode(dict.fromkeys(level, 0))) if isinstance(level, dict) else len(keys)
    # The smallest go first, and leave what they do not need to the others.
    for done, key in enumerate(sorted(keys, key=lambda key: len(level[key]))):
        share = budget // (len(keys) - done)
        budget -= min(share, len(level[key]))
        level[key] = await abridged(level[key], share, depth + 1)
    return level


async def members(raw: Raw) -> dict[str, Raw]:
    """Empty for what is no object, or one too wide to open."""
    with suppress(TooManyMembers):
        if _first(raw) == b"{":
            return dict(await paced(len(raw), _one_level, raw))
    return {}


def _keys(level: dict[str, Any] | list[Any]) -> list[Any]:
    return list(level if isinstance(level, dict) else range(len(level)))


def _first(raw: Raw) -> bytes:
    return bytes(memoryview(raw)[:1])


def _one_level(raw: Raw) -> Any:
    if _first(raw) == b"[":
        return json.decode(raw, type=list[Raw])
    counter = count()

    def counted(_: type, name: str) -> _Name:
        if next(counter) == MAX_MEMBERS:
            raise TooManyMembers
        return _Name(name)

    members = json.decode(raw, type=dict[_Name, Raw], dec_hook=counted)
    return {str(name): member for name, member in members.items()}


def _ends(text: memoryview, length: int) -> str:
    """A cut may fall inside an escape or a character."""
    head = tail = ""
    with suppress(ValueError):
        head = from_json(bytes(text[: length + 1]), allow_partial="trailing-strings")
    for start in range(len(text) - length, len(text))[:_ESCAPE_BYTES]:
        with suppress(DecodeError, UnicodeError):
            tail = json.decode(b'"' + text[start:], type=str)[_ESCAPE_BYTES:]
            break
    return head + ELLIPSIS + tail
