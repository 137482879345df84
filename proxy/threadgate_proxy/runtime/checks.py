"""Whether this Runtime and these settings can work together."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from threadgate_contracts import keys
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.owner import Owner, Ownership
from threadgate_proxy.runtime import threads
from threadgate_proxy.runtime.client import Headers, Runtime
from threadgate_proxy.runtime.outcomes import Declined, OddAnswer, Outcome
from threadgate_proxy.runtime.search import NO_THREADS, Search
from threadgate_proxy.runtime.threads import RuntimeThread

PROBE_OWNER = Owner("threadgate-probe")
_STRANGER = {"Authorization": "Bearer threadgate-probe"}
_AS_LANGSMITH = {"x-auth-scheme": "langsmith"}
# A handler that raises on a bad token makes a crash of it.
_TURNED_AWAY = (Outcome.DENIED, Outcome.INVALID, Outcome.CRASHED)
_SEE = "See docs/identity.md."


@dataclass
class RuntimeChecks:
    runtime: Runtime
    search: Search
    ownership: Ownership
    # None if the operator has not said.
    forwards_tokens: bool | None
    # A user's token, where the proxy can make one.
    user_token: str | None

    async def access(self) -> bool:
        """Raises `SetupError` unless the proxy's calls are let in, and owners are kept and found.

        Returns whether the Runtime has auth of its own, which may give a user less than we would.
        """
        await self._find_way_in()
        has_auth = await self.refuses_strangers()
        sent = {**self.ownership.metadata_for(PROBE_OWNER), keys.TEMPORARY: True}
        kept, is_hidden, is_found = await self._probe(sent)
        checks_users = (has_auth or is_hidden) and self.forwards_tokens is not False
        if has_auth and self.forwards_tokens is None and await self._knows_only_keys():
            raise SetupError(
                "The Runtime takes its API key, but seems to know no user's token: set "
                "THREADGATE_FORWARD_TOKEN=false, or true if it does. See docs/cloud.md."
            )
        added = sorted(k for each in kept for k, v in each.items() if v and sent.get(k) != v)
        if checks_users and added:
            raise SetupError(
                f"The Runtime's auth handler writes `{added[0]}` on the proxy's own calls. For "
                f"THREADGATE_RUNTIME_API_KEY it must add no metadata and return no filter. {_SEE}"
            )
        if any(self.ownership.of(each) != PROBE_OWNER for each in kept):
            raise SetupError(
                f"The Runtime overwrites the metadata key `{self.ownership.key}`, so it cannot "
                "hold the owner: unset THREADGATE_OWNER_KEY or name another key."
            )
        if not is_found:
            raise SetupError(
                "The Runtime does not find a thread by its owner. If it encrypts metadata, leave "
                f"`{self.ownership.key}` and `{self.ownership.tenant_key}` unencrypted. "
                "See docs/cloud.md."
            )
        return checks_users

    async def refuses_strangers(self) -> bool:
        return not all([await self._is_let_in(each) for each in (_STRANGER, {})])

    async def refuses_users(self) -> bool:
        """False if that cannot be tried. A handler may also just not know the made-up user."""
        headers = {"Authorization": f"Bearer {self.user_token}"}
        return bool(self.user_token) and not await self._is_let_in(headers)

    async def version(self) -> str:
        return str((await self._optional("/info")).get("version", "unknown"))

    async def workers(self) -> int | None:
        match await self._optional("/metrics?format=json"):
            case {"workers": {"max": int(workers)}}:
                return workers
        return None

    async def _find_way_in(self) -> None:
        """A LangSmith key counts only in `x-api-key`, and beside custom auth only with a scheme."""
        own = self.runtime.own_headers
        if await self.runtime.call("POST", "/threads/search", NO_THREADS, unless=[Outcome.DENIED]):
            return
        for scheme in ({}, _AS_LANGSMITH) if own else ():
            alone = {"x-api-key": own["x-api-key"], **scheme}
            # The dev server lets any key in with that scheme, which would hide a wrong one.
            if await self._is_let_in(alone) and not await self._is_let_in(
                alone | {"x-api-key": "wrong"}
            ):
                own.clear()
                own.update(alone)
                return
        raise SetupError(
            "The Runtime refuses the proxy's own calls, also with `x-auth-scheme: langsmith`: set "
            f"THREADGATE_RUNTIME_API_KEY to a key that its auth handler accepts. {_SEE}"
        )

    async def _knows_only_keys(self) -> bool:
        own = self.runtime.own_headers
        if not own or own.items() >= _AS_LANGSMITH.items():
            return False
        if await self._is_let_in({"Authorization": f"Bearer {own['x-api-key']}"}):
            return False
        as_user = {"Authorization": f"Bearer {self.user_token}", "x-api-key": str(self.user_token)}
        return not self.user_token or (
            await self.refuses_users() and not await self._is_let_in(as_user)
        )

    async def _optional(self, target: str) -> Json:
        with suppress(Declined, OddAnswer):
            return dict(await self.runtime.call("GET", target, answer=dict))
        return {}

    async def _is_let_in(self, caller: Headers) -> bool:
        call = self.runtime.call
        return bool(
            await call("POST", "/threads/search", NO_THREADS, caller=caller, unless=_TURNED_AWAY)
        )

    async def _probe(self, metadata: Json) -> tuple[list[Json], bool, bool]:
        """A thread's metadata once made and once patched; is it hidden; is it found by its owner.

        Aegra overwrites `owner` only as it makes one.
        """
        call, body, thread_id = self.runtime.call, {"metadata": metadata}, str(uuid4())
        made = await call(
            "POST", "/threads", {**body, "thread_id": thread_id}, answer=RuntimeThread
        )
        target, own = f"/threads/{thread_id}", {"metadata": self.ownership.filter(PROBE_OWNER)}
        try:
            patched = await call("PATCH", target, body, answer=RuntimeThread)
            is_found = bool(await self.search({**own, "limit": 1}))
            hidden = (*_TURNED_AWAY, Outcome.ABSENT)
            is_seen = await call("GET", target, caller=_STRANGER, unless=hidden, surely=True)
            await call("GET", target)  # fails if a gateway has pointed elsewhere meanwhile
            is_found = is_found or bool(await self.search({**own, "limit": 1}))
        finally:
            await threads.delete(self.runtime, thread_id)
        return [made.metadata, patched.metadata], not is_seen, is_found
