from prometheus_client.metrics import MetricWrapperBase

from tests.support.docs import ROOT, assert_current
from threadgate_proxy.app.settings import Settings
from threadgate_proxy.common import metrics

PAGE = "docs/operations.md"


def shown(default):
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    text = ",".join(default) if isinstance(default, tuple) else default
    return "" if text in ("", None) else f"`{text}`"


def test_the_settings_reference_is_current():
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        meaning = field.description.replace("*", r"\*").replace("|", r"\|")
        rows.append(f"| `THREADGATE_{name.upper()}` | {shown(field.default)} | {meaning} |")
    assert_current(PAGE, "settings", "\n".join(rows))


def test_every_metric_is_documented():
    kept = [value for value in vars(metrics).values() if isinstance(value, MetricWrapperBase)]
    names = {family.name for metric in kept for family in metric.describe()}
    page = (ROOT / PAGE).read_text()
    assert names and [name for name in names if f"`{name}" not in page] == []
