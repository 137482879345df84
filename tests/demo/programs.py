"""Finding and running the programs that the demo's tests drive."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

DEMO = Path(sys.executable).with_name("threadgate-demo")


def find(*names):
    """The first of these on PATH. With none, the test is skipped, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not on PATH")


@contextmanager
def demo_process(folder, command=DEMO):
    """The command, with `folder` as its working and its temporary folder."""
    env = {**os.environ, "TMPDIR": str(folder)}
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
