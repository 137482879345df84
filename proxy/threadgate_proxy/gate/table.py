"""The route table: every route that the proxy knows, and who may call it. All else is refused."""

from aiohttp import web

from threadgate_proxy.errors import Refusal, SetupError
from threadgate_proxy.gate import (
    assistants,
    commands,
    crons,
    health,
    runs,
    state,
    store,
    threads,
    websocket,
)
from threadgate_proxy.gate.call import Call
from threadgate_proxy.gate.custom import forward_custom
from threadgate_proxy.gate.forward import forward, forward_object
from threadgate_proxy.gate.router import ANY_METHOD, Access, Route
from threadgate_proxy.previews import events, openapi, search
from threadgate_proxy.previews import routes as previews
from threadgate_proxy.settings import PREFIX, Settings
from threadgate_proxy.titles import routes as titles

PUBLIC, USER, OWNER, RUN_OWNER, CLAIM, CLOSED = Access
THREAD = "/threads/{thread_id}"
RUN = THREAD + "/runs/{run_id}"
ASSISTANT = "/assistants/{assistant_id}"
CRON = "/runs/crons/{cron_id}"
STORE_NOTE = "Closed until `STORE_NAMESPACE` is set; then the user's own namespace"


def _closed(method: str, path: str, what: str, why: str = "closed to end users") -> Route:
    async def refuse(call: Call) -> web.Response:
        raise Refusal(403, f"{what}: {why}.")

    return Route(method, path, CLOSED, refuse, what)


UNLISTED = _closed(
    ANY_METHOD, "unlisted", "This route", f"closed. {PREFIX}CUSTOM_ROUTES opens an app's own routes"
)

