"""Checking a deployment. One problem does not hide the next, and nothing is left behind."""

from contextlib import suppress

from threadgate_proxy.admin.doctor_runtime import RuntimeExam
from threadgate_proxy.admin.findings import Findings
from threadgate_proxy.admin.terminal import counted
from threadgate_proxy.admin.walking import Walk
from threadgate_proxy.app.loading import Loaded
from threadgate_proxy.app.settings import PREFIX, Settings
from threadgate_proxy.app.wiring import opened
from threadgate_proxy.common.background import Background
from threadgate_proxy.model.errors import SetupError, Unauthorized
from threadgate_proxy.service.jwks import KeySet
from threadgate_proxy.service.tokens import KEY_ALGORITHMS, SECRET_ALGORITHMS
from threadgate_proxy.service.userinfo import UserInfo
from threadgate_proxy.store.opening import OtherSettings, try_index


async def examine(loaded: Loaded) -> Findings:
    findings = Findings()
    with findings.about("settings"):
        _check_settings(findings, loaded)
    with findings.about("keys"):
        await _check_keys(findings, loaded)
    with findings.about("index", f"Check {PREFIX}DATABASE_URL, and that the database is up."):
        await _check_index(findings, loaded.settings)
    if "runtime_url" not in loaded.invalid:
        remedy = f"Check that it is up, and that {PREFIX}RUNTIME_URL is its own address."
        with findings.about("runtime", remedy):
            async with opened(loaded.settings, scratch_index=True) as parts:
                walk = Walk(parts.runtime, parts.search, parts.ownership)
                jobs = loaded.settings.title_jobs
                await RuntimeExam(
                    findings,
                    walk,
                    parts.runtime_checks,
                    parts.assistants,
                    jobs,
                    loaded.settings.title_key,
                ).run()
    return findings


def _check_settings(findings: Findings, loaded: Loaded) -> None:
    for problem in loaded.problems:
        findings.problem(str(problem))
    if not loaded.problems:
        findings.ok("All are valid.")


async def _check_index(findings: Findings, settings: Settings) -> None:
    try:
        count = await try_index(settings.database_url, settings.index_shape)
    except OtherSettings as error:
        findings.warning(str(error), "Or keep these: `threadgate serve` then rebuilds the index.")
    else:
        state = "It has yet to be filled." if count is None else f"It holds {counted(count)}."
        findings.ok(f"It can be read and written. {state}")


async def _check_keys(findings: Findings, loaded: Loaded) -> None:
    settings = loaded.settings
    if not loaded.invalid & {"jwt_secret", "jwks_url", "userinfo_url", "service_keys"}:
        settings.require_identity()
    for name, needed in (("jwt_secret", SECRET_ALGORITHMS), ("jwks_url", KEY_ALGORITHMS)):
        if getattr(settings, name) and not set(needed) & set(settings.jwt_algorithms):
            findings.problem(
                f"No accepted algorithm can use {PREFIX}{name.upper()}.",
                f"Add one, such as {needed[0]}, to {PREFIX}JWT_ALGORITHMS.",
            )
    if settings.jwt_secret:
        findings.ok("The shared secret is strong enough.")
    if settings.userinfo_url:
        with findings.about(
            "keys", f"Set {PREFIX}USERINFO_URL to the provider's `userinfo_endpoint`."
        ):
            with suppress(Unauthorized):
                userinfo = UserInfo(settings.userinfo_url, settings.claim_names)
                await userinfo.claims("", {"Authorization": "Bearer threadgate-probe"})
                raise SetupError("USERINFO_URL names a user for a made-up token.")
            findings.ok("USERINFO_URL answers, and refuses a made-up token.")
    if settings.jwks_url:
        remedy = f"Set {PREFIX}JWKS_URL to the `jwks_uri` of the provider's OpenID configuration."
        with findings.about("keys", remedy):
            key_set = KeySet(settings.jwks_url, Background())
            await key_set.fetch()
            await key_set.find(None)  # fails if none of them is for signatures
            findings.ok("The identity provider's signing keys were fetched.")
