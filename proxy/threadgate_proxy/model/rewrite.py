"""Pure rewrites of request bodies: what is forwarded is built from what is allowed."""

from typing import Any

from threadgate_contracts import keys
from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.owner import Ownership
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.model.titles import head_for

# Of runs, crons and the commands that start runs.
RUN_KEYS = frozenset(
    """
    assistant_id input command metadata config context webhook checkpoint checkpoint_id
    interrupt_before interrupt_after stream_mode stream_subgraphs stream_resumable feedback_keys
    multitask_strategy if_not_exists after_seconds checkpoint_during durability on_completion
    on_disconnect langsmith_tracer stream strict_resume
    schedule timezone end_time on_run_completed enabled
    multitaskStrategy namespace interrupt_id response responses update goto
    """.split()  # noqa: SIM905
)
CHECKPOINT_KEYS = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
# Who and what a run is for: the Runtime and the proxy say that, not the client.
_RESERVED = {"user_id", "x-user-id", "thread_id", "run_id", "graph_id", "assistant_id", "cron_id"}
_RESERVED_PREFIXES = ("langgraph_auth", "__")

# The members of a body that the proxy looks into, however large they are, and those inside them.
LOOKED_INTO: Json = {name: {keys.TITLE: {}} for name in ("input", "values", "update")}
LOOKED_INTO |= dict.fromkeys(("params", "command", "goto", "supersteps", "updates"), LOOKED_INTO)
LOOKED_INTO |= {name: {"configurable": {}, "metadata": {}} for name in ("config", "before")}
LOOKED_INTO |= {name: {} for name in ("context", "metadata", "checkpoint", "title", "namespace")}


def only(body: Json, allowed: Any) -> Json:
    return {key: value for key, value in body.items() if key in allowed}


def as_object(value: object, name: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise Invalid(f"`{name}` must be an object.")
    return value or {}


def without_our_keys(value: object, name: str, ownership: Ownership) -> Json:
    return {k: item for k, item in as_object(value, name).items() if not ownership.is_reserved(k)}


def without_title_source(update: Any) -> Any:
    """A state update is an object, a list of them, or a list of pairs."""
    if isinstance(update, dict):
        return {key: value for key, value in update.items() if not _may_set_source(key)}
    if isinstance(update, list):
        return [
            without_title_source(item) if isinstance(item, dict) else item
            for item in update
            if not (isinstance(item, list) and item and _may_set_source(item[0]))
        ]
    return update


def state_writes(holder: Json) -> Json:
    """Drops `title_source` from every part of a run, command or state update that writes state."""
    holder = dict(holder)
    for key in {"input", "values", "update"} & holder.keys():
        holder[key] = without_title_source(holder[key])
    for key in {"command", "goto", "supersteps", "updates"} & holder.keys():
        if isinstance(holder[key], dict):
            holder[key] = state_writes(holder[key])
        elif isinstance(holder[key], list):
            holder[key] = [state_writes(i) if isinstance(i, dict) else i for i in holder[key]]
    return holder


def checkpoint(value: object, thread_id: str | None) -> Json:
    """The Runtime merges this into `configurable`, and old versions honour its `thread_id`."""
    given = as_object(value, "checkpoint")
    return _with_own_thread(only(given, CHECKPOINT_KEYS), given, thread_id)


def state_request(body: Json, thread_id: str) -> Json:
    """Whatever thread a read or write of state names, it is the URL's that is meant."""
    if body.get("checkpoint") is not None:
        body["checkpoint"] = checkpoint(body["checkpoint"], thread_id)
    before = body.get("before")
    if isinstance(before, dict) and "configurable" in before:
        body["before"] = {"configurable": checkpoint(before["configurable"], thread_id)}
    elif isinstance(before, dict):
        body["before"] = checkpoint(before, thread_id)
    return body


def run(body: Json, ownership: Ownership, thread_id: str | None) -> Json:
    """A run with nothing left in it that is not the client's to set."""
    rebuilt = state_writes(only(body, RUN_KEYS))

    def settable(value: object, name: str) -> Json:
        given = without_our_keys(value, name, ownership)
        kept = {
            key: item
            for key, item in given.items()
            if key.lower() not in _RESERVED and not key.startswith(_RESERVED_PREFIXES)
        }
        return _with_own_thread(kept, given, thread_id)

    # LangGraph lays the other keys of `config` over `configurable`.
    config = settable(body.get("config"), "config")
    config["configurable"] = settable(config.get("configurable"), "configurable")
    config["metadata"] = without_our_keys(config.get("metadata"), "config.metadata", ownership)
    rebuilt["config"] = config
    rebuilt["metadata"] = without_our_keys(body.get("metadata"), "metadata", ownership)
    if body.get("context") is not None:
        rebuilt["context"] = settable(body["context"], "context")
    if body.get("checkpoint") is not None:
        rebuilt["checkpoint"] = checkpoint(body["checkpoint"], thread_id)
    return rebuilt


def introduce(run: Json, told: Json, *, mirrors_context: bool, is_context_strict: bool) -> None:
    """Tells the graph who is asking, in place of whatever the client said of that.

    A Runtime that mirrors `context` and `configurable` takes only one of them, and from `context`
    it passes on no more than the graph's schema names. So there, all goes in `configurable`.
    """
    config = run["config"]
    for holder in (config, config["configurable"], run.get("context") or {}):
        for key in [key for key in holder if key.lower() in told]:
            del holder[key]
    # Nulls are sent too: a Runtime fills a gap from the thread's earlier runs, whoever made them.
    if is_context_strict:
        config |= told  # LangGraph moves these into `configurable` only after the context is made
        return
    if mirrors_context:
        config["configurable"] |= run["context"]
        run["context"] = {}
    elif run.get("context"):
        run["context"] |= told
    config["configurable"] |= told


def pass_titles(run: Json, thread: Thread, *, may_be_edit: bool) -> None:
    """For the title node, which copies them into state. An edit may end the model's."""
    for key in (keys.MANUAL_TITLE, keys.TITLE_RESET, *([] if may_be_edit else [keys.MODEL_TITLE])):
        if value := thread.metadata.get(key):
            run["config"]["metadata"][key] = value


def named_checkpoint(run: Json) -> str | None:
    holders = (run.get("checkpoint"), run, run["config"]["configurable"])
    named = (holder.get("checkpoint_id") for holder in holders if holder)
    return next(filter(canonical.is_uuid, named), None)


def continue_from_head(body: Json, thread: Thread) -> None:
    configurable = body.get("config", {}).get("configurable")
    for holder in (body, body.get("checkpoint"), configurable):
        named = holder.get("checkpoint_id") if holder else None
        if not holder or not canonical.is_uuid(named) or holder.get("checkpoint_ns"):
            continue
        if head := head_for(thread, named):
            holder["checkpoint_id"] = head
        elif holder is body.get("checkpoint"):
            del body["checkpoint"]
        else:
            del holder["checkpoint_id"]


def _may_set_source(channel: object) -> bool:
    """LangGraph's own channels hold further updates."""
    return channel == keys.TITLE_SOURCE or str(channel).startswith(("__start__", "__pregel"))


def _with_own_thread(kept: Json, given: Json, thread_id: str | None) -> Json:
    """Whichever thread the client named, it is the URL's that is meant."""
    return {**kept, "thread_id": thread_id} if thread_id and "thread_id" in given else kept