ROUTES = [
    Route("GET", "/healthz", PUBLIC, health.alive, "The process is up"),
    Route("GET", "/readyz", PUBLIC, health.ready, "The index answers, and no shutdown has begun"),
    Route("HEAD", "/healthz", PUBLIC, health.alive),
    Route("HEAD", "/readyz", PUBLIC, health.ready),
    Route("GET", "/openapi.json", PUBLIC, openapi.serve, "Describes the proxy's own routes"),
    Route("GET", "/previews", USER, previews.page, "The caller's list"),
    Route("GET", "/previews/changes", USER, previews.changes, "What changed since a revision"),
    Route("GET", "/previews/events", USER, events.stream, "The same, live"),
    Route("GET", "/previews/{thread_id}", OWNER, previews.detail, "With the generation record"),
    Route("POST", THREAD + "/title", OWNER, titles.set_title, "Rename"),
    Route("POST", THREAD + "/title/regenerate", OWNER, titles.regenerate, "A new model title"),
    Route("POST", THREAD + "/flags", OWNER, previews.set_flags, "Pin and archive"),
    #
    Route("POST", "/threads", USER, threads.create, "Stamped with its owner; a taken id is 409"),
    Route("POST", "/threads/search", USER, search.search, "The caller's threads, projected"),
    Route("POST", "/threads/count", USER, search.count, "The caller's threads"),
    Route("POST", "/threads/prune", USER, threads.prune, "Others' threads are passed over"),
    Route("GET", THREAD, OWNER, threads.read_titled, "With the title laid over it"),
    Route("PATCH", THREAD, OWNER, threads.patch, "The owner and `threadgate_*` keys are dropped"),
    Route("DELETE", THREAD, OWNER, threads.delete, "Cancels its runs first, and waits"),
    Route("POST", THREAD + "/copy", OWNER, threads.copy, "Keeps owner and titles"),
    Route("GET", THREAD + "/storage", OWNER, forward),
    Route("GET", THREAD + "/state", OWNER, threads.read_titled, "With the title laid over it"),
    Route("POST", THREAD + "/state", OWNER, state.write, "Setting only the title is a rename"),
    Route("GET", THREAD + "/state/{checkpoint_id}", OWNER, forward),
    Route("POST", THREAD + "/state/checkpoint", OWNER, state.read_at_checkpoint),
    Route("GET", THREAD + "/history", OWNER, forward),
    Route("POST", THREAD + "/history", OWNER, state.read_at_checkpoint),
    Route("GET", THREAD + "/stream", OWNER, threads.stream),
    Route("POST", THREAD + "/stream/events", CLAIM, commands.events),
    Route("GET", THREAD + "/stream/events", CLAIM, websocket.bridge, "WebSocket"),
    Route("POST", THREAD + "/commands", CLAIM, commands.command, "`run.start` takes a free id"),
    #
    Route("GET", THREAD + "/runs", OWNER, forward),
    Route("POST", THREAD + "/runs", CLAIM, runs.start, "`if_not_exists: create` takes a free id"),
    Route("POST", THREAD + "/runs/stream", CLAIM, runs.start, "The same"),
    Route("POST", THREAD + "/runs/wait", CLAIM, runs.start, "The same"),
    Route("GET", RUN, RUN_OWNER, forward),
    Route("DELETE", RUN, RUN_OWNER, forward),
    Route("GET", RUN + "/join", RUN_OWNER, runs.follow),
    Route("GET", RUN + "/stream", RUN_OWNER, runs.follow),
    Route("POST", RUN + "/cancel", RUN_OWNER, runs.cancel),
    Route("POST", "/runs", USER, runs.start_stateless, "A thread that is kept is the caller's"),
    Route("POST", "/runs/stream", USER, runs.start_stateless, "The same"),
    Route("POST", "/runs/wait", USER, runs.start_stateless, "The same"),
    Route("POST", "/runs/batch", USER, runs.start_batch, "The same"),
    Route("POST", "/runs/cancel", USER, runs.cancel_many, "The caller's runs only"),
    #
    Route("POST", THREAD + "/runs/crons", OWNER, crons.create, "Stamped with its owner"),
    Route("POST", "/runs/crons", USER, crons.create, "The same, and so are its threads"),
    Route("POST", "/runs/crons/search", USER, crons.search, "The caller's crons"),
    Route("POST", "/runs/crons/count", USER, crons.count, "The caller's crons"),
    Route("GET", CRON, USER, crons.forward_own, "The cron's owner only"),
    Route("PATCH", CRON, USER, crons.patch, "The cron's owner only"),
    Route("DELETE", CRON, USER, crons.forward_own, "The cron's owner only"),
    #
    Route("POST", "/assistants/search", USER, assistants.search, "Less the titler and others' own"),
    Route("POST", "/assistants/count", USER, assistants.count, "The same"),
    Route("GET", ASSISTANT, USER, assistants.read, "The same"),
    Route("GET", ASSISTANT + "/graph", USER, assistants.read, "The same"),
    Route("GET", ASSISTANT + "/schemas", USER, assistants.read, "The same"),
    Route("GET", ASSISTANT + "/subgraphs", USER, assistants.read, "The same"),
    Route("GET", ASSISTANT + "/subgraphs/{namespace}", USER, assistants.read, "The same"),
    Route("POST", ASSISTANT + "/versions", USER, assistants.read, "The same"),
    #
    Route("GET", "/store/items", USER, store.get, STORE_NOTE),
    Route("PUT", "/store/items", USER, store.write, "The same"),
    Route("DELETE", "/store/items", USER, store.write, "The same"),
    Route("POST", "/store/items/search", USER, store.search, "The same"),
    Route("POST", "/store/namespaces", USER, store.namespaces, "The same"),
    #
    Route("GET", "/ok", USER, forward),
    Route("GET", "/info", USER, forward),
    Route("POST", "/ui/{graph}", USER, forward_object),
    Route("GET", "/ui/{graph}/*", PUBLIC, forward, "Script tags load these with no token"),
    #
    _closed(ANY_METHOD, "/assistants", "Making or listing all assistants"),
    _closed("PATCH", ASSISTANT, "Assistant writes"),
    _closed("DELETE", ASSISTANT, "Assistant writes"),
    _closed("POST", ASSISTANT + "/latest", "Assistant writes"),
    _closed("GET", "/threads", "Listing everyone's threads"),
    _closed("PATCH", RUN, "Setting a run's status"),
    _closed(ANY_METHOD, "/a2a/*", "A2A"),
    _closed(ANY_METHOD, "/.well-known/*", "A2A"),
    _closed(ANY_METHOD, "/mcp", "MCP"),
    _closed(ANY_METHOD, "/mcp/*", "MCP"),
    *(
        _closed(ANY_METHOD, path, "The Runtime's internal routes")
        for path in (
            *("/", "/internal/*", "/deploy", "/deploy/*", "/noauth/*", "/metrics", "/profile"),
            *("/docs", "/health", "/live", "/ready"),
        )
    ),
]


def routes_for(settings: Settings) -> list[Route]:
    """The table, with the app's own routes that the operator has opened."""
    taken = {route.path.split("/")[1] for route in ROUTES}
    opened = []
    for entry in settings.custom_routes:
        *method, path = entry.split()
        if path.split("/")[1] in taken or {".", ".."} & set(path.split("/")):
            raise SetupError(f"{PREFIX}CUSTOM_ROUTES: {path} is under a path of the Runtime's own.")
        opened.append(Route(method[0] if method else ANY_METHOD, path, USER, forward_custom))
    return ROUTES + opened
