"""The HTTP API under load: a crowd of outside performers, and a bulk add beside the health check."""

import http.client
import json
import subprocess
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from benchmarks.harness import DATABASES, Bench, Figure, command

CLIENTS = 32
BATCH = 15_000


class Line:
    """One kept-alive connection. The clients share the machine with the server, so they are as light as can be."""

    def __init__(self, address: str, token: str) -> None:
        self._connection = http.client.HTTPConnection(address, timeout=120)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, path: str, body: object = None):
        """Every change carries an Idempotency-Key, as the Python client's do."""
        headers = self._headers | {"Idempotency-Key": uuid.uuid4().hex}
        content = None if body is None else json.dumps(body).encode()
        self._connection.request("GET" if body is None else "POST", path, content, headers)
        response = self._connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer)

    def close(self) -> None:
        self._connection.close()


@contextmanager
def served(bench: Bench, kind: str, environment: dict[str, str] | None = None) -> Iterator[partial]:
    folder = bench.folder()
    (folder / "maestro.toml").write_text("[queues.work]\n", encoding="utf-8")
    where = ("--project", folder, "--database", bench.database_url(kind))
    how = {"text": True, "env": environment}
    token = subprocess.check_output(command("token", "create", "robot", "--role", "robot", *where), **how).strip()
    with subprocess.Popen(command("serve", "--port", 0, *where), stdout=subprocess.PIPE, **how) as server:
        try:
            yield partial(Line, server.stdout.readline().strip().rpartition("/")[2], token)
        finally:
            server.terminate()


def add(line: Line, numbers: range) -> None:
    items = [{"reference": f"INV-{n}", "specific_data": {"customer": f"C{n % 97}", "amount": n / 4}} for n in numbers]
    assert line.ask("/api/v1/queues/work/items/bulk", {"items": items})["added"] == len(numbers)


def perform_singly(line: Line) -> list[int]:
    seen = []
    while (claim := line.ask("/api/v1/queues/work/claim", {}))["item"]:
        seen.append(claim["item"]["id"])
        marked = line.ask(f"/api/v1/items/{seen[-1]}/succeed", {"token": claim["token"], "output": {"ok": 1}})
        assert marked["status"] == "successful"
    return seen


def items_per_second(bench: Bench, kind: str, count: int, drain=perform_singly, environment=None) -> float:
    with served(bench, kind, environment) as connect, closing(connect()) as line:
        for first in range(0, count, BATCH):
            add(line, range(first, min(first + BATCH, count)))

        def perform(_number: int) -> list[int]:
            with closing(connect()) as own:
                return drain(own)

        began = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            seen = [item_id for ids in pool.map(perform, range(CLIENTS)) for item_id in ids]
        elapsed = time.perf_counter() - began
    assert len(seen) == len(set(seen)) == count
    return count / elapsed


def bulk_add_seconds(bench: Bench, kind: str, stalls: list[float]) -> float:
    with served(bench, kind) as connect, closing(connect()) as line, closing(connect()) as probe:
        probe.ask("/healthz")
        began = time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            adding = pool.submit(lambda: add(line, range(bench.size(BATCH))) or time.perf_counter())
            while not adding.done():
                asked = time.perf_counter()
                probe.ask("/healthz")
                stalls.append(time.perf_counter() - asked)
                time.sleep(0.1)
        return adding.result() - began


def measure(bench: Bench) -> list[Figure]:
    stalls = {kind: [0.0] for kind in DATABASES}
    rates = bench.medians({kind: partial(items_per_second, bench, kind, bench.size(20_000)) for kind in DATABASES})
    adds = bench.medians({kind: partial(bulk_add_seconds, bench, kind, stalls[kind]) for kind in DATABASES})
    crowd = f"{CLIENTS} HTTP clients claim and complete {bench.size(20_000):,} items"
    return [
        figure
        for kind in DATABASES
        for figure in (
            Figure(name=f"{crowd}, {kind}", value=rates[kind], unit="items/s", note="none twice, no error"),
            Figure(name=f"Bulk add of {bench.size(BATCH):,} over HTTP, {kind}", value=adds[kind], unit="s"),
            Figure(name=f"Slowest /healthz during that add, {kind}", value=max(stalls[kind]), unit="s"),
        )
    ]
