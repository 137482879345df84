"""Checks on what a body names: assistants, webhooks, and the size of metadata."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from yarl import URL

from threadgate_contracts import keys
from threadgate_proxy.common import large_json
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.claims import Introduction
from threadgate_proxy.model.errors import Forbidden, TooLarge
from threadgate_proxy.model.owner import Caller, Owner, Ownership
from threadgate_proxy.runtime.assistants import Assistants
from threadgate_proxy.service.access import Access


@dataclass
class BodyChecks:
    access: Access
    assistants: Assistants
    ownership: Ownership
    introduction: Introduction
    max_metadata_bytes: int
    webhook_urls: Sequence[str]

    def check_size(self, metadata: object) -> None:
        if large_json.size(metadata) > self.max_metadata_bytes:
            limit = f"{self.max_metadata_bytes} bytes (THREADGATE_MAX_METADATA_BYTES)"
            raise TooLarge(f"The metadata is over the limit of {limit}.")

    async def metadata(self, caller: Caller, given: object, already: Json | None = None) -> Json:
        """What the client may add to the metadata that is there `already`."""
        if metadata := rewrite.without_our_keys(given, "metadata", self.ownership):
            self.check_size({**(already or {}), **metadata})
            metadata = msgspec.json.decode(b"".join(large_json.pieces(metadata)))
            # Some Runtimes merge nested objects, which could then grow without end.
            if any(isinstance(value, dict) for value in metadata.values()):
                self.check_size(already)
        # The Runtime resumes a thread with the assistant, and loads it with the graph, named here.
        for key in ("assistant_id", "graph_id"):
            if isinstance(metadata.get(key), str) and metadata[key]:
                await self.access.assistant(caller, metadata[key], must_exist=False)
        return metadata

    async def run(
        self,
        caller: Caller,
        body: Json,
        thread_id: str | None,
        *,
        needs_assistant: bool = True,
        assistant_id: str | None = None,
    ) -> Json:
        """The one check on anything that starts a run, now or later."""
        run = rewrite.run(body, self.ownership, thread_id)
        if needs_assistant or "assistant_id" in run:
            run["assistant_id"] = await self.access.assistant(caller, run.get("assistant_id"))
        if run.get("webhook"):
            run["webhook"] = check_webhook(run["webhook"], self.webhook_urls)
        await self.metadata(caller, run["metadata"])
        await self.metadata(caller, run["config"]["metadata"], run["metadata"])
        # For any thread that it creates.
        run["metadata"] |= self.ownership.metadata_for(caller.owner)
        await self.introduce(
            run, caller.owner, caller.identity.claims, run.get("assistant_id", assistant_id)
        )
        return run

    async def introduce(
        self, run: Json, owner: Owner, claims: Json, assistant_id: str | None
    ) -> None:
        is_strict = bool(assistant_id and await self.assistants.has_strict_context(assistant_id))
        mirrors = bool(run.get("context")) and await self.assistants.mirrors_context()
        told = self.introduction.of(owner, claims)
        rewrite.introduce(run, told, mirrors_context=mirrors, is_context_strict=is_strict)

    async def cron(self, caller: Caller, body: Json, thread_id: str | None) -> Json:
        return _as_cron(await self.run(caller, body, thread_id), is_stateless=not thread_id)

    async def cron_patch(self, caller: Caller, body: Json, before: Json) -> Json:
        """A patch replaces `config` and `metadata` whole, and both must go on naming the user."""
        config = (before.get("payload") or {}).get("config") or {}
        if body.get("context") and await self.assistants.mirrors_context():
            config["configurable"] = {}  # it held the context that is now replaced
        added = await self.metadata(caller, body.get("metadata"), before["metadata"])
        metadata = before["metadata"] | added
        given = {k: value for k, value in body.items() if value is not None or k == "end_time"}
        whole = {"config": config, **given, "metadata": metadata}
        cron = await self.run(
            caller, whole, None, needs_assistant=False, assistant_id=before.get("assistant_id")
        )
        if before.get("on_run_completed"):
            cron.setdefault("on_run_completed", before["on_run_completed"])
        return _as_cron(cron, is_stateless=not before.get("thread_id"))


def check_webhook(webhook: object, allowed_urls: Sequence[str]) -> str:
    with suppress(ValueError):
        url = URL(webhook if isinstance(webhook, str) else "")
        is_plain = not url.user and ".." not in url.path and "\\" not in str(webhook)
        for allowed in map(URL, allowed_urls if is_plain else ()):
            is_under = f"{url.raw_path}/".startswith(f"{allowed.raw_path.rstrip('/')}/")
            if is_under and (url.scheme, url.host, url.port) == (
                allowed.scheme,
                allowed.host,
                allowed.port,
            ):
                return str(url)
    raise Forbidden("This webhook is not in THREADGATE_WEBHOOK_URLS.")


def _as_cron(cron: Json, *, is_stateless: bool) -> Json:
    for key in ("if_not_exists", "on_completion"):  # `on_run_completed` alone decides
        cron.pop(key, None)
    if is_stateless:
        cron["metadata"][keys.TEMPORARY] = cron.get("on_run_completed") != "keep"
    return cron
