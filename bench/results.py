"""What a benchmark yields, and its row in a table."""

from typing import NamedTuple

CHARTED = "<!-- chart -->"


class Result(NamedTuple):
    work: str
    measured: str
    target: str = ""
    is_met: bool | None = None


def at_least(work, ratio, target, detail, *, chart=False):
    """With no target, it is only reported."""
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    measured = f"**{shown}×** ({detail}){CHARTED if chart else ''}"
    if target is None:
        return Result(work, measured)
    return Result(work, measured, f"{target}× or more", ratio >= target)


def at_most(work, count, target, detail=""):
    measured = f"**{count:,}**" + (f" ({detail})" if detail else "")
    return Result(work, measured, f"{target} or fewer" if target else "none", count <= target)


def under(work, value, target, unit, detail=""):
    shown = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    measured = f"**{shown}{unit}**" + (f" ({detail})" if detail else "")
    return Result(work, measured, f"under {target:,}{unit}", value < target)


def line(result):
    verdict = {True: "met", False: "**missed**", None: ""}[result.is_met]
    return f"| {result.work} | {result.measured} | {result.target} | {verdict} |"


def table(results):
    return "\n".join(["| Work | Measured | Target | |", "|---|---|---|---|", *map(line, results)])
