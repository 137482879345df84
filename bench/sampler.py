"""Asks for lists at a fixed rate until its input closes: `sampler.py URL TOKEN`.

It is a process of its own, so that making the load cannot hold it up. Each time counts from when
the request was due, so a stall shows in every request that it delays.
"""

import asyncio
import itertools
import json
import sys
import time

import aiohttp
import uvloop

PER_SECOND = 100
GIVE_UP_SECONDS = 20


async def sample(session, number, due_at):
    """Gives the milliseconds, and whether a list came. Every other one is a cache miss."""
    if number % 2:
        asking = session.get("/previews")
    else:
        blanks = f"{number:b}".replace("0", " ").replace("1", "\t")  # never twice the same
        asking = session.post("/threads/search", data=f'{{"limit":20}}{blanks}')
    try:
        async with asking as response:
            is_listed = response.status == 200 and b"thread_id" in await response.read()
    except aiohttp.ClientError, TimeoutError:
        is_listed = False
    return (time.monotonic() - due_at) * 1e3, is_listed


async def main(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    timeout = aiohttp.ClientTimeout(GIVE_UP_SECONDS)
    async with aiohttp.ClientSession(url, headers=headers, timeout=timeout) as session:
        closed = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
        print("ready", flush=True)
        samples = []
        for number, due_at in enumerate(itertools.count(time.monotonic(), 1 / PER_SECOND)):
            await asyncio.sleep(due_at - time.monotonic())
            if closed.done():
                break
            samples.append(asyncio.create_task(sample(session, number, due_at)))
        print(json.dumps(await asyncio.gather(*samples)))


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
