"""Every setting, and what it may hold."""

import re
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from yarl import URL

from threadgate_contracts import keys
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH
from threadgate_proxy.app import setting_text
from threadgate_proxy.http import forwarding
from threadgate_proxy.model.claims import ClaimNames
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.limits import MAX_TITLE_LENGTH, MEGABYTE
from threadgate_proxy.model.owner import RUNTIME_KEYS, Ownership
from threadgate_proxy.service.notifier import signing_key
from threadgate_proxy.service.tokens import KEY_ALGORITHMS, SECRET_ALGORITHMS, TokenRules

PREFIX = "THREADGATE_"
MIN_SECRET_BYTES = 32
MIN_SECRET_VARIETY = 6

List = tuple[str, ...]


class Clash(ValueError):
    """Settings that are each valid, but not together."""

    def __init__(self, text: str, *names: str) -> None:
        super().__init__(text)
        self.names = names


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def _web_url(text: str) -> URL:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must be a URL that starts with http:// or https://")
    return url


class Settings(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False, extra="forbid", frozen=True, str_strip_whitespace=True
    )

    runtime_url: str = _setting("", "Where the Runtime listens. Required.")
    runtime_api_key: str = _setting("", "Credential of the proxy's own calls.", repr=False)
    forward_token: bool = _setting(
        True,
        "Forwarded requests carry the user's token. When false they carry RUNTIME_API_KEY, "
        "for a Runtime that knows only that key.",
    )
    database_url: str = _setting(
        "sqlite:///threadgate.db", "The index: a SQLite file, or postgresql://…", repr=False
    )
    host: str = _setting("127.0.0.1", "Address to listen on.")
    port: int = _setting(8400, "Port to listen on; 0 takes a free one.", ge=0, le=65535)
    metrics_port: int | None = _setting(
        None, "Port for Prometheus metrics; unset, none is opened.", ge=0, le=65535
    )

    jwt_secret: str = _setting(
        "", "Shared secret of 32 random bytes or more. For tokens signed by HS256.", repr=False
    )
    jwks_url: str = _setting("", "Where the identity provider publishes its keys.")
    jwt_issuer: List = _setting((), "Issuers to accept. Required with JWKS_URL.")
    jwt_audience: List = _setting((), "Audiences to accept. Required with JWKS_URL.")
    jwt_audience_claim: str = _setting("aud", "The claim that holds the audience.")
    jwt_user_claim: str = _setting("sub", "The claim, or dotted path, that names the user.")
    jwt_tenant_claim: str = _setting("", "The claim, or dotted path, that names a tenant.")
    pass_claims: List = _setting((), "Claims that the graph gets in `user_claims`.")
    userinfo_url: str = _setting("", "Answers the claims of a token that is no JWT.")
    service_keys: List = _setting((), "Keys with which your backend acts as any user.", repr=False)
    jwt_algorithms: List = _setting(("HS256", "RS256", "ES256"), "Signing algorithms to accept.")
    token_header: str = _setting("", "One more header that may carry the token.")
    token_cookie: str = _setting("", "A cookie that may carry the token.")
    cors_origins: List = _setting((), "Web origins that may call the proxy.")

    forward_headers: List = _setting((), "More request headers to pass on: x-locale,langsmith-*.")

    owner_key: str = _setting(keys.OWNER, "The metadata key that holds a thread's owner.")
    tenant_key: str = _setting(keys.TENANT, "The metadata key that holds its tenant.")
    title_key: str = _setting("", "A metadata key in which the app already keeps renames.")
    messages_key: str = _setting("messages", "The state key that holds the conversation.")
    list_values: List = _setting((), "More state keys to show in `/threads/search`.")
    stand_in_message: bool = _setting(
        True, "In a search with no `select`, show the title as the row's one message."
    )
    store_namespace: str = _setting("", "Opens the store under a template: memories/{user}.")
    webhook_urls: List = _setting((), "URL prefixes that a run's `webhook` may name.")
    custom_routes: List = _setting((), "The app's own routes to open: GET /files/*,POST /feedback.")

    notify_url: str = _setting("", "Gets a POST when a run ends that no one followed.", repr=False)
    notify_secret: str = _setting(
        "", "Signs those: whsec_ and 24 to 64 bytes in base64.", repr=False
    )
    search_messages: bool = _setting(
        False, "Keep questions and answers in the index, to search them."
    )

    title_max_length: int = _setting(
        DEFAULT_MAX_LENGTH, "Visible characters in a title.", ge=2, le=MAX_TITLE_LENGTH
    )
    title_jobs: int = _setting(2, "Model titles made at one time, over all replicas.", ge=1)
    title_timeout_seconds: float = _setting(30, "How long the title model may take.", gt=0)
    title_attempts: int = _setting(5, "Tries at one model title.", ge=1, le=20)
    title_retry_seconds: float = _setting(
        5, "Wait before the second try; it grows fourfold with each further one.", gt=0
    )

    sync_seconds: float = _setting(2, "How often to ask the Runtime what changed.", gt=0)
    sweep_seconds: float = _setting(3600, "How often to compare every thread with the index.", gt=0)
    runtime_share_percent: float = _setting(
        2, "Of the Runtime's time, for all background queries.", gt=0, le=100
    )
    idle_seconds: float = _setting(
        600, "With no users or work for this long, nothing is asked.", gt=0
    )
    stall_seconds: float = _setting(
        5, "How long the Runtime may answer nothing at all before it counts as down.", gt=0
    )
    cache_megabytes: int = _setting(64, "Memory for encoded pages.", ge=1)
    messages_megabytes: int = _setting(256, "Memory for the messages of open threads.", ge=1)
    compression_megabytes: int = _setting(256, "Memory for compressors.", ge=0)
    drain_seconds: float = _setting(25, "How long open streams may go on after SIGTERM.", ge=0)

    max_body_bytes: int = _setting(100 * MEGABYTE, "Size of a request body, inflated.", ge=1)
    max_metadata_bytes: int = _setting(64 * 1024, "Size of a thread's or run's metadata.", ge=1)
    max_open_streams: int = _setting(256, "A user's open streams and requests, per replica.", ge=1)
    requests_per_minute: int = _setting(6000, "A user's requests, per replica.", ge=1)
    regenerates_per_minute: int = _setting(10, "A user's title regenerations, per replica.", ge=1)

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str) or not info.field_name:
            return value
        text, field = value.strip(), cls.model_fields[info.field_name]
        if field.annotation == List:
            has_spaces = info.field_name in ("custom_routes", "jwt_issuer")
            return setting_text.split(text, items_have_spaces=has_spaces)
        if field.annotation is not str:
            setting_text.check_number(text)
        if field.repr:
            setting_text.check_plain(text)
        else:
            setting_text.check_secret(text)
        return text

    @field_validator("runtime_url", "jwks_url", "userinfo_url", "notify_url")
    @classmethod
    def _check_url(cls, text: str) -> str:
        if text:
            _web_url(text)
        return text

    @field_validator("cors_origins")
    @classmethod
    def _origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        # Any scheme will do: apps in a web view have origins such as capacitor://localhost.
        if not all(re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+/?", o, re.I) for o in origins):
            raise ValueError("must list whole origins, such as https://app.example.com")
        return tuple(origin.rstrip("/").lower() for origin in origins)

    @field_validator("webhook_urls")
    @classmethod
    def _webhooks(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(_web_url(url)) for url in urls)

    @field_validator("jwt_secret", "service_keys")
    @classmethod
    def _check_secrets(cls, given: str | List) -> str | List:
        for secret in filter(None, [given] if isinstance(given, str) else given):
            if len(secret.encode()) < MIN_SECRET_BYTES or len(set(secret)) < MIN_SECRET_VARIETY:
                advice = f"use {MIN_SECRET_BYTES} random bytes or more (openssl rand -hex 32)"
                raise ValueError(f"is too weak: {advice}")
        if not isinstance(given, str) and not all(re.fullmatch("[!-~]+", key) for key in given):
            raise ValueError("must be ASCII with no spaces, to fit in a header")
        return given

    @field_validator("notify_secret")
    @classmethod
    def _check_notify_secret(cls, secret: str) -> str:
        with suppress(ValueError):
            key = signing_key(secret)
            if not secret or (24 <= len(key) <= 64 and len(set(key)) >= MIN_SECRET_VARIETY):
                return secret
        raise ValueError(
            "must be 24 to 64 random bytes in base64: whsec_$(openssl rand -base64 32)"
        )

    @field_validator("jwt_user_claim", "jwt_tenant_claim", "pass_claims")
    @classmethod
    def _check_claims(cls, given: str | List) -> str | List:
        paths = filter(None, [given]) if isinstance(given, str) else given
        if not all(all(path.split(".")) for path in paths):
            raise ValueError("must name claims, or dotted paths such as o.id")
        return given

    @field_validator("forward_headers")
    @classmethod
    def _check_headers(cls, patterns: List) -> List:
        for pattern in patterns:
            if not re.fullmatch(r"[\w.*-]+", pattern, re.ASCII):
                raise ValueError("must list header names, which may hold a *")
            if forwarding.matcher(forwarding.NEVER).match(pattern):
                raise ValueError(
                    f"cannot name {pattern}: it says who is calling, or is the proxy's"
                )
        return patterns

    @field_validator("jwt_algorithms")
    @classmethod
    def _check_algorithms(cls, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        if not algorithms or not set(algorithms) <= {*SECRET_ALGORITHMS, *KEY_ALGORITHMS}:
            raise ValueError(f"must be among {', '.join(SECRET_ALGORITHMS + KEY_ALGORITHMS)}")
        return algorithms

    @field_validator("owner_key", "tenant_key", "title_key")
    @classmethod
    def _check_metadata_key(cls, key: str, info: ValidationInfo) -> str:
        is_default = key == cls.model_fields[info.field_name or ""].default
        # `thread_name` is only Aegra's, and some apps keep their renames there.
        is_taken = key in RUNTIME_KEYS and (info.field_name, key) != ("title_key", "thread_name")
        if not is_default and (is_taken or key.startswith(keys.PREFIX)):
            raise ValueError("names a key that the Runtime or threadgate overwrites")
        return key

    @field_validator("store_namespace")
    @classmethod
    def _check_store_namespace(cls, template: str) -> str:
        labels = template.split("/")
        others = [label for label in labels if label not in ("{user}", "{tenant}")]
        is_sound = "{user}" in labels and all(re.fullmatch(r"[\w-]+", o) for o in others)
        if template and not is_sound:
            raise ValueError(
                "must be labels joined by /, one of them {user}: memories/{tenant}/{user}"
            )
        return template

    @field_validator("custom_routes")
    @classmethod
    def _check_custom_routes(cls, routes: tuple[str, ...]) -> tuple[str, ...]:
        pattern = r"((GET|POST|PUT|PATCH|DELETE) +)?(/[\w.~-]+)+(/\*)?"
        if not all(re.fullmatch(pattern, route) for route in routes):
            raise ValueError("must list routes such as GET /files/* or POST /feedback")
        return routes

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.jwks_url and not (self.jwt_issuer and self.jwt_audience):
            raise Clash(
                f"{PREFIX}JWKS_URL needs {PREFIX}JWT_ISSUER and {PREFIX}JWT_AUDIENCE",
                "jwks_url",
                "jwt_issuer",
                "jwt_audience",
            )
        if not all(
            re.fullmatch(r'[^.\[\]"\\\x00-\x1f]+', k)
            for k in (self.messages_key, *self.list_values)
        ):
            raise Clash(
                f"{PREFIX}MESSAGES_KEY and {PREFIX}LIST_VALUES take plain state keys",
                "messages_key",
                "list_values",
            )
        if self.notify_url and not self.notify_secret:
            raise Clash(
                f"{PREFIX}NOTIFY_URL needs {PREFIX}NOTIFY_SECRET", "notify_url", "notify_secret"
            )
        if len({self.owner_key, self.tenant_key, self.title_key}) < 3:
            raise Clash(
                f"{PREFIX}OWNER_KEY, TENANT_KEY and TITLE_KEY must differ",
                "owner_key",
                "tenant_key",
                "title_key",
            )
        if self.token_header and self.token_header.lower() in map(str.lower, self.forward_headers):
            raise Clash(f"{PREFIX}FORWARD_HEADERS cannot name the TOKEN_HEADER", "forward_headers")
        if {self.jwt_secret, self.runtime_api_key} & set(self.service_keys):
            raise Clash(
                f"{PREFIX}SERVICE_KEYS must not hold another setting's secret", "service_keys"
            )
        if self.messages_key in self.list_values:
            raise Clash(f"{PREFIX}LIST_VALUES cannot hold the conversation itself", "list_values")
        return self

    @property
    def ownership(self) -> Ownership:
        return Ownership(self.owner_key, self.tenant_key)

    @property
    def has_tenants(self) -> bool:
        return bool(self.jwt_tenant_claim or self.service_keys)

    @property
    def claim_names(self) -> ClaimNames:
        return ClaimNames(self.jwt_user_claim, self.jwt_tenant_claim, self.pass_claims)

    @property
    def token_rules(self) -> TokenRules:
        return TokenRules(
            **{name: getattr(self, f"jwt_{name}") for name in TokenRules.__annotations__}
        )

    @property
    def index_shape(self) -> dict[str, Any]:
        names = ("owner_key", "messages_key", "list_values", "title_max_length")
        shape = {name: getattr(self, name) for name in (*names, "tenant_key", "title_key")}
        # Left at their defaults, settings that came later do not make an index another's.
        return {
            n: v for n, v in shape.items() if n in names or v != Settings.model_fields[n].default
        }

    def require_runtime(self) -> None:
        if not self.runtime_url:
            raise SetupError(f"Set {PREFIX}RUNTIME_URL (or --runtime-url) to the Runtime's URL.")

    def require_identity(self) -> None:
        if not (self.jwt_secret or self.jwks_url or self.userinfo_url or self.service_keys):
            raise SetupError(
                f"There is no way to verify tokens: set {PREFIX}JWT_SECRET, {PREFIX}JWKS_URL, "
                f"{PREFIX}USERINFO_URL or {PREFIX}SERVICE_KEYS."
            )
