"""Background work keeps to its share of the time."""

import asyncio

import pytest

from threadgate_proxy.runtime import budget
from threadgate_proxy.runtime.budget import Budget, Kind


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only in sleeps."""

    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        async def sleep(self, seconds):
            self.now += seconds

        Lock = asyncio.Lock

    monkeypatch.setattr(budget, "time", clock := Clock())
    monkeypatch.setattr(budget, "asyncio", clock)
    return clock


async def poll(share, clock, costs, kind=Kind.SCAN):
    """Returns how long each request waited."""
    waits = []
    for cost in costs:
        await clock.sleep(2)
        due_at = clock.now
        async with share.request(kind):
            waits.append(clock.now - due_at)
            await clock.sleep(cost)
    return waits


async def test_one_slow_answer_does_not_stop_a_small_runtimes_polls(clock):
    share = Budget(0.006, savings_seconds=600)
    assert max(await poll(share, clock, [0.002] * 300 + [1] + [0.002] * 10)) == 0


async def test_slow_answers_stay_within_the_share(clock):
    await poll(Budget(0.006, savings_seconds=600), clock, [0.5] * 100)
    assert 0.0059 < 50 / clock.now < 0.0061


async def test_what_one_budget_spares_shortens_anothers_wait(clock, monkeypatch):
    share, idle, sleep = Budget(0.006), Budget(0.011), clock.sleep

    async def sleep_and_give(seconds):
        await sleep(seconds)
        idle.give_spare_to(share)

    monkeypatch.setattr(clock, "sleep", sleep_and_give)
    await poll(share, clock, [0.5] * 100)
    assert 0.016 < 50 / clock.now < 0.0171


async def test_what_a_scan_found_is_read_without_a_wait_as_long_as_a_scans(clock):
    share = Budget(0.006)
    await poll(share, clock, [0.5] * 3)
    assert max(await poll(share, clock, [0.01] * 3, Kind.BY_ID)) < 1
    [wait] = await poll(share, clock, [0.5])
    assert wait > 60
