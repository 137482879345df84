"""Measuring: load from `wrk`, times of single calls, and a process's memory."""

import asyncio
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bench.results import under
from tests.support.users import token_for

# The Runtime compresses only by zstd, so it matters whether a client takes that.
NO_ZSTD = "gzip, deflate, br"
WITH_ZSTD = f"{NO_ZSTD}, zstd"
SECONDS = 1
ROUNDS = 5
_counter_starts = itertools.count(0, 500_000)


class Load(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float


@cache
def token(user):
    return token_for(user, seconds=24 * 3600)


def request(user, path, body=None, headers=None, bearer=None):
    """A line for wrk.lua. A body that is text is sent as it is."""
    text = json.dumps(body) if isinstance(body, dict) else body or ""
    more = [f"{name}: {value}" for name, value in (headers or {}).items()]
    return "\t".join(["POST" if body else "GET", path, bearer or token(user), text, *more])


async def wrk(url, requests, *, connections=16, seconds=SECONDS):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(requests))
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "30"]
        command += ["-s", Path(__file__).with_name("wrk.lua"), url, "--", file.name]
        process = await asyncio.create_subprocess_exec(
            *command, str(next(_counter_starts) % 90_000_000), stdout=subprocess.PIPE
        )
        report = (await process.communicate())[0].decode()
    count, microseconds, failed, median, p99 = map(float, report.splitlines()[-1].split())
    assert count and not failed, report
    return Load(count / microseconds * 1e6, median / 1e3, p99 / 1e3)


async def side_by_side(contenders, **options):
    """Takes turns, after a warm-up, and gives each `name: (url, requests)` its median round."""
    rounds = {name: [] for name in contenders}
    for _ in range(1 + ROUNDS):
        for name, (url, requests) in contenders.items():
            rounds[name].append(await wrk(url, requests, **options))
    return {name: sorted(loads[1:])[ROUNDS // 2] for name, loads in rounds.items()}


@asynccontextmanager
async def listing(proxy, user):
    """The user lists while the block lasts. Gives a list that then holds sampler.py's samples."""
    command = [sys.executable, Path(__file__).with_name("sampler.py"), proxy.url, token(user)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    sampler, samples = await asyncio.create_subprocess_exec(*command, **pipes), []
    try:
        await sampler.stdout.readline()
        yield samples
    finally:
        sampler.stdin.close()
        printed, _ = await sampler.communicate()
    samples += json.loads(printed)


def others_lists(during, samples, detail=""):
    assert all(is_listed for _, is_listed in samples)
    work = f"Another user's list p99 during {during}"
    return under(work, p99([ms for ms, _ in samples]), 20, " ms", detail)


async def wire_bytes(user, path, body=None, codings=NO_ZSTD):
    """Of the answer's body, as it is sent to an app. Python clients get no stream in brotli."""
    method, headers = "POST" if body else "GET", {"Accept-Encoding": codings, "User-Agent": "app"}
    async with user.http.stream(method, path, json=body, headers=headers) as response:
        assert response.status_code == 200, await response.aread()
        return sum([len(chunk) async for chunk in response.aiter_raw()])


async def milliseconds(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1e3


async def median_ms(works):
    return statistics.median([await milliseconds(work) for work in works])


def p95(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[94]


def p99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


def memory_kb(server, field="VmRSS"):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1])


def reset_peak_memory(server):
    """Returns the memory now in use. `memory_kb(server, "VmHWM")` gives the peak since."""
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    return memory_kb(server)
