"""Finding and running the programs that the demo's tests drive."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
CLIENT = ROOT / "client"
DEMO = Path(sys.executable).with_name("threadgate-demo")


def find(*names):
    """The first of these on PATH. With none, the test is skipped, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not on PATH")


def run(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def node_tests(pattern, env=None):
    command = [
        find("node"),
        "--test",
        "--test-reporter=tap",
        "--test-timeout=300000",
        *sorted(CLIENT.glob(pattern)),
    ]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    failures = re.findall(r"not ok .*?\n +\.\.\.\n", result.stdout, re.DOTALL)
    assert result.returncode == 0, "\n".join(failures[:5]) or result.stdout + result.stderr
    assert re.search(r"^# pass [1-9]", result.stdout, re.MULTILINE)


@contextmanager
def demo_process(folder, command=DEMO):
    """The command, with `folder` as its working and its temporary folder."""
    env = {**os.environ, "TMPDIR": str(folder)}
    if command != DEMO:  # it was installed elsewhere, and must not see these sources
        env.pop("PYTHONPATH", None)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([command], cwd=folder, env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def read_until(process, start):
    output = ""
    for line in process.stdout:
        output += line
        if line.startswith(start):
            return output
    return pytest.fail(f"The demo ended early:\n{output}")


def wait_until_ready(process):
    output = read_until(process, "Ready")
    return SimpleNamespace(
        output=output,
        page=re.search(r"Page: +(\S+)", output)[1],
        proxy=re.search(r"Proxy: +(\S+)", output)[1],
        tokens=dict(re.findall(r"Token for (\w+): (\S+)", output)),
        curl=re.search(r"^curl .*", output, re.MULTILINE)[0],
    )


def processes():
    """The id, parent and group of every live process."""
    table = subprocess.check_output([find("ps"), "-A", "-o", "pid=,ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return [tuple(map(int, row[:3])) for row in rows if not row[3].startswith("Z")]


def wait_for_children(process, count):
    while len(children := [pid for pid, parent, _ in processes() if parent == process.pid]) < count:
        assert process.poll() is None
        time.sleep(0.05)
    return children


def assert_stops_cleanly(process, signal_number, folder, servers):
    """Each server leads a process group, which holds whatever it started."""
    groups = wait_for_children(process, servers)
    process.send_signal(signal_number)
    rest, _ = process.communicate()
    assert (process.returncode, rest) == (0, "")
    assert [pid for pid, _, group in processes() if group in groups] == []
    assert list(folder.iterdir()) == []
