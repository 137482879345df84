"""The run: in each round the users share out some operations, and one fault strikes among them.

The seed fixes the faults and each user's dice. How they interleave is up to the machine.
"""

import asyncio
import time
from random import Random

import aiohttp

from tests.faults.checks import check_all, check_lists_become_whole
from tests.faults.stack import BALANCER_FAULTS, FAULTS, LONGEST_FAULT_SECONDS, started
from tests.faults.user import Report, User


def schedule(random, count):
    """Every kind comes once before any comes again."""
    faults = []
    while len(faults) < count:
        faults += random.sample(FAULTS, len(FAULTS))
    return faults[:count]


async def run(folder, *, seed, operations, faults, users, say=print, **settings):
    """`settings` are the proxies'."""
    random, report, everyone = Random(seed), Report(say), []
    # Each request has a connection of its own, so that a broken one means a fault.
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with (
        aiohttp.ClientSession(connector=connector) as session,
        started(folder, seed, settings) as stack,
    ):
        everyone += [
            User(f"user-{n}", seed, stack, session, report, everyone) for n in range(users)
        ]
        # It hands out turns only as fast as users take them.
        turns = asyncio.Queue(1)

        async def work(user):
            while await turns.get():
                await user.act()
                turns.task_done()

        async def hand_out(count, turn=True):
            for _ in range(count):
                await turns.put(turn)

        async def outlast(striking):
            """The balancer harms only what passes it, so users go on for as long as it errs."""
            while not striking.done():
                await hand_out(1)
            ended_at = time.monotonic()
            await turns.join()
            await stack.clear_empty_runtime()
            await check_lists_become_whole(stack, everyone, report, ended_at)
            stack.misled_until = time.monotonic()

        async with asyncio.TaskGroup() as tasks:
            for user in everyone:
                tasks.create_task(work(user))
            share = operations // (faults + 1)
            for number, fault in enumerate(schedule(random, faults), 1):
                before = random.randint(share // 2, share * 9 // 10)
                seconds = random.uniform(0, LONGEST_FAULT_SECONDS)
                await hand_out(before)
                say(f"{number}/{faults} {fault.__name__}")
                striking = tasks.create_task(fault(stack, random, seconds))
                if fault in BALANCER_FAULTS:
                    await outlast(striking)
                await hand_out(share - before)
                await striking
                report.counts[fault.__name__] += 1
            await hand_out(operations - share * faults)
            await hand_out(users, turn=False)
        report.counts["stray answers"] = stack.balancer.stray_answers
        await check_all(stack, session, everyone, report)
    return report
