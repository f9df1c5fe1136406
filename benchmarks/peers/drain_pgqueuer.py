"""An async no-op pgqueuer job per item, fetched 500 at a time. Prints items per second."""

import sys
import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager
from pgqueuer.types import QueueExecutionMode

url, count = sys.argv[1], int(sys.argv[2])
began = []


async def main():
    queries = Queries(AsyncpgDriver(await asyncpg.connect(url)))
    await queries.install()
    await queries.enqueue(["perform"] * count, [b"x" * 1000] * count, [0] * count)
    manager = QueueManager(queries)

    @manager.entrypoint("perform")
    async def perform(job):
        began.append(time.perf_counter())

    await manager.run(batch_size=500, mode=QueueExecutionMode.drain, dequeue_timeout=timedelta(seconds=0.05))
    # To its last job's start, which leaves out the time that it takes to notice an empty queue.
    print(count / (began[-1] - began[0]))
    assert len(began) == count


uvloop.run(main())
