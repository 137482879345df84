"""A rename: metadata first, which works in every thread state; then state, if it is safe."""

from threadgate_contracts import keys
from threadgate_contracts.rules import clean_title
from threadgate_proxy.canonical import Json
from threadgate_proxy.errors import Invalid
from threadgate_proxy.index import jobs
from threadgate_proxy.index.row import Row
from threadgate_proxy.services import Services
from threadgate_proxy.settings import MAX_TITLE_INPUT
from threadgate_proxy.titles.record import record_of


async def rename(services: Services, row: Row, text: str) -> str:
    """Returns the title as it was saved."""
    if len(text) > MAX_TITLE_INPUT:
        raise Invalid(f"The title is over the limit of {MAX_TITLE_INPUT} characters.")
    title = clean_title(text, services.settings.title_max_length)
    if not title:
        raise Invalid("The title is empty once white space and reasoning tags are removed.")
    await services.background.to_the_end(_write(services, row, title))
    return title


async def _write(services: Services, row: Row, title: str) -> None:
    metadata: Json = {keys.MANUAL_TITLE: title}
    if (record := record_of(row)) and record.error:
        metadata[keys.GENERATION] = None
    row = await services.mirror.patch(row, metadata)
    async with services.index.editing(row.thread_id) as edit:
        await jobs.drop(edit, row.thread_id)
    if row.lifted_at:
        await services.pages.standing(row.owner)  # a run that has just ended is no obstacle
    await services.copier.copy(row.thread_id)
