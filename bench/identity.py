"""What the settings for tenants, backends, headers and an app's own titles cost a list."""

import secrets

from bench import data
from bench.lists import OWNERS, new_page
from bench.load import request, side_by_side
from bench.results import at_least
from tests.support.runtime import seed
from tests.support.users import eventually, token_for

TENANT = "acme"
CLAIMS = {"org": TENANT, "plan": "team"}
HEADERS = {"X-Locale": "en"}
ALL_ON = {
    "jwt_tenant_claim": "org",
    "pass_claims": "plan",
    "service_keys": secrets.token_urlsafe(32),
    "forward_headers": "x-locale,x-app-*",
    "title_key": "name",
}


async def identity(stage):
    """Both get the same requests, and list as many threads."""
    contenders = {}
    for name, settings in {"off": {}, "on": ALL_ON}.items():
        runtime, database_url = stage.runtime(), stage.sqlite()
        direct, metadata = stage.direct(runtime), {"threadgate_tenant": TENANT} if settings else {}
        for owner in OWNERS * 20:
            await seed(direct, owner, data.words(4), metadata=metadata)
        proxy = stage.proxy(runtime, database_url, requests_per_minute=10**6, **settings)
        await eventually(lambda url=database_url: data.is_imported(url), 60)
        assert len(await stage.user(proxy, OWNERS[0], **CLAIMS).previews()) == 20
        for case, path in {"cached": "/previews", "every page a cache miss": new_page()}.items():
            requests = [
                request(owner, path, headers=HEADERS, bearer=token_for(owner, **CLAIMS))
                for owner in OWNERS
            ]
            contenders[case, name] = proxy.url, requests
    loads = await side_by_side(dict(sorted(contenders.items())))
    for case in dict.fromkeys(case for case, _ in loads):
        on, off = loads[case, "on"].rate, loads[case, "off"].rate
        work = f"Lists a second with those settings on, against off: {case}"
        yield at_least(work, on / off, 0.95, f"{on:,.0f} against {off:,.0f}")
