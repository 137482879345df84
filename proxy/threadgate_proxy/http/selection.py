"""`select` on a state: which of its fields, and of its values, an answer holds."""

from msgspec import Raw

from threadgate_proxy.common import large_json
from threadgate_proxy.model.canonical import Json
from threadgate_proxy.model.errors import Invalid

FIELDS = (
    *("values", "next", "tasks", "checkpoint", "metadata", "created_at", "parent_checkpoint"),
    *("interrupts", "checkpoint_id", "parent_checkpoint_id"),
)


class Selection:
    """With nothing named, everything is selected."""

    def __init__(self, given: object) -> None:
        names = given or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise Invalid("`select` must be a list of field names.")
        self._value_keys = {n.removeprefix("values.") for n in names if n.startswith("values.")}
        self.fields = {"values" if name.startswith("values.") else name for name in names}
        if "values" in names:
            self._value_keys.clear()
        if unknown := self.fields.difference(FIELDS):
            raise Invalid(
                f"`select` takes {', '.join(FIELDS)} and values.KEY, not `{min(unknown)[:100]}`."
            )

    async def of(self, state: dict[str, Raw], title: Json | None = None) -> Json:
        """`title` is put into its values first."""
        shown: Json = {name: raw for name, raw in state.items() if name in (self.fields or state)}
        if "values" in shown and (self._value_keys or title):
            values = await large_json.members(state["values"]) | (title or {})
            wanted = self._value_keys or values
            shown["values"] = {key: _unopened(v) for key, v in values.items() if key in wanted}
        return {name: _unopened(value) for name, value in shown.items()}


def _unopened(value: object) -> object:
    return large_json.Unopened(value) if isinstance(value, Raw) else value
