"""Putting members into the `values` of a JSON object as it streams by, in constant memory."""

import re
from collections.abc import AsyncIterator

import msgspec

from threadgate_proxy.model.canonical import Json
from threadgate_proxy.runtime.outcomes import OddAnswer

WRITE_BYTES = 64 * 1024
_STRING_REST = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_NESTED_FILLER = re.compile(rb'[^"{}\[\]]*')
_FILLER = re.compile(rb'[^"{}\[\],:]*')
_SPACE = re.compile(rb"\s*")


async def with_values(chunks: AsyncIterator[bytes], members: Json) -> AsyncIterator[bytes]:
    gathered = bytearray()
    async for piece in _rewrite(_Scanner(chunks), members):
        gathered += piece
        if len(gathered) >= WRITE_BYTES:
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered)


async def _rewrite(scanner: _Scanner, members: Json) -> AsyncIterator[bytes]:
    ours = msgspec.json.encode(members)
    opener, has_values = b"{", False
    async for name, raw_name in scanner.members():
        yield opener + raw_name + b":"
        opener = b","
        has_values |= name == "values"
        if name == "values" and await scanner.peek() == b"{":
            yield ours[:-1]
            async for inner, raw_inner in scanner.members():
                if inner in members:
                    await scanner.skip()
                    continue
                yield b"," + raw_inner + b":"
                async for piece in scanner.value():
                    yield piece
            yield b"}"
        elif name == "values" and await scanner.peek() == b"n":
            await scanner.skip()
            yield ours
        else:
            async for piece in scanner.value():
                yield piece
    yield b"}" if has_values else opener + b'"values":' + ours + b"}"


class _Scanner:
    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._text = b""
        self._at = 0

    async def peek(self) -> bytes:
        while self._advance(_SPACE) == b"":
            await self._refill()
        return self._text[self._at : self._at + 1]

    async def members(self) -> AsyncIterator[tuple[str, bytes]]:
        """Yields each name, plain and raw. The caller consumes the value that follows."""
        if await self.peek() != b"{":
            raise OddAnswer
        while await self._take() != b"}":
            if await self.peek() != b"}":
                raw = b"".join([piece async for piece in self.value()])
                await self._take()
                yield msgspec.json.decode(raw), raw

    async def value(self) -> AsyncIterator[bytes]:
        depth, in_string, start = 0, False, self._at
        while True:
            stop = self._advance(
                _STRING_REST if in_string else _NESTED_FILLER if depth else _FILLER
            )
            if stop in (b"", b"\\"):
                yield self._text[start : self._at]
                await self._refill()
                start = 0
                continue
            if stop == b'"':
                in_string = not in_string
            elif stop in b"[{":
                depth += 1
            elif depth:
                depth -= 1
            else:
                yield self._text[start : self._at]
                return
            self._at += 1

    async def skip(self) -> None:
        async for _ in self.value():
            pass

    async def _take(self) -> bytes:
        character = await self.peek()
        self._at += 1
        return character

    def _advance(self, pattern: re.Pattern[bytes]) -> bytes:
        """Moves past the match, and returns the character it stopped at."""
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return self._text[self._at : self._at + 1]

    async def _refill(self) -> None:
        chunk = await anext(self._chunks, None)
        if chunk is None:
            raise OddAnswer
        self._text, self._at = self._text[self._at :] + chunk, 0
