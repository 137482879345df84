"""Reading every thread again, so that lists are whole at every moment."""

from threadgate_proxy.admin.terminal import progress
from threadgate_proxy.admin.walking import Walk
from threadgate_proxy.service.poll import Poller
from threadgate_proxy.service.sweep import Sweeper
from threadgate_proxy.store import text_queue, upkeep
from threadgate_proxy.store.index import Index


async def rebuild(index: Index, walk: Walk, poller: Poller, sweeper: Sweeper) -> int:
    with progress("Reading", await walk.count()) as bar:
        await poller.find_start()
        await sweeper.sweep(force=True, advance=bar.update)
    await upkeep.start_new_epochs(index)
    await text_queue.read_all_again(index.database)
    return await index.count()
