"""What all commands share: settings as flags, an event loop, and errors as plain messages."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import click
import uvloop

from threadgate_proxy.app.loading import load_settings
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.model.errors import ApiError, SetupError


def with_settings(
    *, show_flags: bool = False, load: Callable[..., Any] = load_settings
) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Gives a command, sync or async, every setting as a flag, and `Settings` as first argument."""

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(function)
        def command(**options: Any) -> None:
            flags = {name: options.pop(name) for name in Settings.model_fields}
            try:
                settings = load(**{k: v for k, v in flags.items() if v is not None})
                if inspect.iscoroutine(result := function(settings, **options)):
                    uvloop.run(result)
            except (SetupError, ApiError) as error:
                raise click.ClickException(str(error)) from None

        for name, field in reversed(Settings.model_fields.items()):
            default = ",".join(field.default) if type(field.default) is tuple else field.default
            command = click.option(
                f"--{name.replace('_', '-')}",
                metavar="VALUE",
                help=field.description,
                show_default=str(default) if default else False,
                hidden=not show_flags,
            )(command)
        return command

    return decorate
