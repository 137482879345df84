"""One file of handlers for each resource. Importing them declares their routes."""

from threadgate_proxy.http.resources import (  # noqa: F401
    catalog,
    messages,
    others,
    owners,
    previews,
    protocol,
    runs,
    search,
    state,
    store,
    threads,
    titles,
    websocket,
)
