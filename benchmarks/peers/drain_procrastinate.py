"""An async no-op procrastinate job per item. Prints items per second."""

import sys
import time

import procrastinate
import uvloop

url, count = sys.argv[1], int(sys.argv[2])
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=8, max_size=16))
began = []


@app.task(name="perform")
async def perform(number, text):
    began.append(time.perf_counter())


async def main():
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await perform.batch_defer_async(*({"number": number, "text": "x" * 1000} for number in range(count)))
        await app.connector.execute_query_async("ANALYZE")
        await app.run_worker_async(concurrency=64, wait=False, listen_notify=False)
        print(count / (time.perf_counter() - began[0]))
    assert len(began) == count


uvloop.run(main())
