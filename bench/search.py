"""Search inside messages, for one owner among a million messages."""

import asyncio
import statistics
from collections import Counter
from itertools import cycle

from bench import corpus, data, texts
from bench.corpus import CHINESE, ENGLISH, chance
from bench.load import listing, milliseconds, others_lists, p95
from bench.results import at_least, under
from bench.texts import HEAVY, OWN, PER_THREAD
from tests.support.postgres import Postgres
from threadgate_proxy.model import words

OTHER = "other"
PAGE = 20
QUERIES = 60
SCANS = 7
RARE = "a rare word"
TARGETS_MS = {"SQLite": 20, "PostgreSQL": 50}


def own_messages():
    """Every tenth thread is in Chinese."""
    languages = [ENGLISH] * 9 + [CHINESE]
    return [corpus.message(languages[n // PER_THREAD % 10], n) for n in range(OWN)]


def queries_in(messages):
    """By their kind. Each has a match, and none comes twice in its kind."""
    english = [set(words.words_in(text)) for text in messages if text.isascii()]
    chinese = [text for text in messages if not text.isascii()]
    counts = Counter(word for message in english for word in message)

    def words_in_so_many(least, most):
        return (w for w, count in counts.items() if least <= count <= most and len(w) > 3)

    def pair_of(text):
        return text[(at := chance.randrange(len(text) - 1)) : at + 2]

    long = [sorted(message) for message in chance.sample(english, 1000) if len(message) > 10]
    pairs = (pair_of(text) for text in chance.sample(chinese, 1000) if len(text) > 1)
    kinds = {
        RARE: words_in_so_many(1, 10),
        "a word in 100 to 2,000 messages": words_in_so_many(100, 2000),
        "a common word": (word for word, _ in counts.most_common(QUERIES)),
        "a word's first two to four letters": (
            chance.choice(message)[: chance.randint(2, 4)] for message in long
        ),
        "two words": (" ".join(chance.sample(message, 2)) for message in long),
        "two Chinese characters": filter(str.isalpha, pairs),
    }
    return {kind: chance.sample(sorted(set(found)), QUERIES) for kind, found in kinds.items()}


async def search(stage):
    messages, upstream = own_messages(), stage.stand_in("upstream")
    urls = [stage.sqlite(), stage.enter_context(Postgres()).new_database()]
    queries = queries_in(messages)
    for name, url in zip(TARGETS_MS, urls, strict=True):
        # Only now, or the machine may have dropped the idle files from its cache.
        await texts.fill(url, messages, {OTHER: 20})
        proxy = stage.proxy(upstream, url, search_messages=True, requests_per_minute=10**6)
        async for result in searches(stage, proxy, name, url, queries):
            yield result
        proxy.stop()


async def searches(stage, proxy, name, database_url, queries):
    user, medians = stage.user(proxy, HEAVY), {}

    async def find(query):
        found = await user.get("/messages/search", q=query, limit=PAGE)
        assert found["matches"] and not found["partial"], query

    async def keep_finding():
        for query in cycle(sum(zip(*queries.values(), strict=True), ())):
            await find(query)

    await user.get("/previews")
    for kind, asked in queries.items():
        times = [await milliseconds(find(query)) for query in asked]
        medians[kind] = statistics.median(times)
        work, detail = f"Search on {name}, p95: {kind}", f"median {medians[kind]:.1f} ms"
        yield under(work, p95(times), TARGETS_MS[name], " ms", detail)

    ours, like = medians[RARE], await _like_ms(database_url, queries[RARE][:SCANS])
    work = f"A rare word on {name}, against a `LIKE` scan"
    yield at_least(work, like / ours, 10, f"{ours:.1f} against {like:.0f} ms")

    async with listing(proxy, OTHER) as samples:
        finding = asyncio.create_task(keep_finding())
        await asyncio.sleep(5)
        assert finding.cancel(), finding.exception()
    yield others_lists(f"those searches on {name}", samples)


async def _like_ms(database_url, rare_words):
    query = f"SELECT text FROM plain WHERE text LIKE $1 ORDER BY said_at DESC LIMIT {PAGE}"
    async with data.index_at(database_url) as index:
        scans = (index.database.fetch(query, f"%{word}%") for word in rare_words)
        return statistics.median([await milliseconds(scan) for scan in scans])
