"""`python -m bench [NAME…]` prints results. `--write` runs all and rewrites docs/speed.md."""

import argparse
import os
import resource
import shutil
import sys

import uvloop

from bench import features, hop, lists, results, titles
from bench.stage import Stage
from tests.support.docs import ROOT, assert_current

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(lists.lists, lists.scale, hop.reads, hop.streams, titles.node, titles.titles),
        *(features.imports, features.routes, features.commands),
    )
}


async def run(names):
    found = []
    for name in names:
        async with Stage() as stage:
            async for result in BENCHMARKS[name](stage):
                print(results.line(result), flush=True)
                found.append(result)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if set(options.names) - set(BENCHMARKS) or (options.write and options.names):
        parser.error(f"give --write, or some of: {', '.join(BENCHMARKS)}")
    if absent := [name for name in ("wrk", "nginx", "chromium") if not shutil.which(name)]:
        sys.exit(f"The benchmarks need these programs on the PATH: {', '.join(absent)}.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    found = uvloop.run(run(options.names or BENCHMARKS))
    if options.write:
        os.environ["UPDATE_DOCS"] = "1"
        assert_current("docs/speed.md", "targets", results.table(r for r in found if r.target))
        others = [f"| {r.work} | {r.measured} |" for r in found if not r.target]
        assert_current(
            "docs/speed.md", "others", "\n".join(["| Work | Measured |", "|---|---|", *others])
        )
        (ROOT / "docs/images/speed.svg").write_text(results.chart(found))


main()
