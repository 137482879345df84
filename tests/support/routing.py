"""The proxy's routing, with no proxy behind it."""

from aiohttp.test_utils import make_mocked_request

from threadgate_proxy.http.router import Router
from threadgate_proxy.http.routes import ROUTES

_NAMES = {route.function.__qualname__.partition(".")[0] for route in ROUTES}
_ROUTER = Router(ROUTES, [type(name, (), {})() for name in _NAMES])


async def match(method, path):
    """A `Match`, or the error that a signed-in user would get."""
    return await _ROUTER.match(make_mocked_request(method, path))
