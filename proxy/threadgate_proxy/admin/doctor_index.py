"""Whether the proxy could open its index, found out without making or changing one."""

import os
from contextlib import nullcontext, suppress
from copy import copy

from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.admin.terminal import counted
from threadgate_proxy.errors import SetupError
from threadgate_proxy.index.index import check_shape, open_database, sqlite_path
from threadgate_proxy.index.migrations import migrate
from threadgate_proxy.index.sql import Database, Transaction
from threadgate_proxy.settings import PREFIX, Settings
from threadgate_proxy.sync.sweep import SWEPT_AT


class _RollBack(Exception):
    pass


async def check_index(findings: Findings, settings: Settings) -> None:
    path = sqlite_path(settings.database_url)
    if path and not (os.path.exists(path) and os.path.getsize(path)):
        if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):
            raise SetupError(
                f"The index {path} cannot be made: create its folder and let threadgate write "
                f"there, or change {PREFIX}DATABASE_URL."
            )
        findings.ok(f"There is none yet. `threadgate serve` will make {path}.")
        return
    database = await open_database(settings.database_url)
    try:
        if path and (await database.fetch("PRAGMA quick_check(1)"))[0][0] != "ok":
            raise SetupError(
                f"{path} is corrupt: stop threadgate, delete it and its -wal and -shm files, and "
                "start again. It is rebuilt from the Runtime."
            )
        with suppress(_RollBack):
            async with database.transaction(["migrations"]) as sql:
                await _rehearse_start(findings, _confined(database, sql), settings)
                is_filled = bool(await sql.fetch("SELECT 1 FROM notes WHERE name = $1", SWEPT_AT))
                raise _RollBack
        state = "No import has finished yet."
        if is_filled:
            [(count,)] = await database.fetch("SELECT COUNT(*) FROM threads WHERE owner != ''")
            state = f"It holds {counted(count)}."
        findings.ok(f"{path or 'PostgreSQL'} can be read and written. {state}")
    finally:
        await database.close()


def _confined(database: Database, sql: Transaction) -> Database:
    """The same database, with all its transactions inside the one that is under way."""
    confined = copy(database)
    confined.transaction = lambda locks=(): nullcontext(sql)  # type: ignore[method-assign]
    return confined


async def _rehearse_start(findings: Findings, database: Database, settings: Settings) -> None:
    await migrate(database)
    try:
        await check_shape(database, settings, may_rebuild=False)
    except SetupError as error:
        findings.warning(str(error), "Or keep these: `threadgate serve` then rebuilds the index.")
