"""The proxy knows all that the Runtime offers. What it does not know, it would refuse or drop."""

import re
from uuid import uuid4

import pytest

from tests.support import routing
from threadgate_proxy.http.router import Match
from threadgate_proxy.model.rewrite import RUN_KEYS

pytestmark = pytest.mark.not_on("js", reason="it has no OpenAPI document")

METHODS = ("get", "post", "put", "patch", "delete")
STARTS_RUNS = re.compile(r"/runs(/stream|/wait|/batch|/crons(/\{cron_id\})?)?$")
OPTIONAL = [
    "POST /threads/{thread_id}/copy",
    "GET /threads/{thread_id}/stream",
    "POST /threads/{thread_id}/commands",
    "POST /threads/{thread_id}/stream/events",
    "POST /runs/batch",
    "PATCH /runs/crons/{cron_id}",
]


def operations(openapi):
    for path, by_method in openapi["paths"].items():
        for method in by_method.keys() & METHODS:
            yield method.upper(), path, by_method[method]


def properties(openapi, schema):
    if "$ref" in schema:
        schema = openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, [])]
    parts += [schema["items"]] if "items" in schema else []
    return set(schema.get("properties", ())).union(*(properties(openapi, part) for part in parts))


async def test_the_route_table_mentions_every_route(openapi, fact):
    async def is_mentioned(method, path):
        return isinstance(
            await routing.match(method, re.sub(r"\{[^}]*\}", str(uuid4()), path)), Match
        )

    offered = {f"{method} {path}" for method, path, _ in operations(openapi)}
    assert "POST /threads/search" in offered
    assert [route for route in sorted(offered) if not await is_mentioned(*route.split())] == []
    for route in OPTIONAL:
        fact(f"`{route.replace('/threads/{thread_id}', '…')}`", route in offered)


def test_every_property_of_a_run_is_passed_on(openapi):
    offered = set()
    for _, path, operation in operations(openapi):
        if STARTS_RUNS.search(path) and "requestBody" in operation:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            offered |= properties(openapi, schema)
    assert {"assistant_id", "input"} <= offered
    assert offered - RUN_KEYS == set()
