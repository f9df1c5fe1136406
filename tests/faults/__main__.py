"""The long run of the fault harness, in parts that each have a seed and a database of their own.

Exits 1 if any check finds something, or a part cannot be finished.
"""

import argparse
import multiprocessing
import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.faults.parts import Part, run_apart
from tests.faults.storm import KINDS, SABOTAGE


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--database", choices=KINDS, help="default: both")
    parser.add_argument("--items", type=int, default=200_000, help="on each database, in all parts together")
    parser.add_argument("--faults", type=int, default=1000, help="likewise")
    parser.add_argument("--parts", type=int, help="on each database; default: one for each 100 faults")
    parser.add_argument("--jobs", type=int, default=4, help="parts that run at a time")
    parser.add_argument("--seed", type=int, default=1, help="of the first part; the others count up from it")
    parser.add_argument("--generated", type=float, default=0.05, help="the share of items that have many steps")
    parser.add_argument("--lease", type=float, default=2, help="seconds; a fault lasts up to three times as long")
    parser.add_argument("--slowness", type=float, default=0, help="seconds added to each pause in a handler")
    parser.add_argument("--sabotage", choices=SABOTAGE, nargs="+", default=(), help="to show that the checks can fail")
    parser.add_argument("--verbose", action="store_true", help="name each fault as it strikes")
    return parser.parse_args()


def main():
    options = parse()
    count = options.parts or max(1, options.faults // 100)
    databases = [options.database] if options.database else list(KINDS)
    parts = [
        Part(database, options.seed + number, (options.items + number) // count, (options.faults + number) // count)
        for number in range(count)
        for database in databases
    ]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pool = ThreadPoolExecutor(options.jobs)
    try:
        reports = dict(zip(parts, pool.map(partial(run_apart, options), parts), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in multiprocessing.active_children():
            process.terminate()
    for database in databases:
        print_sum(database, {part: report for part, report in reports.items() if part.database == database})
    return int(any(report.broken for report in reports.values()))


def print_sum(database, reports):
    faults, happened, found = Counter(), Counter(), Counter()
    for report in reports.values():
        faults.update(report.faults)
        happened.update(report.happened)
        found.update({check: len(cases) for check, cases in report.found.items()})
    passed = [part for part, report in reports.items() if not report.broken]
    items = sum(part.items for part in passed)
    print(f"\n{database}: {len(passed)} of {len(reports)} parts passed, with {items:,} items")
    sections = {
        f"{faults.total():,} faults": dict(sorted(faults.items())),
        "What happened": happened,
        "What the checks found": found,
    }
    for title, counts in sections.items():
        print(f"  {title}", *(f"{count:>12,}  {name}" for name, count in counts.items()), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
