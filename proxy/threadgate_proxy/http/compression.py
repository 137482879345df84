"""Compressing forwarded answers. What repeats in them is a whole state, so windows are large."""

import asyncio
import zlib
from collections.abc import Callable, Iterator, Mapping
from compression import zstd
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import brotli

from threadgate_proxy.http.call import Call
from threadgate_proxy.model.limits import MEGABYTE
from threadgate_proxy.model.owner import Owner

MIN_BYTES = 1024
# More than this is compressed in a thread.
INLINE_BYTES = 32 * 1024
# Browsers take no larger zstd window.
LARGEST_WINDOW_BITS = 23
STREAM_WINDOW_BITS = (22, 20)
# One owner gets at most this part of the budget.
OWNER_SHARE = 0.25
_GZIP_HEADER = 16

# Takes a piece and whether it is the last, and gives all that can be decoded so far.
Compress = Callable[[bytes, bool], bytes]


class Compressor(NamedTuple):
    name: str
    compress: Compress

    async def __call__(self, piece: bytes, is_last: bool = False) -> bytes:
        if len(piece) <= INLINE_BYTES:
            return self.compress(piece, is_last)
        return await asyncio.to_thread(self.compress, piece, is_last)


class Compressors:
    """They share a memory budget. Past it, an answer gets a gzip that takes next to none."""

    def __init__(self, megabytes: int) -> None:
        self._budget = megabytes * MEGABYTE
        self._used = 0
        self._used_by: dict[Owner, int] = {}

    @contextmanager
    def one(
        self, owner: Owner, accepted: tuple[str, ...], length: int | None
    ) -> Iterator[Compressor | None]:
        """For an answer of that length, or for a stream."""
        for name, bits, cost in _choices(accepted, length):
            # The largest windows leave half of the budget to smaller ones.
            room = self._budget // 2 if bits > min(STREAM_WINDOW_BITS) else self._budget
            own = self._used_by.get(owner, 0)
            if self._used + cost <= room and own + cost <= self._budget * OWNER_SHARE:
                self._used, self._used_by[owner] = self._used + cost, own + cost
                try:
                    yield Compressor(name, _MAKERS[name](bits))
                finally:
                    self._used -= cost
                    if left := self._used_by.pop(owner) - cost:
                        self._used_by[owner] = left
                return
        yield Compressor("gzip", _gzip(11, memory_level=3)) if "gzip" in accepted else None


@lru_cache(64)
def _accepted(header: str) -> tuple[str, ...]:
    weights = {}
    for item in header.lower().replace(" ", "").split(","):
        name, _, weight = item.partition(";q=")
        try:
            weights[name] = float(weight or 1)
        except ValueError:
            weights[name] = 0
    # A client that names none of ours is the least likely to know the newer ones.
    weights.setdefault("gzip", weights.get("*", 0))
    return tuple(sorted((n for n in _MAKERS if weights.get(n, 0) > 0), key=lambda n: -weights[n]))


def accepted_by(headers: Mapping[str, str]) -> tuple[str, ...]:
    """The codings to choose from, best first."""
    return _accepted(headers.get("Accept-Encoding", "")[:200])


def codings_for(call: Call, *, is_stream: bool = False) -> tuple[str, ...]:
    """For an answer with messages in it.

    Lengths could tell a secret to a site that can make a browser send its cookie. Other sites'
    requests are refused by these headers, so only one with neither is in doubt.
    """
    headers, by_cookie = call.request.headers, call.credential and call.credential.cookie
    is_in_doubt = by_cookie and not ("Origin" in headers or "Sec-Fetch-Site" in headers)
    codings = () if is_in_doubt else accepted_by(headers)
    # Python's brotli decoder holds back the end of a large event until more arrives.
    if is_stream and "py" in headers.get("User-Agent", "").lower():
        return tuple(name for name in codings if name != "br")
    return codings


def _choices(accepted: tuple[str, ...], length: int | None) -> Iterator[tuple[str, int, int]]:
    """A coding, its window and the memory that it may come to take."""
    fitting = [min(max((length or 0).bit_length(), 16), LARGEST_WINDOW_BITS)]
    for name in accepted:
        if name == "gzip":
            yield name, zlib.MAX_WBITS, 300 * 1024
        else:
            for bits in STREAM_WINDOW_BITS if length is None else fitting:
                yield name, bits, (2 if name == "br" else 1) * 2**bits + 2 * MEGABYTE


def _zstd(bits: int) -> Compress:
    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: 3,
        option.window_log: bits,
        option.enable_long_distance_matching: int(bits > 20),
    }
    compressor = zstd.ZstdCompressor(options=options)
    return lambda piece, is_last: compressor.compress(
        piece, compressor.FLUSH_FRAME if is_last else compressor.FLUSH_BLOCK
    )


def _brotli(bits: int) -> Compress:
    compressor = brotli.Compressor(quality=4, lgwin=bits)
    return lambda piece, is_last: bytes(
        compressor.process(piece) + (compressor.finish() if is_last else compressor.flush())
    )


def _gzip(bits: int, memory_level: int = zlib.DEF_MEM_LEVEL) -> Compress:
    compressor = zlib.compressobj(4, wbits=_GZIP_HEADER + bits, memLevel=memory_level)
    return lambda piece, is_last: (
        compressor.compress(piece)
        + compressor.flush(zlib.Z_FINISH if is_last else zlib.Z_SYNC_FLUSH)
    )


_MAKERS: dict[str, Callable[[int], Compress]] = {"zstd": _zstd, "br": _brotli, "gzip": _gzip}
