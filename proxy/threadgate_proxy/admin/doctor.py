"""Checking a deployment. One problem does not hide the next, and nothing is left behind."""

import os
import re
from difflib import get_close_matches
from typing import Any, NamedTuple

from threadgate_proxy.admin.doctor_index import check_index
from threadgate_proxy.admin.doctor_runtime import check_runtime
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.background import Background
from threadgate_proxy.errors import SetupError
from threadgate_proxy.identity.jwks import KeySet
from threadgate_proxy.settings import (
    KEY_ALGORITHMS,
    PREFIX,
    SECRET_ALGORITHMS,
    Settings,
    load_settings,
)


class Loaded(NamedTuple):
    """The settings, with defaults standing in for the `invalid` ones."""

    settings: Settings
    errors: list[str]
    invalid: set[str]


def load_leniently(**flags: Any) -> Loaded:
    errors: list[str] = []
    stand_ins: dict[str, Any] = {}
    while True:
        try:
            return Loaded(load_settings(**flags | stand_ins), errors, set(stand_ins))
        except SetupError as error:
            errors += str(error).splitlines()
            named = {name.lower() for name in re.findall(rf"{PREFIX}(\w+)", str(error))}
            defaults = {name: Settings.model_fields[name].default for name in named}
            # An error that names no setting is about the file.
            more = defaults or {"_env_file": None}
            if more.keys() <= stand_ins.keys():
                raise
            stand_ins |= more


async def examine(loaded: Loaded) -> Findings:
    findings = Findings()
    with findings.about("settings"):
        _check_settings(findings, loaded)
    with findings.about("keys"):
        await _check_keys(findings, loaded)
    with findings.about("index", f"Check {PREFIX}DATABASE_URL, and that the database is up."):
        await check_index(findings, loaded.settings)
    if "runtime_url" not in loaded.invalid:
        await check_runtime(findings, loaded.settings)
    return findings


def _check_settings(findings: Findings, loaded: Loaded) -> None:
    for error in loaded.errors:
        findings.problem(error)
    if not loaded.errors:
        findings.ok("All are valid.")
    known = [name.upper() for name in Settings.model_fields]
    for variable in sorted(name.upper() for name in os.environ):
        name = variable.removeprefix(PREFIX)
        if variable.startswith(PREFIX) and name not in known:
            close = get_close_matches(name, known, 1)
            remedy = f"Did you mean {PREFIX}{close[0]}?" if close else "Remove it."
            findings.warning(f"{variable} is no setting, and is ignored.", remedy)


async def _check_keys(findings: Findings, loaded: Loaded) -> None:
    settings = loaded.settings
    if not loaded.invalid & {"jwt_secret", "jwks_url"}:
        settings.require_identity()
    for name, needed in (("jwt_secret", SECRET_ALGORITHMS), ("jwks_url", KEY_ALGORITHMS)):
        if getattr(settings, name) and not set(needed) & set(settings.jwt_algorithms):
            findings.problem(
                f"No accepted algorithm can use {PREFIX}{name.upper()}.",
                f"Add one, such as {needed[0]}, to {PREFIX}JWT_ALGORITHMS.",
            )
    if settings.jwt_secret:
        findings.ok("The shared secret is strong enough.")
    if settings.jwks_url:
        remedy = f"Set {PREFIX}JWKS_URL to the `jwks_uri` of the provider's OpenID configuration."
        with findings.about("keys", remedy):
            key_set = KeySet(settings.jwks_url, Background())
            await key_set.fetch()
            await key_set.find(None)  # fails if none of them is for signatures
            findings.ok("The identity provider's signing keys were fetched.")
