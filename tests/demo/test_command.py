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

from tests.demo.programs import (
    DEMO,
    assert_stops_cleanly,
    demo_process,
    find,
    read_until,
    wait_for_children,
)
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
    assert len(previews) == sum(topic.user == "alice" for topic in TOPICS) + 1  # the long chat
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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_the_start_leaves_nothing_behind(tmp_path, number):
    with demo_process(tmp_path) as process:
        read_until(process, "Starting")
        assert_stops_cleanly(process, number, tmp_path, servers=1)


def test_it_says_so_when_a_server_fails_to_start(tmp_path):
    with demo_process(tmp_path) as process:
        [runtime] = wait_for_children(process, 1)
        os.kill(runtime, signal.SIGKILL)
        output, _ = process.communicate()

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
