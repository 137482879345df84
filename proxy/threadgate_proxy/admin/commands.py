"""The operator's commands: their options, questions and last words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from threadgate_proxy import canonical
from threadgate_proxy.admin.adopt import Adoption
from threadgate_proxy.admin.common import opened
from threadgate_proxy.admin.doctor import Loaded, examine, load_leniently
from threadgate_proxy.admin.erase import Erasure
from threadgate_proxy.admin.export import EXPORTED, STATELESS, private_output, write_threads
from threadgate_proxy.admin.reindex import rebuild
from threadgate_proxy.admin.retitle import TITLED, Retitling
from threadgate_proxy.admin.terminal import Tally, counted, printable
from threadgate_proxy.command import with_settings
from threadgate_proxy.errors import Refusal, SetupError
from threadgate_proxy.runtime.checks import check_access
from threadgate_proxy.settings import PREFIX, Settings
from threadgate_proxy.sync.sweep import SWEPT_AT

_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would be done.")


def _checked_user(context: click.Context, parameter: click.Parameter, user: str | None) -> object:
    if user is not None and not canonical.is_user(user):
        raise click.BadParameter(
            f"a user is 1 to {canonical.MAX_USER_LENGTH} characters, none a control character."
        )
    return user


@contextmanager
def _resumable(tally: Tally | None = None, first: str = "") -> Iterator[None]:
    """Says how far the work came, whether or not it came to its end."""
    try:
        yield
    except (Refusal, SetupError) as error:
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
@click.option(
    "--csv",
    "csv_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the columns thread_id and user.",
)
@_dry_run
@with_settings()
async def adopt(
    settings: Settings, from_key: str | None, csv_path: Path | None, dry_run: bool
) -> None:
    """Give ownerless threads an owner."""
    if bool(from_key) == bool(csv_path):
        raise click.UsageError("Give either --from-key or --csv.")
    async with opened(settings, scratch_index=dry_run) as services:
        adoption = Adoption(services, dry_run)
        with _resumable(adoption.tally, adoption.adopted):
            await check_access(services.runtime, settings)
            if from_key:
                await adoption.from_key(from_key)
            elif csv_path:
                await adoption.from_csv(csv_path)


@click.command()
@with_settings()
async def reindex(settings: Settings) -> None:
    """Rebuild the index while lists are being served."""
    async with opened(settings) as services:
        with _resumable():
            click.echo(await rebuild(services))


@click.command()
@click.option("--user", callback=_checked_user, help="Only this user's threads.")
@_dry_run
@with_settings()
async def retitle(settings: Settings, user: str | None, dry_run: bool) -> None:
    """Have the title model name the threads that it has not named."""
    async with opened(settings) as services:
        retitling = Retitling(services, user)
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
@click.argument("user", callback=_checked_user)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, which only you can read; standard output if not given.",
)
@with_settings()
async def export(settings: Settings, user: str, output: Path | None) -> None:
    """Write USER's threads as JSON Lines."""
    with _resumable():
        async with opened(settings, scratch_index=True) as services:
            with private_output(output) as file:
                tally = await write_threads(services, user, file)
    click.echo(tally.report(EXPORTED), err=True)
    if tally.counts[STATELESS]:
        raise SetupError("The export is incomplete. Are those threads' graphs still deployed?")


@click.command()
@click.argument("user", callback=_checked_user)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings()
async def erase(settings: Settings, user: str, yes: bool) -> None:
    """Delete USER's threads, runs, crons, store items and index rows."""
    async with opened(settings) as services:
        erasure, whose = Erasure(services, user), f"of `{printable(user)}`"
        with _resumable():
            if not yes:
                question = f"Erase {await erasure.survey()} {whose}? This cannot be undone."
                click.confirm(question, abort=True, err=True)
            await erasure.run()
        click.echo(f"Erased {erasure.erased} {whose}.")
        for gap in sorted(erasure.gaps):
            click.echo(gap)
        if not await services.index.note(SWEPT_AT):
            click.echo(
                "No proxy has finished an import into this index. If one serves from another, "
                f"run this again with its {PREFIX}DATABASE_URL."
            )


COMMANDS = (doctor, adopt, reindex, retitle, export, erase)
