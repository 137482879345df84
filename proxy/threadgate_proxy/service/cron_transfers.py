"""Moving an owner's crons to another.

A Runtime with auth of its own runs a cron as whoever made it, and no patch changes that. There, a
moved cron is paused until its new owner's next request, with whose credential it is made anew.
"""

from dataclasses import dataclass, field
from functools import partial

from threadgate_contracts import keys
from threadgate_proxy.common.background import Background
from threadgate_proxy.model import rewrite
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.owner import Caller, Owner, Ownership, is_allowed, user_of
from threadgate_proxy.runtime import catalog
from threadgate_proxy.runtime.client import Runtime
from threadgate_proxy.service.body_checks import BodyChecks
from threadgate_proxy.store import leases
from threadgate_proxy.store.index import Index

AWAITED_SECONDS = 365 * 24 * 3600
REMAKE_SECONDS = 60
_AWAITED = "crons await "


@dataclass
class CronTransfers:
    index: Index
    runtime: Runtime
    checks: BodyChecks
    background: Background
    ownership: Ownership
    # Owners whose crons are paused until they come.
    awaited: set[str] = field(default_factory=set)

    async def move(self, old: Owner, new: Owner) -> int:
        crons = await self._crons_of(old) if await catalog.has_crons(self.runtime) else []
        for cron in crons:
            given = rewrite.only(cron.get("payload") or {}, ["config", "context"])
            change = rewrite.run(given, self.ownership, None)
            metadata = cron["metadata"] | self.ownership.passed_on(cron["metadata"], old, new)
            if cron.get("user_id") == user_of(old) != user_of(new) or keys.WAS_ENABLED in metadata:
                metadata.setdefault(keys.WAS_ENABLED, cron.get("enabled") is not False)
                change["enabled"] = False
            await self.checks.introduce(change, new, {}, cron.get("assistant_id"))
            await catalog.patch_cron(self.runtime, cron["cron_id"], change | {"metadata": metadata})
        if crons and any(keys.WAS_ENABLED in c["metadata"] for c in await self._crons_of(new)):
            await leases.take(self.index, _AWAITED + new, new, AWAITED_SECONDS)
            self.awaited.add(new)
        return len(crons)

    async def look_who_is_awaited(self) -> None:
        self.awaited = set(await leases.named(self.index, _AWAITED))

    def welcome(self, caller: Caller) -> None:
        if not caller.identity.has_service_key:
            self.awaited.discard(caller.owner)
            self.background.spawn("Resuming transferred crons", partial(self._make_anew, caller))

    async def _make_anew(self, caller: Caller) -> None:
        async with leases.holding(self.index, f"crons of {caller.owner}", REMAKE_SECONDS):
            crons = await self._crons_of(caller.owner)
            replaced = {cron["metadata"].get(keys.REPLACES_CRON) for cron in crons}
            for cron in [cron for cron in crons if keys.WAS_ENABLED in cron["metadata"]]:
                if cron["cron_id"] not in replaced:
                    given = cron["payload"] | cron | {"enabled": cron["metadata"][keys.WAS_ENABLED]}
                    body = {key: value for key, value in given.items() if value is not None}
                    body = await self.checks.cron(caller, body, cron.get("thread_id"))
                    body["metadata"][keys.REPLACES_CRON] = cron["cron_id"]
                    await catalog.create_cron(
                        self.runtime, cron.get("thread_id"), body, caller.headers
                    )
                await catalog.delete_cron(self.runtime, cron["cron_id"])
            await leases.release(self.index, caller.owner)

    async def _crons_of(self, owner: Owner) -> list[Json]:
        found = catalog.scan(
            self.runtime, catalog.CRONS, {"metadata": self.ownership.filter(owner)}
        )
        return [c async for c in found if is_allowed(owner, self.ownership.of(c.get("metadata")))]
