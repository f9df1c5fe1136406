"""The long run of the fault harness. Exits 1 if any check finds something."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.faults.storm import SABOTAGE, run_storm

DATABASES = ("sqlite", "postgresql")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--database", choices=DATABASES, help="default: one after the other")
    parser.add_argument("--items", type=int, default=50_000)
    parser.add_argument("--faults", type=int, default=210)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--slowness", type=float, default=0, help="seconds added to each pause in a handler")
    parser.add_argument("--sabotage", choices=SABOTAGE, help="break this, to show that the checks can fail")
    options = vars(parser.parse_args())
    # So that its workers and its server go with it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen, failed = options.pop("database"), False
    for database in [chosen] if chosen else DATABASES:
        folder, began = Path(tempfile.mkdtemp(prefix="maestro-faults-")), time.monotonic()
        report = run_storm(folder, database, **options, say=partial(print, file=sys.stderr))
        print(f"{database}: {options['items']:,} items, seed {options['seed']}, {time.monotonic() - began:.0f} s")
        sections = {
            f"{report.faults.total()} faults": dict(sorted(report.faults.items())),
            "What happened": report.happened,
            "What the checks found": {check: len(cases) for check, cases in report.found.items()},
        }
        for title, counts in sections.items():
            print(f"  {title}", *(f"{count:>12,}  {name}" for name, count in counts.items()), sep="\n", flush=True)
        if report.broken:
            print(f"  For example: {report.broken!s:.6000}\n  The project and the workers' logs are in {folder}")
            failed = True
        else:
            shutil.rmtree(folder)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
