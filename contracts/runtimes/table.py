"""Checks the tables of docs/compatibility.md against the suite's JUnit reports.

python -m contracts.runtimes.table FOLDER    # with UPDATE_DOCS=1, rewrites them
"""

import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from packaging.version import Version

from tests.support.docs import assert_current

PINS = Path(__file__).parent / "pins"
PROMISES = {
    "assumptions": "What the proxy assumes",
    "test_light_list": "The list is light",
    "test_ownership": "One ownership rule",
    "test_manual_title": "A manual title wins",
    "test_undisturbed": "Titles never disturb the conversation",
    "test_index_is_a_copy": "The index is a copy",
    "test_existing_clients": "Clients change only URL and token",
    "test_delay": "Outside changes are listed within 5 s",
    "test_upgrade": "An upgrade needs no restart",
}
# The table that a module's facts go in, if not "behaviour".
TABLES = {"test_install": "plugin", "test_routes": "routes", "test_costs": "costs"}


def runtimes():
    names = [path.stem for path in PINS.glob("*.txt")]
    return sorted(names, key=lambda name: (name.startswith("aegra"), Version(name.split("-")[1])))


def read(folder):
    """Cells by table, row and Runtime."""
    tables = defaultdict(lambda: defaultdict(dict))
    tables["results"] |= {row: {} for row in PROMISES.values()}
    for runtime in runtimes():
        reports = [ElementTree.parse(folder / f"{runtime}-{n}.xml") for n in ("alone", "shared")]
        cases = [case for report in reports for case in report.iter("testcase")]
        for case in sorted(cases, key=lambda case: (case.get("file"), int(case.get("line")))):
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
    heads = [name.removeprefix("api-").replace("aegra-", "Aegra ") for name in runtimes()]
    lines = [["", *heads], ["---"] * (1 + len(heads))]
    lines += [[row, *(cells.get(n, "not run") for n in runtimes())] for row, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for name, rows in read(Path(sys.argv[1])).items():
        assert_current("docs/compatibility.md", name, markdown(rows))
