"""The `threadgate` command."""

import click

from threadgate_proxy.app import server
from threadgate_proxy.app.admin_commands import COMMANDS, checked_name, tenant_option
from threadgate_proxy.app.command import with_settings
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.common import logs
from threadgate_proxy.model.owner import owner_named
from threadgate_proxy.service.tokens import make_token


@click.group(commands=COMMANDS)
@click.version_option(package_name="threadgate")
def main() -> None:
    """Light, owned, titled thread lists in front of a LangGraph Runtime.

    Each setting is a flag of every command and a THREADGATE_* variable, also read from .env.
    `threadgate serve --help` lists them.
    """


@main.command()
@with_settings(show_flags=True)
async def serve(settings: Settings) -> None:
    """Run the proxy."""
    logs.configure()
    await server.serve(settings)


@main.command()
@click.argument("user", callback=checked_name)
@tenant_option
@click.option(
    "--hours", type=click.FloatRange(0, 87_600), default=24, help="Lifetime; 24 if not given."
)
@with_settings()
def token(settings: Settings, user: str, tenant: str | None, hours: float) -> None:
    """Make a token for USER from the shared secret, for trying things out."""
    if tenant and not settings.jwt_tenant_claim:
        raise click.UsageError("--tenant needs THREADGATE_JWT_TENANT_CLAIM.")
    naming = settings.claim_names.claims_of(owner_named(user, tenant))
    click.echo(make_token(settings.token_rules, naming, hours * 3600))
