"""Whatever is done to a conversation, its pages add up to what its user should see."""

import itertools
import random
from dataclasses import dataclass, field

import pytest

from tests.proxy.paging import (
    caught_up,
    ids,
    joined,
    message,
    page,
    pages,
    removal,
    status_of,
    summarized,
    tool_use,
    write,
)
from tests.support.fixtures import one_database

STEPS = 25


@dataclass
class Story:
    """A conversation as lists of groups: a tool call with its results, or any other message."""

    chance: random.Random
    behind_summary: list = field(default_factory=list)
    in_state: list = field(default_factory=list)
    numbers: itertools.count = field(default_factory=itertools.count)

    def add(self):
        groups = []
        for _ in range(self.chance.randint(1, 4)):
            id_, results = f"m{next(self.numbers)}", self.chance.choice([0, 0, 0, 1, 4])
            groups.append(tool_use(id_, results) if results else [message(id_)])
        self.in_state = self.in_state + groups
        return flat(groups)

    def remove(self):
        group = self.chance.choice(self.in_state)
        self.in_state = [other for other in self.in_state if other is not group]
        return [removal(id_) for id_ in ids(group)]

    def summarize(self):
        cut = self.chance.randint(1, len(self.in_state))
        self.behind_summary = self.behind_summary + self.in_state[:cut]
        self.in_state = self.in_state[cut:]
        return summarized(f"summary{next(self.numbers)}", flat(self.in_state))

    def clear(self):
        self.behind_summary, self.in_state = [], []
        return [removal("__remove_all__"), *self.add()]

    def step(self):
        steps = [self.add, self.remove, self.summarize, self.clear]
        return self.chance.choices(steps, [10, 3, 5, 1] if self.in_state else [1, 0, 0, 0])[0]()

    @property
    def shown(self):
        return ids(flat(self.behind_summary + self.in_state))


def flat(groups):
    return [each for group in groups for each in group]


def assert_well_cut(found, limit):
    for messages in filter(None, found):
        assert messages[0]["type"] != "tool"
        assert sum(each["type"] != "tool" for each in messages) <= limit
        assert len(messages) <= limit or any(each["type"] == "tool" for each in messages)


async def assert_reads_as(user, thread_id, shown, gone, chance):
    limit = chance.choice([1, 2, 3, 7, 30])
    found = await pages(user, thread_id, limit=limit)
    assert ids(joined(found)) == shown
    assert_well_cut(found, limit)
    if shown:
        at = chance.randrange(len(shown))
        newer = await caught_up(user, thread_id, shown[at], limit=limit)
        assert ids(flat(newer)) == shown[at + 1 :]
        assert_well_cut(newer[1:], limit)
        around = await page(user, thread_id, around=shown[at], limit=limit)
        start = shown.index((near := ids(around["messages"]))[0])
        assert shown[at] in near
        assert near == shown[start : start + len(near)]
        assert around["has_more"] == (near[-1] != shown[-1])
        assert_well_cut([around["messages"]], limit)
        assert await status_of(user, thread_id, f"/{shown[at]}") == 200
    if gone:
        id_ = chance.choice(sorted(gone))
        assert await status_of(user, thread_id, around=id_) == 410
        assert await status_of(user, thread_id, f"/{id_}") == 404


@one_database
@pytest.mark.parametrize("seed", range(4))
async def test_pages_add_up_through_summaries_removals_and_forks(alice, start_proxy, seed):
    chance = random.Random(seed)
    story, checkpoints, ever = Story(chance), {}, set()
    thread_id = await alice.new_thread(metadata={"graph_id": "plain"})

    for _ in range(STEPS):
        fork = {}
        if checkpoints and chance.random() < 0.15:
            fork = {"checkpoint_id": chance.choice(list(checkpoints))}
            story.behind_summary, story.in_state = checkpoints[fork["checkpoint_id"]]
        head = await write(alice, thread_id, story.step(), **fork)
        checkpoints[head] = story.behind_summary, story.in_state
        ever |= set(story.shown)
        if chance.random() < 0.4:
            await assert_reads_as(alice, thread_id, story.shown, ever - set(story.shown), chance)

    after_restart = (await start_proxy()).user(alice.name)
    await assert_reads_as(after_restart, thread_id, story.shown, ever - set(story.shown), chance)
