"""Feeding a queue: one full batch, and the memory and growth of `add` on a very long CSV file."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import DATABASES, Bench, Figure, command
from maestro_queues.intake.importing import import_file
from maestro_queues.runtime.workspace import Workspace

SCHEMA = {
    "type": "object",
    "required": ["customer", "amount"],
    "properties": {
        "customer": {"type": "string"},
        "amount": {"type": "number", "minimum": 0},
        "issued": {"type": "string", "format": "date"},
    },
}
# A child's peak memory starts from its parent's, so a small process stands between this one and `add`.
PEAK_OF_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def measure(bench: Bench) -> list[Figure]:
    project = bench.folder()
    (project / "maestro.toml").write_text('[queues.invoices]\nschema = "invoice.json"\nday_order = "dmy"\n')
    (project / "invoice.json").write_text(json.dumps(SCHEMA))
    batch, short, long = (bench.size(rows) for rows in (15_000, 100_000, 1_000_000))
    for rows in (batch, short, long):
        _write_invoices(project / f"{rows}.csv", rows)

    seconds = bench.medians({kind: partial(_one_batch, bench, kind, project, batch) for kind in DATABASES})
    figures = [
        Figure(name=f"A batch of {batch:,} rows, {kind}", value=value, unit="s", note="CSV to commit")
        for kind, value in seconds.items()
    ]
    for kind in DATABASES:
        (short_seconds, _), (long_seconds, peak) = (_add(bench, kind, project, rows) for rows in (short, long))
        figures += [
            Figure(name=f"Peak memory of `add`, {long:,} rows, {kind}", value=peak, unit="MB"),
            Figure(
                name=f"Time per row, {long:,} rows over {short:,}, {kind}",
                value=(long_seconds / long) / (short_seconds / short),
                unit="×",
                note=f"1 is linear; one run each; {long / long_seconds:,.0f} rows/s",
            ),
        ]
    return figures


def _write_invoices(path: Path, rows: int) -> None:
    with path.open("w", encoding="cp1252") as file:
        file.write("reference;customer;amount;issued;priority\n")
        for n in range(rows):
            amount = f"{n % 9 + 1}.{n % 1000:03},{n % 100:02}"
            file.write(f"INV-{n:08};Padaria São José {n % 977};{amount};{n % 28 + 1:02}/07/2026;normal\n")


def _one_batch(bench: Bench, kind: str, project: Path, rows: int) -> float:
    with Workspace.open(project, bench.database_url(kind), keep_stored_settings=False) as workspace:
        queue = workspace.queue("invoices")
        began = time.perf_counter()
        imported = import_file(workspace.database, queue, project / f"{rows}.csv", all_or_nothing=True)
        elapsed = time.perf_counter() - began
    assert imported.report.added == rows
    return elapsed


def _add(bench: Bench, kind: str, project: Path, rows: int) -> tuple[float, float]:
    """The seconds and the peak megabytes of the real command."""
    add = command("add", "invoices", f"{rows}.csv", "--json", "--database", bench.database_url(kind))
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", PEAK_OF_CHILD, *add], cwd=project, capture_output=True, check=True)
    elapsed = time.perf_counter() - began
    assert json.loads(done.stdout)["added"] == rows
    return elapsed, int(done.stderr.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
