"""Results as a table and a chart."""

import math
from html import escape
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    measured: str
    target: str = ""
    is_met: bool | None = None
    # For the chart: how many times better than the Runtime on its own.
    gain: float | None = None


def at_least(work, ratio, target, detail, *, chart=False):
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    gain = ratio if chart else None
    return Result(work, f"**{shown}×** ({detail})", f"{target}× or more", ratio >= target, gain)


def under(work, value, target, unit, detail=""):
    shown = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    measured = f"**{shown}{unit}**" + (f" ({detail})" if detail else "")
    return Result(work, measured, f"under {target:,}{unit}", value < target)


def line(result):
    verdict = {True: "met", False: "**missed**", None: ""}[result.is_met]
    return f"| {result.work} | {result.measured} | {result.target} | {verdict} |"


def table(results):
    return "\n".join(["| Work | Measured | Target | |", "|---|---|---|---|", *map(line, results)])


def chart(results):
    """Bars on a logarithmic scale."""
    charted = [result for result in results if result.gain]
    scale = 560 / math.log10(max(result.gain for result in charted))
    parts = ['<text x="16" y="26" font-weight="bold">Times better than the Runtime alone</text>']
    for number, result in enumerate(charted):
        top, width = 56 + number * 44, max(2, math.log10(result.gain) * scale)
        parts += [
            f'<text x="16" y="{top}">{escape(result.work.replace("`", ""))}</text>',
            f'<rect x="16" y="{top + 6}" width="{width:.0f}" height="16" fill="#2f6fde"/>',
            f'<text x="{width + 22:.0f}" y="{top + 19}">{result.gain:.0f}×</text>',
        ]
    height = 70 + len(charted) * 44
    parts.append(f'<text x="16" y="{height - 10}" fill="#555">Logarithmic scale, from 1×.</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {height}" width="660" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
