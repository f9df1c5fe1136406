"""A two-step DBOS workflow per item: do the work, then mark it. Prints items per second."""

import sqlite3
import sys
import threading
import time

from dbos import DBOS, DBOSClient

url, count = sys.argv[1], int(sys.argv[2])
began, finished, last_step = [], [], threading.Event()


@DBOS.step()
def work(payload):
    began.append(time.perf_counter())
    return {"voucher": payload["number"]}


@DBOS.step()
def mark(output):
    finished.append(None)
    if len(finished) >= count:
        last_step.set()
    return output


@DBOS.workflow()
def perform(payload):
    return mark(work(payload))


if url.startswith("sqlite"):
    # DBOS leaves SQLite on its much slower rollback journal. The mode is kept in the file.
    sqlite3.connect(url.removeprefix("sqlite:///")).execute("PRAGMA journal_mode=WAL")
settings = {"enable_otlp": False, "log_level": "ERROR", "sys_db_pool_size": 70, "max_executor_threads": 80}
DBOS(config={"name": "bench", "system_database_url": url, **settings})
DBOS.launch()
# Nothing drains a queue until it is registered, so it is filled first.
client = DBOSClient(system_database_url=url)
for number in range(count):
    client.enqueue({"queue_name": "items", "workflow_name": "perform"}, {"number": number, "text": "x" * 1000})
DBOS.register_queue("items", worker_concurrency=64, polling_interval_sec=0.01)
assert last_step.wait(900)
while DBOS.list_workflows(status=["PENDING", "ENQUEUED"], limit=1, load_input=False):
    time.sleep(0.005)
print(count / (time.perf_counter() - began[0]))
assert len(DBOS.list_workflows(status="SUCCESS", load_input=False, load_output=False)) == count
client.destroy()
DBOS.destroy()
