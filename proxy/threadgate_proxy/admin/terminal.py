"""Progress and counts for a person to read."""

import sys
from collections import Counter, defaultdict
from typing import Any

from tqdm import tqdm

EXAMPLES = 3
LOGGED_EVERY_SECONDS = 10


def progress(what: str, total: int | None) -> tqdm[Any]:
    seconds = 0.1 if sys.stderr.isatty() else LOGGED_EVERY_SECONDS
    return tqdm(desc=what, total=total, unit=" threads", mininterval=seconds, maxinterval=seconds)


def printable(text: str) -> str:
    """Others' text, with nothing left in it that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str = "thread") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Tally:
    """How many threads came to each outcome, and a few of them to look at."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def add(self, outcome: str, example: str | None = None) -> None:
        self.counts[outcome] += 1
        if example and len(self._examples[outcome]) < EXAMPLES:
            self._examples[outcome].append(printable(example))

    def report(self, first: str) -> str:
        """The outcome `first` is shown even if no thread came to it."""
        lines = []
        for outcome in (first, *sorted(self.counts.keys() - {first})):
            count, examples = self.counts[outcome], self._examples[outcome]
            lines.append(f"{outcome}: {counted(count)}")
            lines += [f"  {example}" for example in examples]
            if 0 < len(examples) < count:
                lines.append(f"  and {count - len(examples):,} more")
        return "\n".join(lines)
