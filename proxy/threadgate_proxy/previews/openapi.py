"""The OpenAPI document of the proxy's own routes, made from the types that their handlers use."""

from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from threadgate_proxy.canonical import Json
from threadgate_proxy.gate.call import Call
from threadgate_proxy.previews import shapes


class Operation(NamedTuple):
    name: str
    route: str
    summary: str
    answer: Any  # None for an event stream
    takes: Any = None  # a GET's query or a POST's body
    status: int = 200
    problems: tuple[int, ...] = ()


OPERATIONS = [
    Operation("listPreviews", "GET /previews", "A page of the list", shapes.Page, shapes.PageQuery),
    Operation("getPreview", "GET /previews/{thread_id}", "One preview", shapes.PreviewDetail),
    Operation(
        "listChanges",
        "GET /previews/changes",
        "What changed since a revision",
        shapes.Changes,
        shapes.ChangesQuery,
        problems=(410,),
    ),
    Operation(
        "streamEvents",
        "GET /previews/events",
        "conversation_renamed and conversation_updated with a Preview, and conversation_deleted",
        None,
        shapes.EventsQuery,
        problems=(410,),
    ),
    Operation(
        "renameThread",
        "POST /threads/{thread_id}/title",
        "Rename",
        shapes.Renamed,
        shapes.TitleBody,
    ),
    Operation(
        "regenerateTitle",
        "POST /threads/{thread_id}/title/regenerate",
        "Ask for a new model title",
        shapes.Preview,
        status=202,
        problems=(409,),
    ),
    Operation(
        "setFlags",
        "POST /threads/{thread_id}/flags",
        "Pin or archive",
        shapes.Preview,
        shapes.Flags,
    ),
]
PROBLEMS = {
    400: "The request cannot be read.",
    401: "No valid token.",
    404: "No such thread of the caller's.",
    409: "The title is manual or the graph's own, or the Runtime has no titler.",
    410: "The revision is too old: fetch the list again.",
    413: "The body is over a limit.",
    422: "A value is not valid.",
    429: "Over a rate limit.",
    503: "The Runtime or the index is unavailable.",
}
HEADERS = {"listPreviews": "If-None-Match", "streamEvents": "Last-Event-ID"}
_REF = "#/components/schemas/{name}"


async def serve(call: Call) -> web.Response:
    return call.json(document())


@cache
def document() -> Json:
    bodies = [op.takes for op in OPERATIONS if op.takes and op.route.startswith("POST")]
    answers = [op.answer for op in OPERATIONS if op.answer]
    _, schemas = msgspec.json.schema_components(
        [*answers, *bodies, shapes.Problem], ref_template=_REF
    )
    paths: Json = {}
    for operation in OPERATIONS:
        method, path = operation.route.split()
        paths.setdefault(path, {})[method.lower()] = _describe(operation, method, path)
    bearer = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "threadgate", "version": version("threadgate")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": _plain_nulls(schemas), "securitySchemes": {"token": bearer}},
    }


def _describe(operation: Operation, method: str, path: str) -> Json:
    parameters, problems = [], [401, 422, 429, 503, *operation.problems]
    described: Json = {"operationId": operation.name, "summary": operation.summary}
    if "{thread_id}" in path:
        parameters.append(
            _parameter("thread_id", "path", {"type": "string", "format": "uuid"}, True)
        )
        problems.append(404)
    if header := HEADERS.get(operation.name):
        parameters.append(_parameter(header, "header", {"type": "string"}, False))
    if operation.takes and method == "GET":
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
        responses["304"] = {"description": "The list is as it was at that ETag."}
    for status in sorted(problems):
        responses[str(status)] = {
            "description": PROBLEMS[status],
            "content": _content(shapes.Problem),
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
