"""Writing results into docs/speed.md, and drawing its chart from the rows that stand there."""

import math
import os
import platform
import re
from html import escape
from importlib.metadata import version
from pathlib import Path

from bench.results import CHARTED, table
from tests.support.docs import ROOT, assert_current

PAGE = "docs/speed.md"
_CHARTED_ROW = re.compile(rf"^\| (.+?) \| \*\*([\d,.]+)×.*{CHARTED}", re.MULTILINE)


def write(part, results):
    os.environ["UPDATE_DOCS"] = "1"
    assert_current(PAGE, part, table(results))
    assert_current(PAGE, "machine", _machine())
    if bars := _CHARTED_ROW.findall((ROOT / PAGE).read_text()):
        (ROOT / "docs/images/speed.svg").write_text(_chart(bars))


def _machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores "
        f"({named[1] if named else platform.machine()}) with {gib:.0f} GiB, "
        f"Python {platform.python_version()} and Runtime {version('langgraph-api')}."
    )


def _chart(bars):
    decades = [math.log10(float(shown.replace(",", ""))) for _, shown in bars]
    parts = ['<text x="16" y="26" font-weight="bold">Times better than the dev Runtime</text>']
    for number, (work, shown) in enumerate(bars):
        top, width = 56 + number * 44, max(2, decades[number] / max(1, *decades) * 560)
        parts += [
            f'<text x="16" y="{top}">{escape(work.replace("`", ""))}</text>',
            f'<rect x="16" y="{top + 6}" width="{width:.0f}" height="16" fill="#2f6fde"/>',
            f'<text x="{width + 22:.0f}" y="{top + 19}">{shown}×</text>',
        ]
    height = 70 + len(bars) * 44
    parts.append(f'<text x="16" y="{height - 10}" fill="#555">Logarithmic scale, from 1×.</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {height}" width="660" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
