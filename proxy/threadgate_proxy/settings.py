"""Every setting: a flag, a `THREADGATE_*` variable, or a line of `.env`."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from yarl import URL

from threadgate_contracts import keys
from threadgate_contracts.rules import DEFAULT_MAX_LENGTH
from threadgate_proxy.errors import SetupError

PREFIX = "THREADGATE_"
MIN_SECRET_BYTES = 32
MIN_SECRET_VARIETY = 6
SECRET_ALGORITHMS = ("HS256", "HS384", "HS512")
KEY_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA")
# The Runtime writes these metadata keys itself.
RUNTIME_KEYS = ("graph_id", "assistant_id", "thread_name", "run_id", "thread_id", "created_by")
MEGABYTE = 1024 * 1024
MAX_TITLE_LENGTH = 500
# Characters that a title may have before it is cleaned and cut.
MAX_TITLE_INPUT = 200_000


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


List = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def _web_url(text: str) -> URL:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must be a URL that starts with http:// or https://")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        str_strip_whitespace=True,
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
        "", "Shared secret of 32 random bytes or more. This or JWKS_URL is required.", repr=False
    )
    jwks_url: str = _setting("", "Where the identity provider publishes its keys.")
    jwt_issuer: str = _setting("", "The `iss` that tokens must have. Required with JWKS_URL.")
    jwt_audience: List = _setting((), "Audiences to accept. Required with JWKS_URL.")
    jwt_audience_claim: str = _setting("aud", "The claim that holds the audience.")
    jwt_user_claim: str = _setting("sub", "The claim that names the user.")
    jwt_algorithms: List = _setting(("HS256", "RS256", "ES256"), "Signing algorithms to accept.")
    token_header: str = _setting("", "One more header that may carry the token.")
    token_cookie: str = _setting("", "A cookie that may carry the token.")
    cors_origins: List = _setting((), "Web origins that may call the proxy.")

    owner_key: str = _setting(keys.OWNER, "The metadata key that holds a thread's owner.")
    messages_key: str = _setting("messages", "The state key that holds the conversation.")
    list_values: List = _setting((), "More state keys to show in `/threads/search`.")
    stand_in_message: bool = _setting(
        True, "In a search with no `select`, show the title as the row's one message."
    )
    store_namespace: str = _setting("", "Opens the store under a template: memories/{user}.")
    webhook_urls: List = _setting((), "URL prefixes that a run's `webhook` may name.")
    custom_routes: List = _setting((), "The app's own routes to open: GET /files/*,POST /feedback.")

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
    sweep_seconds: float = _setting(3600, "How often to compare every thread's stamp.", gt=0)
    stall_seconds: float = _setting(
        5, "How long the Runtime may answer nothing at all before it counts as down.", gt=0
    )
    cache_megabytes: int = _setting(64, "Memory for encoded pages.", ge=1)
    drain_seconds: float = _setting(25, "How long open streams may go on after SIGTERM.", ge=0)

    max_body_bytes: int = _setting(100 * MEGABYTE, "Size of a request body, inflated.", ge=1)
    max_metadata_bytes: int = _setting(64 * 1024, "Size of a thread's or run's metadata.", ge=1)
    max_open_streams: int = _setting(256, "A user's open streams and requests, per replica.", ge=1)
    requests_per_minute: int = _setting(6000, "A user's requests, per replica.", ge=1)
    regenerates_per_minute: int = _setting(10, "A user's title regenerations, per replica.", ge=1)

    @field_validator("runtime_url", "jwks_url")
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

    @field_validator("jwt_secret")
    @classmethod
    def _check_secret(cls, secret: str) -> str:
        is_weak = len(secret.encode()) < MIN_SECRET_BYTES or len(set(secret)) < MIN_SECRET_VARIETY
        if secret and is_weak:
            raise ValueError(
                f"is too weak: use {MIN_SECRET_BYTES} random bytes or more (openssl rand -hex 32)"
            )
        return secret

    @field_validator("jwt_algorithms")
    @classmethod
    def _check_algorithms(cls, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        if not algorithms or not set(algorithms) <= {*SECRET_ALGORITHMS, *KEY_ALGORITHMS}:
            raise ValueError(f"must be among {', '.join(SECRET_ALGORITHMS + KEY_ALGORITHMS)}")
        return algorithms

    @field_validator("owner_key")
    @classmethod
    def _check_owner_key(cls, key: str) -> str:
        if key in RUNTIME_KEYS or (key.startswith(keys.PREFIX) and key != keys.OWNER):
            raise ValueError("names a key that the Runtime or threadgate overwrites")
        return key

    @field_validator("store_namespace")
    @classmethod
    def _check_store_namespace(cls, template: str) -> str:
        labels = template.split("/")
        others = [label for label in labels if label != "{user}"]
        is_sound = len(others) < len(labels) and all(re.fullmatch(r"[\w-]+", o) for o in others)
        if template and not is_sound:
            raise ValueError("must be labels joined by /, one of them {user}: memories/{user}")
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
            raise ValueError(f"{PREFIX}JWKS_URL needs {PREFIX}JWT_ISSUER and {PREFIX}JWT_AUDIENCE")
        if not all(re.fullmatch(r"[^.\[\]]+", k) for k in (self.messages_key, *self.list_values)):
            raise ValueError(f"{PREFIX}MESSAGES_KEY and {PREFIX}LIST_VALUES take plain state keys")
        if self.messages_key in self.list_values:
            raise ValueError(f"{PREFIX}LIST_VALUES cannot hold the conversation itself")
        return self

    def require_runtime(self) -> None:
        if not self.runtime_url:
            raise SetupError(f"Set {PREFIX}RUNTIME_URL (or --runtime-url) to the Runtime's URL.")

    def require_identity(self) -> None:
        if not (self.jwt_secret or self.jwks_url):
            raise SetupError(
                f"There is no way to verify tokens: set {PREFIX}JWT_SECRET or {PREFIX}JWKS_URL."
            )


def load_settings(**flags: Any) -> Settings:
    """Flags win over variables, and variables over `.env`. Errors never repeat a value."""
    try:
        return Settings(**flags)
    except UnicodeDecodeError:
        raise SetupError(".env is not UTF-8 text: save it again as UTF-8.") from None
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            name = f"{PREFIX}{problem['loc'][0]}: ".upper() if problem["loc"] else ""
            lines.append(name + problem["msg"].removeprefix("Value error, "))
        raise SetupError("\n".join(lines)) from None
