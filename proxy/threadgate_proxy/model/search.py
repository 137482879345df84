"""The bodies of the Runtime's searches, which the proxy answers or filters itself."""

from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from threadgate_proxy.model import canonical
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid
from threadgate_proxy.model.limits import MAX_PAGE
from threadgate_proxy.model.matching import facets
from threadgate_proxy.model.previews import search_row
from threadgate_proxy.model.thread import Thread

DEFAULT_LIMIT = 10
MAX_FILTER_VALUES = 100
SELECTABLE = {*search_row(Thread("")), "config"}
SORTABLE = ("updated_at", "state_updated_at", "created_at", "status", "thread_id")


class Paged(Struct):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] | None = None
    offset: Annotated[int, Meta(ge=0, le=2**31)] | None = None
    select: list[str] | None = None
    metadata: Json | None = None
    sort_by: str | None = None
    sort_order: str | None = None

    @property
    def start(self) -> int:
        return self.offset or 0

    @property
    def size(self) -> int:
        return self.limit or DEFAULT_LIMIT

    def filters(self) -> Json:
        fields = structs.asdict(self).items()
        return {k: v for k, v in fields if v is not None and k not in ("limit", "offset", "select")}


class ThreadSearch(Paged):
    ids: Annotated[list[str], Meta(max_length=MAX_PAGE)] | None = None
    status: Literal["idle", "busy", "interrupted", "error"] | None = None
    values: Json | None = None
    extract: dict[str, str] | None = None

    def __post_init__(self) -> None:
        self.ids = [canonical.uuid(thread_id, "ids") for thread_id in self.ids or ()]
        self.sort_order = (self.sort_order or "desc").lower()
        if self.sort_by and self.sort_by not in SORTABLE:
            raise Invalid(f"`sort_by` must be one of {', '.join(SORTABLE)}.")
        if self.sort_order not in ("asc", "desc"):
            raise Invalid("`sort_order` must be `asc` or `desc`.")
        if not set(self.select or ()) <= SELECTABLE:
            raise Invalid(f"`select` takes only {', '.join(sorted(SELECTABLE))}.")
        if any(islice(facets(self.metadata or {}), MAX_FILTER_VALUES, None)):
            raise Invalid(f"The metadata filter is over the limit of {MAX_FILTER_VALUES} values.")

    @property
    def has_runtime_fields(self) -> bool:
        return bool(self.extract) or "config" in (self.select or ())
