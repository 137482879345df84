"""Checking that the Runtime fits the settings: at the start, or as soon as it answers."""

import asyncio
from dataclasses import dataclass, field

from threadgate_contracts import keys
from threadgate_proxy.app.wiring import Parts
from threadgate_proxy.common.background import logged
from threadgate_proxy.common.logs import log
from threadgate_proxy.model.errors import ApiError, SetupError
from threadgate_proxy.store.database import Notes

FIRST_CONTACT_SECONDS = 5
RETRY_SECONDS = 1
POLLS_BETWEEN_AUTH_CHECKS = 5


@dataclass
class RuntimeWatch:
    parts: Parts
    stop: asyncio.Event
    # Set if the Runtime, down at the start, turns out not to fit the settings.
    setup_error: SetupError | None = None
    has_passed: asyncio.Event = field(default_factory=asyncio.Event)

    async def start(self) -> None:
        """Lists are served while the Runtime is down, so a failure only postpones the check."""
        parts, settings = self.parts, self.parts.settings
        # For as long as the Runtime cannot be asked, its last word holds, or else its having a key.
        noted = await parts.index.note(Notes.RUNTIME_HAS_AUTH)
        parts.views.has_auth = settings.forward_token and (
            noted == "yes" if noted else bool(settings.runtime_api_key)
        )
        contact = parts.background.spawn("Checking the Runtime", self._check)
        await asyncio.wait([contact], timeout=FIRST_CONTACT_SECONDS)
        if self.setup_error:
            raise self.setup_error

    async def _check(self) -> None:
        parts, settings = self.parts, self.parts.settings
        try:
            await self._note_auth(await parts.runtime_checks.access())
            await parts.search.newest()  # shows what this Runtime supports
        except SetupError as error:
            self.setup_error = error
            self.stop.set()
            return
        except ApiError as error:
            log.warning("The Runtime could not be checked: %s", error.detail)
            parts.background.spawn("Checking the Runtime", self._check_later)
            return
        self.has_passed.set()
        if settings.runtime_api_key and settings.forward_token:
            parts.background.spawn("Watching for auth", self._watch_for_auth)
        if not await parts.assistants.has_titler():
            log.info("The Runtime has no %s graph: titles stay derived.", keys.TITLER_GRAPH)

    async def _check_later(self) -> None:
        await asyncio.sleep(RETRY_SECONDS)
        await self._check()

    async def _watch_for_auth(self) -> None:
        """A Runtime may gain auth of its own while the proxy runs."""
        parts = self.parts
        while not parts.views.has_auth:
            await asyncio.sleep(POLLS_BETWEEN_AUTH_CHECKS * parts.settings.sync_seconds)
            with logged("Watching for auth"):
                if parts.activity.is_awake and await parts.runtime_checks.refuses_strangers():
                    await self._note_auth(True)

    async def _note_auth(self, has_auth: bool) -> None:
        self.parts.views.has_auth = has_auth
        await self.parts.index.save_note(Notes.RUNTIME_HAS_AUTH, "yes" if has_auth else "no")
