"""The `threadgate` command."""

import click

from threadgate_proxy import logs, server
from threadgate_proxy.admin.commands import COMMANDS
from threadgate_proxy.command import with_settings
from threadgate_proxy.identity.tokens import make_token
from threadgate_proxy.settings import Settings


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
@click.argument("user")
@click.option(
    "--hours", type=click.FloatRange(0, 87_600), default=24, help="Lifetime; 24 if not given."
)
@with_settings()
def token(settings: Settings, user: str, hours: float) -> None:
    """Make a token for USER from the shared secret, for trying things out."""
    click.echo(make_token(settings, user, hours * 3600))
