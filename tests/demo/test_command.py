"""`threadgate-demo`, run as a user runs it."""

import json
import os
import shlex
import signal
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import jwt
import pytest

from tests.demo.programs import DEMO, demo_process, find, read_until
from threadgate_demo.script import TOPICS


@pytest.mark.xdist_group("demo")
def test_it_prints_tokens_and_a_curl_line_that_works(demo):
    assert "scripted" in demo.output
    for user in ("alice", "bob"):
        claims = jwt.decode(demo.tokens[user], options={"verify_signature": False})
        assert (claims["sub"], set(claims)) == (user, {"sub", "exp"})

    _, *arguments = shlex.split(demo.curl)
    reply = subprocess.run([find("curl"), "--noproxy", "*", *arguments], capture_output=True)

    previews = json.loads(reply.stdout)["previews"]
    assert len(previews) == sum(topic.user == "alice" for topic in TOPICS)
    assert {preview["source_agent_name"] for preview in previews} == {"Assistant", "Planner"}
    assert {preview["status"] for preview in previews} == {"idle", "interrupted"}


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize(
    ("host", "path", "status"),
    [
        ("{own}", "/config.json", 200),
        ("elsewhere.example", "/config.json", 421),
        ("{own}.elsewhere.example", "/config.json", 421),
        ("{own}", "/../cli.py", 404),
    ],
)
def test_the_page_server_gives_tokens_only_to_its_own_origin(demo, host, path, status):
    own = urlsplit(demo.page).netloc
    connection = HTTPConnection(own)
    connection.request("GET", path, headers={"Host": host.format(own=own)})
    response = connection.getresponse()
    body = response.read().decode()
    connection.close()

    assert response.status == status
    assert (demo.tokens["alice"] in body) == (status == 200)
    assert response.getheader("Access-Control-Allow-Origin") is None


@pytest.mark.parametrize(
    ("number", "moment", "servers"),
    [(signal.SIGINT, "Ready", 2), (signal.SIGTERM, "Starting", 1), (signal.SIGHUP, "Starting", 1)],
)
def test_a_signal_leaves_nothing_behind(tmp_path, number, moment, servers):
    with demo_process(tmp_path) as process:
        read_until(process, moment)
        started = wait_for_children(process, servers)
        process.send_signal(number)
        rest, _ = process.communicate(timeout=20)

    assert (process.returncode, rest) == (0, "")
    assert not running_in(started)
    assert list(tmp_path.iterdir()) == []


def test_it_says_so_when_a_server_fails_to_start(tmp_path):
    with demo_process(tmp_path) as process:
        [runtime] = wait_for_children(process, 1)
        os.kill(runtime, signal.SIGKILL)
        output, _ = process.communicate(timeout=20)

    assert process.returncode == 1
    assert "did not start" in output
    assert "Traceback" not in output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("model", "advice"),
    [("no-provider", "takes PROVIDER:NAME"), ("mistralai:any", "pip install langchain-mistralai")],
)
def test_a_model_that_cannot_work_is_explained(model, advice):
    result = subprocess.run([DEMO, "--model", model], capture_output=True, text=True, env={})

    assert result.returncode != 0
    assert advice in result.stderr
    assert "Traceback" not in result.stderr
    assert "Starting" not in result.stdout


def processes():
    """The id, parent and group of every live process."""
    table = subprocess.check_output([find("ps"), "-A", "-o", "pid=,ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return [tuple(map(int, row[:3])) for row in rows if not row[3].startswith("Z")]


def wait_for_children(process, count):
    while len(children := [pid for pid, parent, _ in processes() if parent == process.pid]) < count:
        assert process.poll() is None
    return children


def running_in(groups):
    """Each server leads a process group, which holds whatever it started."""
    return [pid for pid, _, group in processes() if group in groups]
