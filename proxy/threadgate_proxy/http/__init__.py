"""The route table, the way of a request, and relaying."""

from threadgate_proxy.http import resources  # noqa: F401 (declares the routes)
