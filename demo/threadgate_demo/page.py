"""Serves the chat page, and to it the proxy's URL and the users' tokens."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from socket import socket

from aiohttp import web

from threadgate_contracts.rules import DEFAULT_MAX_LENGTH
from threadgate_demo.servers import HOST

HERE = Path(__file__).parent
# The npm package's own files: a wheel carries them, and a checkout has them in their place.
CLIENT = HERE / "client" if (HERE / "client").is_dir() else HERE.parents[1] / "client" / "src"

# Not `mimetypes`: some systems map .js to a type that browsers refuse for modules.
CONTENT_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}


def page_url(listener: socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


@asynccontextmanager
async def serving_page(
    listener: socket, *, proxy_url: str, tokens: Mapping[str, str], model: str | None
) -> AsyncIterator[None]:
    url = page_url(listener)
    assets = {f.name: f.read_bytes() for f in (HERE / "web").iterdir()}
    assets |= {f"client/{f.name}": f.read_bytes() for f in CLIENT.glob("*.js")}
    config = {
        "proxy_url": proxy_url,
        "tokens": tokens,
        "model": model,
        "title_length": DEFAULT_MAX_LENGTH,
    }
    assets["config.json"] = json.dumps(config).encode()
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": (
            f"default-src 'self'; connect-src 'self' {proxy_url}; frame-ancestors 'none'"
        ),
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }

    async def serve(request: web.Request) -> web.Response:
        # A site that points its own name at 127.0.0.1 could otherwise read the tokens.
        if f"http://{request.headers.get('Host')}" != url:
            raise web.HTTPMisdirectedRequest(text=f"Open {url} instead.")
        name = request.match_info["name"] or "index.html"
        if name not in assets:
            raise web.HTTPNotFound
        content_type = CONTENT_TYPES.get(Path(name).suffix)
        return web.Response(body=assets[name], content_type=content_type, headers=headers)

    app = web.Application()
    app.router.add_get("/{name:.*}", serve)
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
