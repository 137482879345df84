"""The operator's commands: their options, questions and last words."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import click

from threadgate_proxy.admin.adopt import Adoption
from threadgate_proxy.admin.erase import Erasure
from threadgate_proxy.admin.export import EXPORTED, STATELESS, private_output, write_threads
from threadgate_proxy.admin.reindex import rebuild
from threadgate_proxy.admin.retitle import TITLED, Retitling
from threadgate_proxy.admin.terminal import Tally, counted, printable
from threadgate_proxy.admin.walking import Walk
from threadgate_proxy.app.command import with_settings
from threadgate_proxy.app.doctor import examine
from threadgate_proxy.app.loading import Loaded, load_leniently
from threadgate_proxy.app.settings import PREFIX, Settings
from threadgate_proxy.app.wiring import Parts, opened
from threadgate_proxy.model.errors import ApiError, SetupError
from threadgate_proxy.model.owner import NAME_RULE, in_words, is_name, owner_named
from threadgate_proxy.store.database import Notes

_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would be done.")


def checked_name(context: click.Context, parameter: click.Parameter, user: str | None) -> object:
    if user is not None and not is_name(user):
        raise click.BadParameter(f"it must be {NAME_RULE}.")
    return user


tenant_option = click.option("--tenant", callback=checked_name, help="The user's tenant, if any.")


def _walk(parts: Parts) -> Walk:
    return Walk(parts.runtime, parts.search, parts.ownership)


@asynccontextmanager
async def _checked(settings: Settings, *, scratch_index: bool = False) -> AsyncIterator[Parts]:
    """On a Runtime that finds no thread by its owner, a command would do nothing, and succeed."""
    async with opened(settings, scratch_index=scratch_index) as parts:
        with _resumable():
            await parts.runtime_checks.access()
        yield parts


@contextmanager
def _resumable(tally: Tally | None = None, first: str = "") -> Iterator[None]:
    """Says how far the work came, whether or not it came to its end."""
    try:
        yield
    except (ApiError, SetupError) as error:
        if tally and tally.counts:
            click.echo(tally.report(first))
        if isinstance(error, SetupError):
            raise
        raise SetupError(f"{error} Not finished: it is safe to run this again.") from None
    if tally:
        click.echo(tally.report(first))


@click.command()
@with_settings(load=load_leniently)
async def doctor(loaded: Loaded) -> None:
    """Check settings, keys, index and Runtime. Changes nothing."""
    findings = await examine(loaded)
    summary = f"{counted(findings.problems, 'problem')}, {counted(findings.warnings, 'warning')}."
    if findings.problems:
        raise SetupError(summary)
    click.echo(summary)


@click.command()
@click.option("--from-key", metavar="KEY", help="The metadata key that names each thread's user.")
@click.option("--tenant-from-key", metavar="KEY", help="And the one that names its tenant.")
@click.option(
    "--csv",
    "csv_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the columns thread_id, user and perhaps tenant.",
)
@_dry_run
@with_settings()
async def adopt(
    settings: Settings,
    from_key: str | None,
    tenant_from_key: str | None,
    csv_path: Path | None,
    dry_run: bool,
) -> None:
    """Give ownerless threads an owner."""
    if bool(from_key) == bool(csv_path) or (csv_path and tenant_from_key):
        raise click.UsageError("Give either --from-key or --csv.")
    async with _checked(settings, scratch_index=dry_run) as parts:
        adoption = Adoption(_walk(parts), parts.reader, parts.sync, dry_run, settings.has_tenants)
        with _resumable(adoption.tally, adoption.adopted):
            if from_key:
                await adoption.from_key(from_key, tenant_from_key)
            elif csv_path:
                await adoption.from_csv(csv_path)


@click.command()
@with_settings()
async def reindex(settings: Settings) -> None:
    """Rebuild the index while lists are being served."""
    async with _checked(settings) as parts:
        with _resumable():
            count = await rebuild(parts.index, _walk(parts), parts.poller, parts.sweeper)
    click.echo(f"The index holds {counted(count)}.")


@click.command()
@click.option("--user", callback=checked_name, help="Only this user's threads.")
@tenant_option
@_dry_run
@with_settings()
async def retitle(settings: Settings, user: str | None, tenant: str | None, dry_run: bool) -> None:
    """Have the title model name the threads that it has not named."""
    if tenant and not user:
        raise click.UsageError("--tenant goes with --user.")
    async with _checked(settings) as parts:
        retitling = Retitling(
            parts.index,
            _walk(parts),
            parts.assistants,
            parts.sync,
            parts.title_jobs,
            parts.title_copies,
            owner_named(user, tenant) or None,
        )
        total = await retitling.survey()
        if dry_run:
            click.echo(f"Would title: {counted(total)}, at one model call each")
            return
        with _resumable(retitling.tally, TITLED):
            if total:
                await retitling.run(total)
    if retitling.failures:
        raise SetupError(f"{counted(retitling.failures)} got no title. Run this again to retry.")


@click.command()
@click.argument("user", callback=checked_name)
@tenant_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, which only you can read; standard output if not given.",
)
@with_settings()
async def export(settings: Settings, user: str, tenant: str | None, output: Path | None) -> None:
    """Write USER's threads as JSON Lines."""
    with _resumable():
        async with _checked(settings, scratch_index=True) as parts:
            with private_output(output) as file:
                tally = await write_threads(
                    _walk(parts), parts.reader, owner_named(user, tenant), file
                )
    click.echo(tally.report(EXPORTED), err=True)
    if tally.counts[STATELESS]:
        raise SetupError("The export is incomplete. Are those threads' graphs still deployed?")


@click.command()
@click.argument("user", callback=checked_name)
@tenant_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings()
async def erase(settings: Settings, user: str, tenant: str | None, yes: bool) -> None:
    """Delete USER's threads, runs, crons, store items and index rows."""
    async with _checked(settings) as parts:
        erasure = Erasure(
            parts.index,
            parts.runtime,
            _walk(parts),
            parts.sync,
            parts.deletion,
            settings.store_namespace,
            owner_named(user, tenant),
        )
        whose = f"of `{printable(in_words(erasure.owner))}`"
        with _resumable():
            if not yes:
                question = f"Erase {await erasure.survey()} {whose}? This cannot be undone."
                click.confirm(question, abort=True, err=True)
            await erasure.run()
        click.echo(f"Erased {erasure.erased} {whose}.")
        for gap in sorted(erasure.gaps):
            click.echo(gap)
        if not await parts.index.note(Notes.SWEPT_AT):
            click.echo(
                "No proxy has finished an import into this index. If one serves from another, "
                f"run this again with its {PREFIX}DATABASE_URL."
            )


@click.command()
@click.argument("old", metavar="FROM", callback=checked_name)
@click.argument("new", metavar="TO", callback=checked_name)
@click.option("--from-tenant", callback=checked_name, help="The tenant of FROM, if any.")
@click.option("--to-tenant", callback=checked_name, help="The tenant of TO, if any.")
@with_settings()
async def transfer(
    settings: Settings, old: str, new: str, from_tenant: str | None, to_tenant: str | None
) -> None:
    """Move all threads and crons of the user FROM to the user TO."""
    async with _checked(settings) as parts:
        with _resumable():
            moved = await parts.transfers.transfer(
                owner_named(old, from_tenant), owner_named(new, to_tenant)
            )
    click.echo(f"Moved {counted(moved.threads)} and {counted(moved.crons, 'cron')}.")


COMMANDS = (doctor, adopt, reindex, retitle, export, erase, transfer)
