"""Seeded messages to search in. Words follow Zipf's law, and rarer ones are longer."""

import math
import random
from functools import cache
from itertools import accumulate

ENGLISH, CHINESE = "English", "Chinese"
# Medians, in words. Lengths are log-normal, so a few messages are very long.
QUESTION_WORDS, ANSWER_WORDS = 14, 110
# A message keeps to its topic: this share of its words repeat others of its own.
REPEATED = 0.25
chance = random.Random(17)


def _zipf(count):
    return list(accumulate(1 / (rank + 1) for rank in range(count)))


def _english(rank):
    length = round(chance.gauss(min(1.5 + 0.45 * math.log2(rank + 1), 8.5), 1.2))
    letters = ["tnsrhldcmfpgwbvk", "eaoiuy"]
    start = chance.random() < 0.25
    return "".join(
        chance.choices(kind := letters[(place + start) % 2], range(len(kind) + 2, 2, -1))[0]
        for place in range(max(2, length))
    )


_HAN, _HAN_WEIGHTS = [chr(0x4E00 + n) for n in chance.sample(range(20_000), 4000)], _zipf(4000)


def _chinese(rank):
    length = 1 if rank < 30 else chance.choices([1, 2, 3, 4], [10, 70, 12, 8])[0]
    return "".join(chance.choices(_HAN, cum_weights=_HAN_WEIGHTS, k=length))


@cache
def vocabulary(language):
    """The commonest first."""
    make, size = (_english, 200_000) if language == ENGLISH else (_chinese, 50_000)
    return list(dict.fromkeys(map(make, range(size))))


@cache
def _weights(language):
    return _zipf(len(vocabulary(language)))


def message(language, number):
    """Questions and answers take turns."""
    median = ANSWER_WORDS if number % 2 else QUESTION_WORDS
    count = math.ceil(chance.lognormvariate(math.log(median), 0.8))
    words = chance.choices(vocabulary(language), cum_weights=_weights(language), k=count)
    for place in chance.sample(range(count), int(count * REPEATED)):
        words[place] = chance.choice(words)
    space, stop, length = (" ", ". ", 14) if language == ENGLISH else ("", "。", 7)
    sentences = (space.join(words[at : at + length]) for at in range(0, count, length))
    return stop.join(map(str.capitalize, sentences))
