"""Checks on what a body names: assistants, webhooks, and the size of metadata."""

from contextlib import suppress

import msgspec
from yarl import URL

from threadgate_contracts import keys
from threadgate_proxy import canonical
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid, NotFound, Refusal
from threadgate_proxy.gate import rewrite
from threadgate_proxy.gate.call import Call
from threadgate_proxy.settings import PREFIX, Settings

MAX_ASSISTANT_ID_LENGTH = 255


def may_see_assistant(call: Call, graph_id: object, metadata: Json | None) -> bool:
    owner = (metadata or {}).get(call.services.settings.owner_key)
    return graph_id != keys.TITLER_GRAPH and owner in (None, call.user)


async def check_assistant(call: Call, given: object, *, must_exist: bool = True) -> str:
    """Takes an assistant's id or a graph's name, and returns it as it was checked."""
    if not isinstance(given, str) or not 0 < len(given.strip(".")) <= MAX_ASSISTANT_ID_LENGTH:
        raise Invalid("`assistant_id` must be an assistant's id or a graph's name.")
    name = given
    with suppress(Invalid):
        name = canonical.uuid(given, "assistant_id")
    if "/" in name:
        raise NotFound("Assistant")
    assistant = await call.services.assistants.get(name)
    if keys.TITLER_GRAPH in (name, assistant and assistant.graph_id):
        raise Refusal(403, "The titler graph is closed to end users.")
    if assistant is None:
        if must_exist and canonical.is_uuid(name):
            raise NotFound("Assistant")
    elif not may_see_assistant(call, assistant.graph_id, assistant.metadata):
        raise NotFound("Assistant")
    return name


async def check_metadata(call: Call, metadata: Json, already: Json | None = None) -> None:
    limit = call.services.settings.max_metadata_bytes
    if metadata and len(msgspec.json.encode({**(already or {}), **metadata})) > limit:
        detail = f"The metadata is over the limit of {limit} bytes ({PREFIX}MAX_METADATA_BYTES)."
        raise Refusal(413, detail)
    # The Runtime resumes a thread with the assistant, and loads it with the graph, named here.
    for key in ("assistant_id", "graph_id"):
        if isinstance(metadata.get(key), str) and metadata[key]:
            await check_assistant(call, metadata[key], must_exist=False)


def check_webhook(webhook: object, settings: Settings) -> str:
    with suppress(ValueError):
        url = URL(webhook if isinstance(webhook, str) else "")
        is_plain = not url.user and ".." not in url.path and "\\" not in str(webhook)
        for allowed in map(URL, settings.webhook_urls if is_plain else ()):
            is_same_host = (url.scheme, url.host, url.port) == (
                allowed.scheme,
                allowed.host,
                allowed.port,
            )
            if is_same_host and f"{url.raw_path}/".startswith(f"{allowed.raw_path.rstrip('/')}/"):
                return str(url)
    raise Refusal(403, f"This webhook is not in {PREFIX}WEBHOOK_URLS.")


async def checked_run(call: Call, body: Json, *, needs_assistant: bool = True) -> Json:
    """The one check on anything that starts a run, now or later."""
    services, settings = call.services, call.services.settings
    run = rewrite.run(body, settings.owner_key, call.params.get("thread_id"))
    if needs_assistant or "assistant_id" in run:
        run["assistant_id"] = await check_assistant(call, run.get("assistant_id"))
    if run.get("webhook"):
        run["webhook"] = check_webhook(run["webhook"], settings)
    await check_metadata(call, run["metadata"])
    await check_metadata(call, run["config"]["metadata"], run["metadata"])
    run["metadata"][settings.owner_key] = call.user  # for any thread that the run creates
    if await _has_strict_context(call, run.get("assistant_id")):
        # LangGraph moves this into `configurable` only after the context is made.
        run["config"][rewrite.USER_ID] = call.user
    else:
        mirrors = bool(run.get("context")) and await services.context_rule.refuses_both()
        rewrite.name_user(run, call.user, mirrors_context=mirrors)
    return run


async def _has_strict_context(call: Call, name: str | None) -> bool:
    """Whether `user_id` in `configurable` would reach a context class that does not take it."""
    assistants = call.services.assistants
    if name is None:
        return False
    assistant = await assistants.get(name) or await assistants.of_graph(name)
    if assistant is None or await assistants.filters_context(assistant.graph_id):
        return False
    return await call.services.context_rule.refuses_both()
