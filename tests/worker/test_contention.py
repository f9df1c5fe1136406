"""Many workers on one queue of PostgreSQL. The `url` fixture fails a test in which the server counted a deadlock."""

from concurrent.futures import ThreadPoolExecutor

from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.worker import Worker
from tests.runtime.projects import own_imports, project  # noqa: F401
from tests.runtime.test_lock_order import kept_databases, kind, url  # noqa: F401

# ruff: noqa: F811

HANDLERS = """
import threading, time
running, lock, full = [], threading.Lock(), threading.Event()

@handler("per_item_action")
def post(task):
    supplier = task.item.specific_data["supplier"]
    with lock:
        beside = list(running)
        running.append(supplier)
        if len(running) == task.item.specific_data["together"]:
            full.set()
    assert full.wait(60)
    time.sleep(0.02)
    with lock:
        running.remove(supplier)
    return success({"others": len(beside), "shared": supplier in beside})
"""


def fill(maestro, count, together):
    for n in range(count):
        maestro.add("work", {"supplier": n % 12, "together": together}, reference=str(n))


def test_sixteen_workers_keep_every_limit_and_never_deadlock(project, url, tmp_path):
    limits = 'concurrency = 2\nmax_running = 8\nexclusive_by = "supplier"\nrate_limit = "1000/1s"'
    maestro = project(settings=limits, handlers=HANDLERS)
    fill(maestro, 40, together=8)
    deployments = maestro.deployments

    def drain(_):
        with Workspace.open(tmp_path, url) as workspace:
            return Worker(workspace, deployments).run(drain=True).succeeded

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(drain, range(16))) == 40
    outputs = [item.output for item in maestro.items("work")]
    assert max(each["others"] for each in outputs) == 7 and not any(each["shared"] for each in outputs)


def test_other_workers_are_woken_only_for_room_that_is_left(project, monkeypatch):
    maestro = project(settings="concurrency = 2\nmax_running = 1", handlers=HANDLERS)
    fill(maestro, 6, together=1)
    wakes, wake = [], Transaction.wake_workers
    monkeypatch.setattr(Transaction, "wake_workers", lambda tx: wakes.append(tx) or wake(tx))
    assert maestro.drain() == 6
    assert len(wakes) == 1
