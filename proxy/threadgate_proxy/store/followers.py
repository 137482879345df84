"""Clients that follow a run or all of a thread's runs, or that lately did."""

import time
from dataclasses import dataclass

from threadgate_proxy.model import canonical
from threadgate_proxy.model.owner import Owner
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.store import leases
from threadgate_proxy.store.index import Index


@dataclass
class Follower:
    follower_id: str
    # Empty for one who follows the thread.
    run_id: str
    left_at: str = ""
    saw_end: bool = False


async def add(index: Index, follower: Follower, thread_id: str, owner: Owner, replica: str) -> None:
    values = (follower.follower_id, thread_id, owner, follower.run_id, replica)
    query = "INSERT INTO followers VALUES ($1, $2, $3, $4, $5, $6, $7)"
    await index.write(query, *values, follower.left_at, int(follower.saw_end))


async def leave(index: Index, follower: Follower) -> None:
    query = "UPDATE followers SET left_at = $2, saw_end = $3 WHERE follower_id = $1"
    await index.write(query, follower.follower_id, canonical.now(), int(follower.saw_end))


async def of(index: Index, thread: Thread) -> list[Follower]:
    """Those who have lately left, and those still there on a replica that is alive."""
    query = f"""
        SELECT follower_id, run_id, left_at, saw_end FROM followers
        WHERE thread_id = $1 AND owner = $3 AND (left_at != '' OR replica IN ({leases.HELD}))
    """
    records = await index.database.fetch(query, thread.thread_id, time.time(), thread.owner)
    return [Follower(*record) for record in records]
