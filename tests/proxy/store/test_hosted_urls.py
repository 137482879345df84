"""PostgreSQL URLs as hosts hand them out."""

import shutil

import pytest

from tests.proxy.certificates import write_certificate
from tests.support.postgres import Postgres
from threadgate_demo.servers import HOST
from threadgate_proxy.model.errors import SetupError, Unavailable
from threadgate_proxy.store.opening import open_database

pytestmark = pytest.mark.xdist_group("hosted-postgres")


class HostedPostgres(Postgres):
    def start(self):
        data = self._folder / "data"
        self.certificate, key = write_certificate(data)
        shutil.chown(key, data.owner())
        (data / "postgresql.auto.conf").write_text("ssl = on\n")
        super().start()

    def url(self, query, host="localhost"):
        query = query.format(certificate=self.certificate)
        return f"postgres://postgres@{host}:{self.port}/postgres?{query}"


@pytest.fixture(scope="module")
def hosted():
    with HostedPostgres() as server:
        yield server


async def is_encrypted(url):
    database = await open_database(url)
    try:
        [[ssl]] = await database.fetch("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
        return ssl
    finally:
        await database.aclose()


@pytest.mark.parametrize(
    "query",
    [
        "sslmode=require&connect_timeout=10",
        "sslmode=require&channel_binding=prefer&pgbouncer=true",
        "sslmode=require&channel_binding=require&sslrootcert={certificate}",
        "sslmode=verify-full&sslrootcert={certificate}",
    ],
)
async def test_it_connects(hosted, query):
    assert await is_encrypted(hosted.url(query))


async def test_verify_full_trusts_what_the_system_trusts(hosted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.certificate))
    for query in ("sslmode=verify-full", "sslmode=verify-full&sslrootcert=system"):
        assert await is_encrypted(hosted.url(query))


@pytest.mark.parametrize(
    ("query", "host", "cause"),
    [
        ("sslmode=verify-full&connect_timeout=5", "localhost", "certificate"),
        ("sslmode=verify-full&sslrootcert={certificate}", HOST, "certificate"),
        ("sslmode=verify-full&sslrootcert=missing.crt", HOST, "sslrootcert"),
        ("sslmode=always", HOST, "sslmode"),
        ("connect_timeout=soon", HOST, "connect_timeout"),
        ("schema=public", HOST, "schema"),
        ("sslmode=require&channel_binding=require", "localhost", "channel_binding"),
    ],
)
async def test_what_does_not_work_is_named(hosted, query, host, cause):
    with pytest.raises((SetupError, Unavailable), match=cause):
        await is_encrypted(hosted.url(query, host))
