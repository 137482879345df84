"""Declaring a route, once: its method, path, who may call it, handler and schema.

The router, the docs, the OpenAPI document and the isolation tests all come from `ROUTES`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiohttp import web

from threadgate_proxy.http.call import Call
from threadgate_proxy.model.errors import Forbidden
from threadgate_proxy.service.access import Access

Handler = Callable[[Call], Awaitable[web.StreamResponse]]

ANY_METHOD = "*"
THREAD = "/threads/{thread_id}"
UUID_PARAMS = ("thread_id", "run_id", "cron_id", "checkpoint_id")


class Rule(NamedTuple):
    """Who may call a route. `check` raises for everyone else."""

    who: str
    check: Callable[[Access, Call], Awaitable[None]] | None = None


async def _owns_thread(access: Access, call: Call) -> None:
    call.thread = await access.thread(call, call.thread_id)


async def _owns_run(access: Access, call: Call) -> None:
    await _owns_thread(access, call)
    await access.run(call.thread, call.params["run_id"])


async def _owns_thread_if_known(access: Access, call: Call) -> None:
    await access.thread_or_free(call, call.thread_id, ask=False)


async def _owns_cron(access: Access, call: Call) -> None:
    call.cron = await access.cron(call, call.params["cron_id"])


async def _may_use_assistant(access: Access, call: Call) -> None:
    await access.assistant(call, call.params["assistant_id"])


async def _has_service_key(access: Access, call: Call) -> None:
    if not call.identity.has_service_key:
        raise Forbidden("This route takes only one of THREADGATE_SERVICE_KEYS.")


async def _refuse(access: Access, call: Call) -> None:
    raise Forbidden(f"{call.route.note}: closed to end users.")


ANYONE = Rule("Anyone")
USER = Rule("Any user")
OWNER = Rule("The thread's owner", _owns_thread)
RUN_OWNER = Rule("The thread's owner, for a run of that thread", _owns_run)
OWNER_OR_FREE = Rule("The thread's owner; any user if the id is free", _owns_thread_if_known)
CRON_OWNER = Rule("The cron's owner", _owns_cron)
ASSISTANT_USER = Rule("Any user, unless it is another's or the titler", _may_use_assistant)
BACKEND = Rule("A service key", _has_service_key)
NO_ONE = Rule("No one", _refuse)


class Schema(NamedTuple):
    """Of one of the proxy's own routes."""

    name: str
    answer: Any  # None for an event stream
    takes: Any = None  # a GET's query or a POST's body
    status: int = 200
    problems: tuple[int, ...] = ()
    header: str = ""


@dataclass(frozen=True)
class Route:
    """In `path`, `{name}` stands for one segment and a last `*` for all that follow."""

    method: str
    path: str
    rule: Rule
    function: Callable[..., Awaitable[web.StreamResponse]]
    note: str = ""
    schema: Schema | None = None


ROUTES: list[Route] = []


def route[F: Callable[..., Awaitable[web.StreamResponse]]](
    methods: str, path: str, rule: Rule, note: str = "", schema: Schema | None = None
) -> Callable[[F], F]:
    """Decorates a method of a resource. One function may serve several routes."""
    if not isinstance(rule, Rule) or (
        rule is USER and any(f"{{{n}}}" in path for n in UUID_PARAMS)
    ):
        raise TypeError(f"{methods} {path} needs a rule that checks what its path names.")

    def declare(function: F) -> F:
        for method in methods.split():
            taken = {each.method for each in ROUTES if each.path == path}
            if taken & {method, ANY_METHOD} or (taken and method == ANY_METHOD):
                raise TypeError(f"{method} {path} is declared twice.")
            ROUTES.append(Route(method, path, rule, function, note, schema))
        return function

    return declare
