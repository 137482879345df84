"""A bad value of an identity setting stops the start, with the cause."""

import pytest

from tests.proxy.callers import SERVICE_KEY
from tests.support.users import SECRET
from threadgate_proxy.app.loading import load_settings
from threadgate_proxy.model.errors import SetupError

UNFORWARDABLE = (
    *("Authorization", "cookie", "x-api-key", "X-Auth-Scheme", "x-user-id"),
    *("X-Threadgate-User", "x-threadgate-tenant", "Host", "Content-Length", "Transfer-Encoding"),
)


@pytest.mark.parametrize(
    "given",
    [
        {"service_keys": "short-and-guessable"},
        {"service_keys": f"{SERVICE_KEY},{'ab' * 32}"},
        {"service_keys": SECRET},
        {"service_keys": SERVICE_KEY, "runtime_api_key": SERVICE_KEY},
        {"userinfo_url": "id.example.com/me"},
        {"jwt_tenant_claim": "o..id"},
        {"tenant_key": "graph_id"},
        {"tenant_key": "threadgate_owner"},
        {"tenant_key": "user_id", "owner_key": "user_id"},
        {"title_key": "graph_id"},
        {"title_key": "threadgate_model_title"},
        {"title_key": "user_id", "owner_key": "user_id"},
        {"title_key": "org", "tenant_key": "org"},
        {"store_namespace": "memories/{tenant}"},
        {"forward_headers": "x-locale: pl"},
        {"forward_headers": "X-App-Token", "token_header": "x-app-token"},
        *({"forward_headers": f"x-locale,{name}"} for name in UNFORWARDABLE),
    ],
    ids=lambda given: "-".join(given),
)
def test_the_setting_is_named_and_no_secret_is(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=next(iter(given)).upper()) as error:
        load_settings(jwt_secret=SECRET, **given)
    assert not [text for text in ("guessable", SERVICE_KEY, SECRET) if text in str(error.value)]
