"""Finding an owner's newest texts that have some words.

Sheets are taken from the newest on. Their pages name candidates, and the text itself decides.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from threadgate_proxy.common.pacing import in_steps, paced
from threadgate_proxy.model import words
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.postings import Term, terms_for_search
from threadgate_proxy.store import texts
from threadgate_proxy.store.database import Database, Record, Values
from threadgate_proxy.store.index import Index

# Sheets looked up at once: few at first, which is enough for a common word.
FIRST_ROUND, LATER_ROUNDS = 24, 400
# Texts read at once.
GROUP = 128
# No further term is looked up to make so many slots fewer.
FEW_CANDIDATES = 8
# A search stops where it is after reading so many characters. A row counts as some more.
MAX_READ, ROW_SIZE = 4_000_000, 1000

# When a text was said, and its number. Greater places come first.
Place = tuple[int, int]


class Hit(NamedTuple):
    place: Place
    thread_id: str
    message_id: str
    folded: str
    original: bytes
    # These two are empty if the thread is no longer the owner's.
    updated_at: str = ""
    preview: bytes | None = None

    @property
    def text(self) -> str:
        return texts.unpack_original(self.original, self.folded)


async def find(
    index: Index, owner: Owner, wanted: Sequence[str], after: Place, limit: int
) -> tuple[list[Hit], Place | None]:
    """Also returns the place from which to go on, unless there can be no more."""
    database, key, read = index.database, texts.key_of(owner), 0
    hits: list[Hit] = []
    end = None
    async for newest, numbers in _candidates(database, key, terms_for_search(wanted), after):
        if len(hits) == limit and hits[-1].place[0] > newest:
            break
        if read >= MAX_READ and (newest + 1, 0) < after:
            end = (newest + 1, 0)
            hits = [hit for hit in hits if hit.place >= end]
            break
        if not numbers:
            continue
        floor = hits[-1].place if len(hits) == limit else (-(2**62), 0)
        rows = await _rows(database, key, numbers, floor, after)
        hits = sorted(hits + await _matching(rows, wanted, limit), reverse=True)[:limit]
        read += ROW_SIZE * len(numbers) + sum(row[-1] for row in rows)
    return await _with_threads(database, owner, hits), hits[-1].place if len(hits) == limit else end


async def _candidates(
    database: Database, key: int, terms: Sequence[Term], after: Place
) -> AsyncIterator[tuple[int, list[int]]]:
    """Some numbers at a time, with a time that neither they nor any still to come are after."""
    query = """
        SELECT newest, sheet, used, covered FROM text_sheets
        WHERE owner_key = $1 AND oldest <= $2 ORDER BY newest DESC, sheet DESC
    """
    sheets, size = await database.scan(query, key, after[0]), FIRST_ROUND
    per_slot = texts.layout_of(database).texts_per_slot
    while sheets:
        some, sheets, size = sheets[:size], sheets[size:], LATER_ROUNDS
        slots = await _look_up(database, key, [row[1] for row in some if row[-1]], terms)
        found = (
            (newest, sheet * texts.SHEET + place)
            for newest, sheet, used, covered in some
            if sheet in slots or covered < used
            for place in _places(slots.get(sheet, ()), per_slot, covered, used)
        )
        while group := list(islice(found, GROUP)):
            yield group[0][0], [number for _, number in group]
        if sheets:  # a chance to stop before the next round
            yield sheets[0][0], []


def _places(slots: Iterable[int], per_slot: int, covered: int, used: int) -> list[int]:
    named = {slot * per_slot + at for slot in slots for at in range(per_slot)}
    return sorted({*named, *range(covered, used)}, reverse=True)


async def _look_up(
    database: Database, key: int, sheets: Collection[int], terms: Sequence[Term]
) -> dict[int, set[int]]:
    """The slots in each sheet that may have all the terms."""
    found: dict[int, set[int]] = {}
    for term in terms:
        if not sheets:
            break
        values = Values()
        query = f"""
            SELECT sheet, entries FROM text_pages
            WHERE owner_key = {values(key)} AND page = {values(term.page)}
                AND sheet {_among(database, values, sheets)}
                AND {_place_in_entries(database, values(term.head))} > 0
        """
        before, found = found, {}
        async for sheet, entries in in_steps(await database.scan(query, *values)):
            slots = term.slots_in(entries)
            if left := before[sheet].intersection(slots) if before else set(slots):
                found[sheet] = left
        sheets = found.keys() if sum(map(len, found.values())) > FEW_CANDIDATES else ()
    return found


async def _rows(
    database: Database, key: int, numbers: Sequence[int], floor: Place, after: Place
) -> Sequence[Record]:
    values = Values()
    query = f"""
        SELECT said_at, number, thread_id, message_id, folded, original, size FROM texts
        WHERE owner_key = {values(key)} AND number {_among(database, values, numbers)}
            AND (said_at, number) > ({values(*floor)}) AND (said_at, number) < ({values(*after)})
    """
    return sorted(map(tuple, await database.scan(query, *values)), reverse=True)


async def _matching(rows: Sequence[Record], wanted: Sequence[str], limit: int) -> list[Hit]:
    hits: list[Hit] = []
    async for said_at, number, thread_id, message_id, packed, original, size in in_steps(rows):
        folded = texts.unpack_folded(packed)
        if await paced(size, words.has_all, folded, wanted):
            hits.append(Hit((said_at, number), thread_id, message_id, folded, original))
            if len(hits) == limit:
                break
    return hits


async def _with_threads(database: Database, owner: Owner, hits: Sequence[Hit]) -> list[Hit]:
    if not hits:
        return []
    values = Values()
    query = f"""
        SELECT thread_id, owner, updated_at, preview FROM threads
        WHERE thread_id IN ({values(*{hit.thread_id for hit in hits})})
    """
    own = {
        thread_id: {"updated_at": updated_at, "preview": preview}
        for thread_id, its_owner, updated_at, preview in await database.fetch(query, *values)
        if its_owner == owner
    }
    return [hit._replace(**own.get(hit.thread_id, {})) for hit in hits]


def _among(database: Database, values: Values, numbers: Collection[int]) -> str:
    """The statement is the same for any count of numbers, so that it stays prepared."""
    if max(numbers) - min(numbers) < len(numbers):
        return f"BETWEEN {values(min(numbers))} AND {values(max(numbers))}"
    if database.is_postgres:
        return f"= ANY({values(list(numbers))})"
    return f"IN (SELECT value FROM json_each({values(str(list(numbers)))}))"


def _place_in_entries(database: Database, part: str) -> str:
    return f"position({part} IN entries)" if database.is_postgres else f"instr(entries, {part})"
