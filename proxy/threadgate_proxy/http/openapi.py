"""The OpenAPI document of the proxy's own routes, made from the types that their handlers use."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from threadgate_proxy.http.routes import ROUTES, Route, Schema
from threadgate_proxy.model.canonical import Json

PROBLEMS = {
    400: "The request cannot be read.",
    401: "No valid token.",
    403: "The caller may not do this.",
    404: "No such thread of the caller's.",
    409: "The title is manual or the graph's own, or the Runtime has no titler.",
    410: "The revision or the message is outdated: load again.",
    413: "The body is over a limit.",
    422: "A value is not valid.",
    429: "Over a rate limit.",
    503: "The Runtime or the index is unavailable.",
}
_REF = "#/components/schemas/{name}"


class Problem(msgspec.Struct):
    detail: str
    code: str


@cache
def document() -> Json:
    paths: Json = {}
    shapes: list[Any] = [Problem]
    for route in ROUTES:
        if schema := route.schema:
            paths.setdefault(route.path, {})[route.method.lower()] = _describe(route, schema)
            shapes += filter(None, [schema.answer, route.method != "GET" and schema.takes])
    _, schemas = msgspec.json.schema_components(shapes, ref_template=_REF)
    bearer = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "threadgate", "version": version("threadgate")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": _plain_nulls(schemas), "securitySchemes": {"token": bearer}},
    }


def _describe(route: Route, operation: Schema) -> Json:
    parameters, problems = [], [401, 403, 422, 429, 503, *operation.problems]
    described: Json = {"operationId": operation.name, "summary": route.note}
    if "{thread_id}" in route.path:
        parameters.append(
            _parameter("thread_id", "path", {"type": "string", "format": "uuid"}, True)
        )
        problems.append(404)
    if "{message_id}" in route.path:
        parameters.append(_parameter("message_id", "path", {"type": "string"}, True))
        problems.append(400)
    if header := operation.header:
        parameters.append(_parameter(header, "header", {"type": "string"}, False))
    if operation.takes and route.method == "GET":
        [query] = msgspec.json.schema_components([operation.takes])[1].values()
        for name, schema in query["properties"].items():
            parameters.append(_parameter(name, "query", schema, name in query["required"]))
    elif operation.takes:
        described["requestBody"] = {"required": True, "content": _content(operation.takes)}
        problems += [400, 413]
    responses = {
        str(operation.status): {"description": "Done.", "content": _content(operation.answer)}
    }
    if header == "If-None-Match":
        responses["304"] = {"description": "It is as it was at that ETag."}
    for status in sorted(problems):
        responses[str(status)] = {
            "description": PROBLEMS[status],
            "content": _content(Problem),
        }
    return {**described, "parameters": parameters, "responses": responses}


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    return {"name": name, "in": place, "required": required, "schema": schema}


def _content(shape: Any) -> Json:
    if shape is None:
        return {"text/event-stream": {}}
    return {"application/json": {"schema": {"$ref": _REF.format(name=shape.__name__)}}}


def _plain_nulls(schema: Any) -> Any:
    """Client generators take `type: [string, null]` well, and `anyOf` with a null badly."""
    if not isinstance(schema, dict):
        return schema
    if "enum" in schema:
        return {"type": "string", **schema}
    if {"type": "null"} in schema.get("anyOf", ()):
        [other] = [_plain_nulls(one) for one in schema["anyOf"] if one != {"type": "null"}]
        choices = {"enum": [*other["enum"], None]} if "enum" in other else {}
        return {**other, **choices, "type": [other["type"], "null"]}
    return {key: _plain_nulls(value) for key, value in schema.items()}
