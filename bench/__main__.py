"""`python -m bench [PART…]` prints results. `--write` also puts them into docs/speed.md."""

import argparse
import resource
import shutil
import sys
import time
import traceback
from functools import partial

import uvloop

from bench import (
    fairness,
    features,
    first_list,
    hop,
    identity,
    inbox,
    lists,
    messages,
    neighbour,
    page,
    results,
    search,
    sizing,
    titles,
)
from bench.stage import Stage

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(first_list.first_list, lists.lists, lists.scale, identity.identity),
        *(messages.opening, messages.pages, hop.reads, hop.streams, titles.titles),
        *(search.search, inbox.inbox, sizing.disk),
        *(neighbour.background, neighbour.writes, fairness.fairness),
        *(features.imports, features.routes, features.commands),
    )
}


async def run(benchmark):
    found = []
    async with Stage() as stage:
        async for result in benchmark(stage):
            print(results.line(result).replace(results.CHARTED, ""), flush=True)
            found.append(result)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--write", action="store_true")
    picks = parser.add_argument_group("a part of fairness")
    picks.add_argument("--case", action="append", choices=fairness.CASES)
    picks.add_argument("--size", action="append", choices=fairness.SIZES)
    options = parser.parse_args()
    if (options.case or options.size) and (options.write or "fairness" not in options.names):
        parser.error("--case and --size go with fairness, and not with --write")
    if set(options.names) - set(BENCHMARKS):
        parser.error(f"the parts are: {', '.join(BENCHMARKS)}")
    if absent := [name for name in ("wrk", "nginx", "chromium") if not shutil.which(name)]:
        sys.exit(f"The benchmarks need these programs on the PATH: {', '.join(absent)}.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    picked = partial(fairness.fairness, cases=options.case, sizes=options.size)
    benchmarks = BENCHMARKS | {"fairness": picked}
    broken = []
    for name in options.names or BENCHMARKS:
        started = time.monotonic()
        try:
            found = uvloop.run(run(benchmarks[name]))
        except Exception:  # the other parts are still worth their time
            traceback.print_exc()
            broken.append(name)
            continue
        print(f"{name} took {time.monotonic() - started:.0f} s\n", flush=True)
        if options.write:
            page.write(name, found)
    if broken:
        sys.exit(f"These parts broke: {', '.join(broken)}.")


main()
