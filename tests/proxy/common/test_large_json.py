"""Seeded random values, with parts on both sides of every size at which the code changes course."""

import json
from random import Random

import pytest
from msgspec import Raw

from threadgate_contracts.rules import ELLIPSIS
from threadgate_proxy.common import large_json, pacing

LETTERS = 'ab ,:[]{}"\\/\n\0é旅😀'
NAMES = ("input", "title", "other", 'a"b', "旅")
LOOKED_INTO = {"input": {"title": {}, "input": {}}, "旅": {}}
SEEDS = range(60)


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(large_json, "LIGHT_BYTES", 60)
    monkeypatch.setattr(large_json, "MAX_OPENED_TEXT_BYTES", 500)
    monkeypatch.setattr(pacing, "REST_FACTOR", 0)


def any_text(random, lengths=(0, 3, 80, 700)):
    return "".join(random.choices(LETTERS, k=random.choice(lengths)))


def any_value(random, depth=4):
    kind, count = random.random(), random.randint(0, 6)
    if depth and kind < 0.5:
        names = [random.choice([*NAMES, any_text(random, [9])]) for _ in range(count)]
        return {name: any_value(random, depth - 1) for name in names}
    if depth and kind < 0.75:
        return [any_value(random, depth - 1) for _ in range(count)]
    return random.choice([any_text(random), any_text(random), None, True, 2**70, -0.1])


def spelled(value, random):
    """With or without white space and escapes."""
    indent, escapes = random.choice([None, 1]), random.random() < 0.5
    return Raw(json.dumps(value, indent=indent, ensure_ascii=escapes).encode())


def tree(depth, name_length):
    names = [str(number).ljust(name_length, "x") for number in range(10)]
    return dict.fromkeys(names, tree(depth - 1, name_length)) if depth else "leaf"


async def test_a_value_that_is_opened_and_put_together_is_the_same():
    left_unopened = 0
    for seed in SEEDS:
        random = Random(seed)
        value = any_value(random)

        opened = await large_json.opened(spelled(value, random), LOOKED_INTO, lambda size: None)
        pieces = large_json.pieces(opened)

        assert json.loads(b"".join(pieces)) == value, seed
        left_unopened += len(pieces) > 1
    assert 10 < left_unopened < len(SEEDS)


async def test_an_abridged_text_is_its_two_ends():
    for seed in SEEDS:
        random = Random(seed)
        text, budget = any_text(random, [700]), random.randint(60, 600)

        head, tail = (await large_json.abridged(spelled(text, random), budget)).split(ELLIPSIS)

        assert head and text.startswith(head), seed
        assert tail and text.endswith(tail), seed


async def test_a_value_within_its_budget_is_left_whole():
    for seed in SEEDS:
        random = Random(seed)
        raw = spelled(value := any_value(random), random)

        assert await large_json.abridged(raw, len(raw)) == value, seed


@pytest.mark.parametrize("budget", [1024, 8192])
async def test_an_abridged_value_stays_near_its_budget(budget):
    trees = [tree(4, 5), tree(3, 250), [tree(2, 100)] * 50]
    for seed, value in enumerate([any_value(Random(seed), 5) for seed in SEEDS] + trees):
        abridged = await large_json.abridged(spelled(value, Random(seed)), budget)

        assert large_json.size(abridged) <= 2 * budget, seed
