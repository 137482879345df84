"""Whether this Runtime and these settings can work together."""

from threadgate_contracts import keys
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import SetupError
from threadgate_proxy.runtime.client import Refused, Runtime
from threadgate_proxy.runtime.search import Thread
from threadgate_proxy.settings import PREFIX, Settings

PROBE_OWNER = "threadgate-probe"
_NO_THREADS = {"metadata": {keys.OWNER: PROBE_OWNER}, "limit": 1}
_SEE = "See docs/identity.md."


async def check_access(runtime: Runtime, settings: Settings) -> None:
    """Raises `SetupError` unless the proxy's own calls are let in and leave owners alone."""
    if not await _is_let_in(runtime, anonymous=False):
        raise SetupError(
            f"The Runtime refuses the proxy's own calls: set {PREFIX}RUNTIME_API_KEY to a key "
            f"that its auth handler accepts. {_SEE}"
        )
    has_auth = bool(settings.runtime_api_key) and not await _is_let_in(runtime, anonymous=True)
    if not has_auth and settings.owner_key == keys.OWNER:
        return
    sent = {settings.owner_key: PROBE_OWNER, keys.TEMPORARY: True}
    kept = await _metadata_kept(runtime, sent)
    stamped = sorted(
        k for each in kept for k, value in each.items() if value and sent.get(k) != value
    )
    if has_auth and settings.forward_token and stamped:
        raise SetupError(
            f"The Runtime's auth handler writes `{stamped[0]}` on the proxy's own calls. For "
            f"{PREFIX}RUNTIME_API_KEY it must stamp nothing and return no filter. {_SEE}"
        )
    if any(each.get(settings.owner_key) != PROBE_OWNER for each in kept):
        raise SetupError(
            f"The Runtime overwrites the metadata key `{settings.owner_key}`, so it cannot hold "
            f"the owner: unset {PREFIX}OWNER_KEY or name another key."
        )


async def _is_let_in(runtime: Runtime, *, anonymous: bool) -> bool:
    try:
        await runtime.call("POST", "/threads/search", _NO_THREADS, caller={} if anonymous else None)
    except Refused as refusal:
        if anonymous or refusal.answered in (401, 403):
            return False
        raise
    return True


async def _metadata_kept(runtime: Runtime, metadata: Json) -> list[Json]:
    """After a creation and after a patch: Aegra overwrites `owner` only in the first."""
    made: Thread = await runtime.call("POST", "/threads", {"metadata": metadata}, answer=Thread)
    target = f"/threads/{made.thread_id}"
    try:
        patched = await runtime.call("PATCH", target, {"metadata": metadata}, answer=Thread)
    finally:
        await runtime.call("DELETE", target, answer=None)
    return [made.metadata or {}, patched.metadata or {}]
