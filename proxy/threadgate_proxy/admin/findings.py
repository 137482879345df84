"""What `doctor` finds, printed as it is found."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from threadgate_proxy.admin.terminal import printable
from threadgate_proxy.model.errors import ApiError, SetupError


class Findings:
    """A problem keeps the proxy from working. With a warning it works, but less well."""

    def __init__(self) -> None:
        self.problems = self.warnings = 0
        self._subject = ""

    @contextmanager
    def about(self, subject: str, remedy: str = "") -> Iterator[None]:
        """A failure ends only this block. A `SetupError` carries its own remedy."""
        self._subject = subject
        try:
            yield
        except SetupError as error:
            self.problem(str(error))
        except ApiError as error:
            self.problem(error.detail, remedy)

    def ok(self, text: str) -> None:
        self._print("ok", text)

    def warning(self, text: str, *remedies: str) -> None:
        self.warnings += 1
        self._print("warning", text, *remedies)

    def problem(self, text: str, *remedies: str) -> None:
        self.problems += 1
        self._print("PROBLEM", text, *remedies)

    def _print(self, level: str, text: str, *remedies: str) -> None:
        head = f"{level:<8} {self._subject:<9}"
        click.echo(head + printable(text))
        for remedy in filter(None, remedies):
            click.echo(" " * len(head) + printable(remedy))
