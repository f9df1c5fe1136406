"""A worker beside a large database, an idle one, and a long-running one."""

import random
import statistics
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import psutil
from sqlalchemy import func, select

from benchmarks.draining import Site
from benchmarks.harness import DATABASES, Figure
from maestro_queues.queues.item import Priority
from maestro_queues.runtime.roster import live_workers
from maestro_queues.runtime.tables import instances

_IDLE_SECONDS = 20
_A_DAY_FIRST = """<bpmn:intermediateCatchEvent id="pause"><bpmn:timerEventDefinition>
<bpmn:timeDuration>PT24H</bpmn:timeDuration></bpmn:timerEventDefinition></bpmn:intermediateCatchEvent>
<bpmn:sequenceFlow id="paused" sourceRef="pause" targetRef="per_item_action" /></bpmn:process>"""


def measure(bench):
    measures = (_crowded, _latency, _idle, _memory)
    return [figure for each in measures for kind in DATABASES for figure in each(bench, kind)]


def _crowded(bench, kind):
    """The postponed items have the higher priority, so a claim that read past them would read them all."""

    def on_empty():
        with Site(bench, kind) as site:
            return site.drain(count, concurrency=64)

    count = bench.size(10_000)
    with Site(bench, kind) as full:
        full.drain(bench.size(100_000), concurrency=64)
        full.fill(bench.size(900_000), priority=Priority.HIGH, postpone_until=datetime.now(UTC) + timedelta(days=1))
        full.settle()
        rates = bench.medians({"empty": on_empty, "crowded": partial(full.drain, count, concurrency=64)})
    name = f"drain beside 1,000,000 rows, against an empty database, {kind}"
    note = f"{rates['crowded']:,.0f} against {rates['empty']:,.0f} items/s"
    yield Figure(name=name, value=rates["crowded"] / rates["empty"], unit="×", note=note)


def _latency(bench, kind):
    work = 'print(time.time(), file=open(__file__ + ".started", "a"), flush=True)'
    chance, added = random.Random(0), []
    with Site(bench, kind, work) as site, site.working():
        _await_worker(site)
        for _ in range(max(20, bench.size(100))):
            added.append(time.time())
            site.fill(1)
            # At no fixed pace, which could keep step with the worker's polling.
            time.sleep(chance.uniform(0.15, 0.3))
    started = map(float, (site.folder / "handlers.py.started").read_text().split())
    delays = [1000 * (start - add) for add, start in zip(added, started, strict=True)]
    p95, note = statistics.quantiles(delays, n=20)[-1], f"median {statistics.median(delays):.0f} ms"
    yield Figure(name=f"add to handler start, p95, {kind}", value=p95, unit="ms", note=note)


def _idle(bench, kind):
    count = bench.size(100_000)
    with Site(bench, kind) as site:
        diagram = site.folder / "performer.bpmn"
        delayed = diagram.read_text("utf-8").replace('targetRef="per_item_action"', 'targetRef="pause"')
        diagram.write_text(delayed.replace("</bpmn:process>", _A_DAY_FIRST), "utf-8")
        site.fill(count)
        assert site.start("--drain", "--concurrency", 64).wait() == 0
        with site.workspace.database.read() as tx:
            assert tx.execute(select(func.count()).where(instances.c.status == "waiting")).scalar() == count
        with site.working() as worker:
            _await_worker(site)
            share = psutil.Process(worker.pid).cpu_percent(interval=_IDLE_SECONDS)
    yield Figure(name=f"idle worker beside 100,000 waiting instances, {kind}", value=share, unit="% of a core")


def _memory(bench, kind):
    with Site(bench, kind) as site:
        site.fill(bench.size(200_000))
        worker, megabytes = site.start("--drain", "--concurrency", 64), []
        process = psutil.Process(worker.pid)
        while worker.poll() is None:
            megabytes.append(process.memory_info().rss / 1e6)
            time.sleep(0.25)
        assert worker.returncode == 0
    early, late = (megabytes[len(megabytes) * tenths // 10] for tenths in (1, 9))
    note = f"{early:.0f} MB after a tenth of the run, {late:.0f} MB after nine tenths"
    yield Figure(name=f"worker's peak memory over 200,000 items, {kind}", value=max(megabytes), unit="MB", note=note)


def _await_worker(site):
    while True:
        with site.workspace.database.read() as tx:
            ready = live_workers(tx)
        time.sleep(1)
        if ready:
            return
