"""Measuring: load from `wrk`, times of single calls, and a process's memory."""

import asyncio
import itertools
import json
import re
import statistics
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support.users import token_for

SECONDS = 1
ROUNDS = 7
_counter_starts = itertools.count(0, 500_000)


class Load(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float


@cache
def token(user):
    return token_for(user, seconds=24 * 3600)


def request(user, path, body=None):
    return "\t".join(
        ["POST" if body else "GET", path, token(user), json.dumps(body) if body else ""]
    )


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


async def milliseconds(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1e3


async def median_ms(works):
    return statistics.median([await milliseconds(work) for work in works])


def p99(samples):
    return statistics.quantiles(samples, n=100)[98]


def memory_kb(server, field="VmRSS"):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1])


def reset_peak_memory(server):
    """Returns the memory now in use. `memory_kb(server, "VmHWM")` gives the peak since."""
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    return memory_kb(server)
