"""Seeded property tests of the pure parts that face a client's bytes."""

import asyncio
import json
from datetime import UTC
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import routing
from threadgate_contracts import keys
from threadgate_proxy.http import json_limits
from threadgate_proxy.http.overlay import with_values
from threadgate_proxy.http.resources.others import custom_routes
from threadgate_proxy.http.router import Match
from threadgate_proxy.http.routes import ROUTES, UUID_PARAMS
from threadgate_proxy.model import canonical, cursor, rewrite
from threadgate_proxy.model.cursor import Place
from threadgate_proxy.model.errors import ApiError, SetupError
from threadgate_proxy.model.owner import Ownership
from threadgate_proxy.service.body_checks import check_webhook

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)

TRICKY_TEXT = st.text('ab"\\{}[],: é\n', max_size=6)
NAMES = st.sampled_from(["values", "title", "title_source"]) | TRICKY_TEXT
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TRICKY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=12,
)
ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
PIECES = [".", "..", "%2e%2e", "%2F", "%252F", "%00", "%5C", "%3F", "", "*", "x", "%C3%A9", "%FF"]


def pieces(content, size):
    return [content[start : start + size] for start in range(0, len(content), size)]


@seeded
@given(st.sampled_from(ROUTES), st.data())
def test_a_rebuilt_path_is_the_same_route_to_a_runtime_that_decodes_it(route, data):
    odd = st.lists(st.sampled_from([*PIECES, ID, ID.upper(), "/"]), max_size=3).map("".join)
    segments = [
        data.draw(st.just(ID) | odd if part[:1] in "{*" else st.just(part) | st.just(part) | odd)
        for part in route.path.split("/")[1:]
    ]

    def rebuilt(path):
        match = asyncio.run(routing.match(route.method.replace("*", "GET"), path))
        if not isinstance(match, Match):
            raise match
        return match.route, match.params, match.path

    try:
        found, params, path = rebuilt("/" + "/".join(segments))
    except ApiError as error:
        assert error.status in (400, 403, 405, 422)
        return
    decoded = unquote(path)
    assert decoded.count("/") == path.count("/")
    assert not {".", ".."} & set(decoded.split("/"))
    assert rebuilt(path) == (found, params, path)
    assert all(canonical.is_uuid(v) for name, v in params.items() if name in UUID_PARAMS)


@seeded
@given(st.booleans(), st.datetimes(timezones=st.just(UTC)), st.uuids())
def test_a_cursor_holds_its_place(pinned, moment, thread_id):
    place = Place(int(pinned), canonical.time(moment.isoformat()), str(thread_id))
    assert cursor.decode(cursor.encode(place)) == place


@seeded
@given(st.text() | st.text("AZaz09_-", min_size=34, max_size=34))
def test_any_text_is_a_place_or_a_clear_refusal(text):
    try:
        place = cursor.decode(text)
    except ApiError as refusal:
        assert refusal.status == 422
    else:
        assert canonical.is_uuid(place.thread_id)
        assert canonical.time(place.last_message_at) == place.last_message_at


def depth_of(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth_of, items), default=0)
    return 0


@seeded
@given(JSON, st.integers(1, 9), st.booleans())
def test_depth_is_measured_exactly_however_the_body_is_split(value, size, is_over):
    padding = json_limits.MAX_DEPTH - depth_of(value) + is_over
    content = b"[" * padding + json.dumps(value).encode() + b"]" * padding
    meter, refused = json_limits.JsonMeter(), False
    try:
        for piece in pieces(content, size):
            meter.feed(piece)
    except ApiError:
        refused = True
    assert refused == is_over


@seeded
@given(st.dictionaries(NAMES, JSON), st.none() | st.dictionaries(NAMES, JSON), st.data())
def test_an_overlay_changes_only_the_title_however_the_answer_is_split(rest, values, data):
    thread = {**rest, "values": values}
    if values is None and data.draw(st.booleans()):
        del thread["values"]
    content = json.dumps(thread, indent=data.draw(st.sampled_from([None, 1]))).encode()
    members = {"title": 'A "title"', "title_source": "manual"}

    async def chunks():
        for piece in pieces(content, data.draw(st.integers(1, 40))):
            yield piece

    async def overlaid():
        return b"".join([piece async for piece in with_values(chunks(), members)])

    def without_duplicates(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    result = json.loads(asyncio.run(overlaid()), object_pairs_hook=without_duplicates)
    assert result == {**thread, "values": {**(values or {}), **members}}


FORGED = st.dictionaries(
    st.sampled_from([keys.OWNER, keys.MANUAL_TITLE, "user_id", "thread_id", "langgraph_auth_user"]),
    st.just("forged"),
)
SOURCE = {"title_source": "forged"}
WRITE = st.sampled_from([SOURCE, [["title_source", "forged"]], {"__start__": SOURCE}]) | JSON
OURS = FORGED.map(lambda given: {k: v for k, v in given.items() if k.startswith(keys.PREFIX)})
RUNS = st.fixed_dictionaries(
    {},
    optional={
        "input": WRITE,
        "command": st.fixed_dictionaries(
            {"update": WRITE, "goto": st.lists(st.fixed_dictionaries({"input": WRITE}))}
        ),
        "metadata": OURS | JSON,
        "context": FORGED | JSON,
        "checkpoint": FORGED | JSON,
        "config": st.fixed_dictionaries({"configurable": FORGED | JSON, "metadata": OURS})
        | FORGED
        | JSON,
        "thread_id": st.just("forged"),
    },
)


@seeded
@given(RUNS, st.booleans())
def test_nothing_forged_survives_in_a_run(body, mirrors):
    try:
        run = rewrite.run(body, Ownership(), ID)
    except ApiError as refusal:
        assert refusal.status == 422
        return
    mirrors = mirrors and bool(run.get("context"))
    rewrite.introduce(run, {"user_id": "ann"}, mirrors_context=mirrors, is_context_strict=False)
    assert "forged" not in json.dumps(run)
    assert run["config"]["configurable"]["user_id"] == "ann"


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://hooks.example.com/runs", True),
        ("https://HOOKS.example.com:443/runs/1?key=2", True),
        ("https://hooks.example.com/runs-other", False),
        ("https://hooks.example.com/runs/../admin", False),
        ("https://hooks.example.com/runs/%2e%2e%2fadmin", False),
        ("https://hooks.example.com.example.org/runs", False),
        ("https://hooks.example.com@example.org/runs", False),
        ("http://hooks.example.com/runs", False),
        ("/runs", False),
        (7, False),
    ],
)
def test_a_webhook_must_lie_under_an_allowed_url(url, is_allowed):
    allowing = ["https://hooks.example.com/runs"]
    if is_allowed:
        assert check_webhook(url, allowing).startswith("https://hooks.example.com")
    else:
        with pytest.raises(ApiError, match="WEBHOOK_URLS"):
            check_webhook(url, allowing)


@pytest.mark.parametrize("route", ["/threads/*", "POST /internal/truncate", "/x/../mcp"])
def test_a_custom_route_cannot_open_one_of_the_runtimes(route):
    with pytest.raises(SetupError, match="CUSTOM_ROUTES"):
        custom_routes([route])
