"""Checks the tables of docs/compatibility.md against the suite's JUnit reports.

python -m contracts.runtimes.table FOLDER    # with UPDATE_DOCS=1, rewrites them
"""

import math
import os
import re
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from packaging.version import Version

from tests.support.docs import ROOT, assert_current

PINS = Path(__file__).parent / "pins"
PAGE = "docs/compatibility.md"
SIZE = re.compile(r"([\d.]+)(?= [kM]?B)")
KINDS = {"api": "", "aegra": "Aegra ", "js": "JavaScript "}
PROMISES = {
    "assumptions": "What the proxy assumes",
    "test_light_list": "The list is light",
    "test_ownership": "One ownership rule",
    "test_manual_title": "A manual title wins",
    "test_undisturbed": "Titles never disturb the conversation",
    "test_history": "Titles take no room in a history",
    "test_openings": "Titles come from the first topic",
    "test_index_is_a_copy": "The index is a copy",
    "test_existing_clients": "Clients change only URL and token",
    "test_messages": "Messages are paged, also past summaries",
    "test_inbox": "Unread marks, folders and message search",
    "test_waiting_status": "A stopped run leaves the right status",
    "test_doctor": "`doctor` passes",
    "test_delay": "Outside changes are listed within 5 s",
    "test_upgrade": "An upgrade needs no restart",
}
# The table that a module's facts go in, if not "behaviour".
TABLES = {"test_install": "plugin", "test_routes": "routes", "test_costs": "costs"}


def runtimes():
    pinned = [path.name.removesuffix(".txt").split("-") for path in PINS.glob("*-[0-9]*")]
    pinned.sort(key=lambda pair: (list(KINDS).index(pair[0]), Version(pair[1])))
    return {f"{kind}-{version}": KINDS[kind] + version for kind, version in pinned}


def place_in_source(case):
    """Reports list tests as they finished, which differs from run to run."""
    return case.get("file"), int(case.get("line")), case.get("name")


def read(folder):
    """Cells by table, row and Runtime."""
    tables = defaultdict(lambda: defaultdict(dict))
    tables["results"] |= {row: {} for row in PROMISES.values()}
    for runtime in runtimes():
        reports = [ElementTree.parse(folder / f"{runtime}-{n}.xml") for n in ("alone", "shared")]
        cases = [case for report in reports for case in report.iter("testcase")]
        for case in sorted(cases, key=place_in_source):
            *_, part, module = case.get("classname").split(".")
            for fact in case.iter("property"):
                tables[TABLES.get(module, "behaviour")][fact.get("name")][runtime] = fact.get(
                    "value"
                )
            if row := PROMISES.get(module) or PROMISES.get(part):
                cells = tables["results"][row]
                if case.find("failure") is not None or case.find("error") is not None:
                    cells[runtime] = "**fails**"
                cells.setdefault(runtime, "holds")
    return tables


def markdown(rows):
    heads = runtimes().values()
    lines = [["", *heads], ["---"] * (1 + len(heads))]
    lines += [[row, *(cells.get(n, "not run") for n in runtimes())] for row, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def as_documented(line):
    """Times and ids vary in length, so a size may differ from the documented one by a tenth."""
    parts = SIZE.split(line)
    for documented in (ROOT / PAGE).read_text().splitlines():
        others = SIZE.split(documented)
        sizes = zip(map(float, parts[1::2]), map(float, others[1::2]), strict=True)
        if parts[::2] == others[::2] and all(math.isclose(*pair, rel_tol=0.1) for pair in sizes):
            return documented
    return line


if __name__ == "__main__":
    for name, rows in read(Path(sys.argv[1])).items():
        lines = markdown(rows).splitlines()
        lines = lines if os.environ.get("UPDATE_DOCS") else map(as_documented, lines)
        assert_current(PAGE, name, "\n".join(lines))
