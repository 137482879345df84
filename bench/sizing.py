"""What the index takes on disk, for each thread and for each message that can be searched."""

from uuid import uuid4

from msgspec.structs import replace

from bench import corpus, data, texts
from bench.results import Result, under
from tests.support.postgres import Postgres
from tests.support.runtime import TITLER
from tests.support.users import eventually
from threadgate_contracts import keys
from threadgate_proxy.model import canonical
from threadgate_proxy.store.texts import BATCH

USERS = 100
THREADS_EACH = 50
MESSAGES = 10_000
QUESTION = "How long should a sourdough loaf proof in a cold kitchen overnight?"
TITLE = "Overnight-sourdough-proofing-times"
# How each is tidied, and asked for its size. VACUUM does what autovacuum would have had time for.
DATABASES = {
    "SQLite": (
        "PRAGMA wal_checkpoint",
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    ),
    "PostgreSQL": ("VACUUM", "SELECT pg_database_size(current_database())"),
}


async def disk(stage):
    pattern, postgres = await _real_row(stage), stage.enter_context(Postgres())
    for name, new in zip(DATABASES, (stage.sqlite, postgres.new_database), strict=True):
        each = await _growth(name, new(), _threads, pattern) / (USERS * THREADS_EACH)
        yield Result(f"A thread on {name}", f"{each:,.0f} bytes")
        for language in (corpus.ENGLISH, corpus.CHINESE):
            messages = [corpus.message(language, number) for number in range(MESSAGES)]
            await texts.switch_on(url := new())
            each = await _growth(name, url, _texts, messages) / MESSAGES
            text = len("".join(messages).encode()) / MESSAGES
            detail = f"{each:,.0f} bytes for a message of {text:,.0f}"
            yield under(
                f"Search on {name}, against the text: {language}", each / text, 2, "×", detail
            )


async def _growth(name, url, fill, content):
    tidy, size = DATABASES[name]
    async with data.index_at(url) as index:
        [(empty,)] = await index.database.fetch(size)
        async for _ in fill(index, content):
            await index.database.fetch(tidy)
        [(full,)] = await index.database.fetch(size)
    return full - empty


async def _real_row(stage):
    """Of a thread that was chatted in, and titled by the model."""
    runtime = stage.runtime(TITLER)
    proxy = stage.proxy(runtime, url := stage.sqlite())
    thread_id = await stage.user(proxy).chat(f"{QUESTION} titler-says:{TITLE}")
    async with data.index_at(url) as index:

        async def finished():
            row = await index.thread(thread_id)
            return row if row.metadata.get(keys.TITLE_CHECKPOINTS) else None

        row = await eventually(finished)
    proxy.stop()
    runtime.stop()
    return row


async def _threads(index, pattern):
    """Users take turns, and each row is written twice, as it is when its model title comes."""
    owners = [str(uuid4()) for _ in range(USERS)]
    for _ in range(THREADS_EACH):
        now = canonical.now()
        dated = replace(pattern, created_at=now, finished_turn_at=now)
        rows = [replace(dated, thread_id=str(uuid4()), owner=owner) for owner in owners]
        for is_titled in (False, True):
            async with index.editing(*(row.thread_id for row in rows)) as edit:
                for row in rows:
                    metadata = {**row.metadata, keys.OWNER: row.owner}
                    edit.put(replace(row, metadata=metadata if is_titled else {}))
        yield


async def _texts(index, messages):
    """One owner's, in the batches in which the proxy writes them, and tidied at the end."""
    for start in range(0, len(messages), BATCH):
        await texts.write(
            index, str(uuid4()), messages[start : start + BATCH], texts.SAID_AT + start
        )
    yield
