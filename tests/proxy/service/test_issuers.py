"""A provider that signs under more than one name."""

from tests.proxy.callers import status
from tests.support.fixtures import one_database


@one_database
async def test_several_issuers(start_proxy):
    proxy = await start_proxy(jwt_issuer="https://accounts.google.com,accounts.google.com")
    issuers = ["https://accounts.google.com", "accounts.google.com", "google.com"]
    assert [await status(proxy.user(iss=issuer)) for issuer in issuers] == [200, 200, 401]
