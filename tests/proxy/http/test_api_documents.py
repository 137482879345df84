"""The OpenAPI document and the route page say what the proxy does."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import assert_current
from threadgate_proxy.http import openapi
from threadgate_proxy.http.routes import ROUTES, USER, route

SCHEMATHESIS = """
parameters.thread_id = "{thread_id}"
generation.allow-extra-parameters = false

# The list also takes `archived=0` and `archived=1`, which a boolean schema cannot say.
[[operations]]
include-operation-id = "listPreviews"
checks.negative_data_rejection.enabled = false
"""


def by_path(each):
    return each.rule.who == "No one", each.path, each.method


def test_the_route_page_is_the_route_table():
    lines = [
        f"| {r.method} `{r.path}` | {r.rule.who} | {r.note} |" for r in sorted(ROUTES, key=by_path)
    ]
    head = ["| Route | Who may call it | Notes |", "|---|---|---|"]
    assert_current("docs/routes.md", "routes", "\n".join(head + lines).replace("| * ", "| Any "))


def test_the_openapi_file_is_the_served_document():
    assert_current("docs/openapi.json", None, json.dumps(openapi.document(), indent=2) + "\n")


def test_the_document_has_every_route_of_our_own():
    ours = ("resources.previews", "resources.titles", "resources.owners", "resources.messages")
    routes = {(r.method.lower(), r.path) for r in ROUTES if r.function.__module__.endswith(ours)}
    assert routes == {(m, path) for path, ops in openapi.document()["paths"].items() for m in ops}


@pytest.mark.parametrize(
    ("method", "path", "rule"),
    [
        ("GET", "/previews", USER),
        ("*", "/previews", USER),
        ("GET", "/mcp", USER),
        ("GET", "/new", None),
        ("GET", "/threads/{thread_id}/new", USER),
    ],
)
def test_a_route_declared_twice_or_with_no_fitting_rule_fails(method, path, rule):
    with pytest.raises(TypeError, match=r"twice|needs a rule"):
        route(method, path, rule)(lambda: None)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_schemathesis_finds_the_proxy_true_to_its_document(start_proxy, tmp_path):
    proxy = await start_proxy(search_messages=True)
    alice = proxy.user()
    thread_id = await alice.chat("Hello")
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS.format(thread_id=thread_id))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{proxy.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {alice.token}", "--seed", "1", "-n", "10"]
    command += [
        "--exclude-operation-id",
        "streamEvents",
        "--exclude-operation-id",
        "transferOwner",
        "--phases",
        "coverage,fuzzing",
    ]
    # No schema can say which strings are cursors, or usable titles.
    command += ["--exclude-checks", "positive_data_acceptance"]
    command += ["--suppress-health-check", "filter_too_much"]
    process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=subprocess.PIPE)
    report = (await process.communicate())[0].decode()
    assert process.returncode == 0, report
    assert "Tested: 11" in report
