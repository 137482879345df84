"""Runs the Runtime, the proxy and the page until a signal comes, then leaves nothing behind."""

import asyncio
import secrets
import signal
import socket
import time
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import jwt

from threadgate_contracts.keys import TITLER_GRAPH
from threadgate_demo.page import page_url, serving_page
from threadgate_demo.script import USERS
from threadgate_demo.seed import seed
from threadgate_demo.servers import HOST, Server, StartError, proxy_server, runtime_server

TOKEN_SECONDS = 7 * 24 * 3600
GRAPHS = {
    "agent": {
        "path": "threadgate_demo.graphs:agent",
        "description": "Answers questions, and sends email if you approve",
    },
    "planner": {
        "path": "threadgate_demo.graphs:planner",
        "description": "Turns a goal into a short plan",
    },
    TITLER_GRAPH: "threadgate_demo.graphs:titler",
}


async def run_until_signal(model: str | None) -> None:
    demo = asyncio.create_task(_run(model))
    # As a cancellation, a signal lands only on an `await`, never halfway through a clean-up.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, demo.cancel)
    with suppress(asyncio.CancelledError):
        await demo


async def _run(model: str | None) -> None:
    secret = secrets.token_hex(32)
    expiry = int(time.time()) + TOKEN_SECONDS
    key = jwt.Key.load(secret, "HS256")
    tokens = {user: jwt.encode({"sub": user, "exp": expiry}, key) for user in USERS}

    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="threadgate-demo-")))
        listener = stack.enter_context(socket.create_server((HOST, 0)))
        page = page_url(listener)

        print("Starting a LangGraph Runtime and the proxy…", flush=True)
        env = {"THREADGATE_DEMO_MODEL": model or ""}
        runtime = runtime_server(folder, {"graphs": GRAPHS, "disable_persistence": True}, env=env)
        await stack.enter_async_context(_running(runtime))
        proxy = proxy_server(
            folder,
            runtime_url=runtime.url,
            jwt_secret=secret,
            cors_origins=page,
            search_messages=True,
        )
        await stack.enter_async_context(_running(proxy))

        print("Holding a few example conversations…", flush=True)
        await seed(proxy.url, tokens)
        await stack.enter_async_context(
            serving_page(listener, proxy_url=proxy.url, tokens=tokens, model=model)
        )
        print(_banner(page, proxy.url, folder, tokens, model), flush=True)
        await _watch({"Runtime": runtime, "proxy": proxy})


@asynccontextmanager
async def _running(server: Server) -> AsyncIterator[None]:
    """Like `with server`, but it can be cancelled while the server starts."""
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(server.start)
        try:
            await asyncio.wrap_future(starting)
            yield
        finally:
            while not (starting.done() or hasattr(server, "process")):
                time.sleep(0.01)
            # Its folder is about to go, so it has nothing to save.
            if hasattr(server, "process"):
                server.stop(signal.SIGKILL)


async def _watch(servers: Mapping[str, Server]) -> None:
    while True:
        await asyncio.sleep(0.5)
        for name, server in servers.items():
            if server.process.poll() is not None:
                raise StartError(f"The {name} stopped. The end of its log:\n{server.end_of_log()}")


def _banner(
    page: str, proxy_url: str, folder: Path, tokens: Mapping[str, str], model: str | None
) -> str:
    scripted = "The agents and the titler are scripted. For a real model: --model provider:name"
    lines = [
        "",
        f"Page:   {page}",
        f"Proxy:  {proxy_url}",
        f"Logs:   {folder}",
        "",
        *(f"Token for {user}: {token}" for user, token in tokens.items()),
        "",
        f"curl -H 'Authorization: Bearer {tokens[USERS[0]]}' {proxy_url}/previews",
        "",
        f"Answers and titles come from {model}." if model else scripted,
        "Ready. Ctrl-C stops everything and deletes the data.",
    ]
    return "\n".join(lines)
