"""Gathering settings. Flags win over variables, and variables over `.env`."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from threadgate_proxy.app.env_file import read_lines
from threadgate_proxy.app.settings import PREFIX, Clash, Settings
from threadgate_proxy.model.errors import SetupError

SETTINGS = {PREFIX + name.upper(): name for name in Settings.model_fields}
# The demo's own, and what Kubernetes and Docker's links set for a service named threadgate(-…).
NOT_OURS = re.compile(
    rf"{PREFIX}(DEMO_MODEL=.*|(\w+_)?("
    r"(SERVICE_HOST|SERVICE_PORT\w*|PORT_\d+_(TCP|UDP|SCTP)\w*|ENV_\w+)=.*"
    r"|PORT=(tcp|udp|sctp)://.*|NAME=/.*))",
    re.I | re.S,
)


class Given(NamedTuple):
    setting: str
    value: Any
    place: str = ""


class Problem(NamedTuple):
    """Never repeats a value. `settings` are those that cannot be trusted because of it."""

    text: str
    place: str = ""
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


class Loaded(NamedTuple):
    """The settings, with defaults standing in for the `invalid` ones."""

    settings: Settings
    problems: list[Problem]

    @property
    def invalid(self) -> set[str]:
        return _invalid(self.problems)


def load_settings(**flags: Any) -> Settings:
    settings, problems = load_leniently(**flags)
    if problems:
        raise SetupError("\n".join(map(str, problems)))
    return settings


def load_leniently(**flags: Any) -> Loaded:
    found = [*_from_file(), *_from_variables(), *(Given(*flag) for flag in flags.items())]
    problems = [item for item in found if isinstance(item, Problem)]
    given = {item.setting: item for item in found if isinstance(item, Given)}
    # Settings are checked together only once each is valid, so this takes several rounds.
    while True:
        try:
            return Loaded(Settings(**{k: item.value for k, item in given.items()}), problems)
        except ValidationError as error:
            for problem in _explained(error, given):
                # An invalid issuer is not reported again as a missing one.
                if _invalid(problems).isdisjoint(problem.settings):
                    problems.append(problem)
                given = {k: item for k, item in given.items() if k not in problem.settings}


def _invalid(problems: list[Problem]) -> set[str]:
    return {setting for problem in problems for setting in problem.settings}


def _explained(error: ValidationError, given: dict[str, Given]) -> Iterator[Problem]:
    for detail in error.errors():
        text = detail["msg"].removeprefix("Value error, ")
        if detail["loc"]:
            name = str(detail["loc"][0])
            yield Problem(f"{PREFIX}{name.upper()}: {text}", given[name].place, (name,))
        else:
            cause = detail["ctx"]["error"]
            names = cause.names if isinstance(cause, Clash) else tuple(given)
            places = [given[name].place for name in names if name in given]
            yield Problem(text, ", ".join(filter(None, places)), names)


def _from_variables() -> Iterator[Given | Problem]:
    for name, value in sorted(os.environ.items()):
        if _is_ours(name, value) and value:
            setting = SETTINGS.get(name.upper())
            yield Given(setting, value) if setting else Problem(_no_setting(name, name))


def _from_file() -> Iterator[Given | Problem]:
    try:
        lines = [line for line in read_lines(Path(".env")) if _is_ours(line.name, line.value)]
    except OSError as error:
        yield Problem(f"cannot be read: {error.strerror}", ".env")
        return
    earlier: dict[str, Given] = {}
    for line in lines:
        name, place = line.name.upper(), f".env line {line.number}"
        setting = SETTINGS.get(name)
        if line.fault and setting:
            yield Problem(f"{name}: {line.fault}", place, (setting,))
        elif line.fault:
            yield Problem(line.fault, place)
        elif not setting:
            # Where `=` was left out, what looks like a name may run on into a secret.
            shown = line.name if re.fullmatch(r"[A-Z_.-]+|[a-z_.-]+", line.name) else "This name"
            yield Problem(_no_setting(line.name, shown), place)
        elif setting in earlier and earlier[setting].value != line.value:
            yield Problem(f"{name} has another value in {earlier[setting].place}: keep one", place)
        elif line.value:
            earlier[setting] = Given(setting, line.value, place)
            yield earlier[setting]


def _is_ours(name: str, value: str) -> bool:
    """It has our prefix, or is a setting whose prefix is misspelt."""
    name = re.sub(r"[.-]", "_", name.upper())
    if name.startswith(PREFIX):
        return not NOT_OURS.fullmatch(f"{name}={value}")
    heads = [name.removesuffix(s.upper()) for s in SETTINGS.values() if name.endswith(s.upper())]
    # Longer ones are other names, such as MY_THREADGATE_PORT.
    heads = [head for head in heads if len(head) <= len(PREFIX) + 1]
    return bool(get_close_matches(PREFIX, heads, cutoff=0.85)) and "tcp://" not in value


def _no_setting(name: str, shown: str) -> str:
    known = [known.removeprefix(PREFIX) for known in SETTINGS]
    close = get_close_matches(name.upper()[len(PREFIX) :], known, 1)
    remedy = f"Did you mean {PREFIX}{close[0]}?" if close else "Remove or rename it."
    return f"{shown} is no setting. {remedy}"
