"""`serve` and `token` as real processes, and the example that uses them."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx

from tests.api.office import write_office
from tests.api.server import eventually, ok

ROOT = Path(__file__).parents[2]


@contextmanager
def served(folder, *options):
    command = [sys.executable, "-m", "maestro_queues", "serve", "--port", "0", "--project", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            process.banner = "".join(process.stdout.readline() for _ in range(3))
            process.url = re.match(r"Serving at (http://127\.0\.0\.1:\d+)\n", process.banner)[1]
            yield process
        finally:
            process.kill()


def new_token(cli, folder, *arguments):
    made = cli("token", "create", *arguments, "--project", folder)
    assert re.fullmatch(r"mq_\S{43}\n", made.stdout), made.stderr
    return made.stdout.strip()


def api(server, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=60, trust_env=False)


def test_serve_runs_a_worker_and_stops_without_waiting_for_long_polls(cli, tmp_path):
    folder = write_office(tmp_path)
    token = new_token(cli, folder, "ann", "--role", "robot")
    with served(folder) as server, api(server, token) as client, ThreadPoolExecutor() as pool:
        assert "The console asks for a token." in server.banner
        poll = pool.submit(client.post, "/queues/orders/claim", json={"wait": 60})
        ok(client.post("/queues/payroll/items", json={"reference": "a"}), 201)
        eventually(lambda: ok(client.get("/tasks"))["tasks"])
        listed = json.loads(cli("token", "list", "--json", "--project", folder).stdout)
        assert ("ann", "robot", None) in [(each["name"], each["role"], each["queues"]) for each in listed]
        server.terminate()
        assert ok(poll.result(20))["item"] is None
        assert server.wait(20) == 0


def test_without_a_worker_silent_items_are_still_abandoned_and_revoking_is_immediate(cli, tmp_path):
    folder = write_office(tmp_path)
    token = new_token(cli, folder, "ann", "--role", "robot", "--queue", "brief", "--expires-in", "1d")
    with served(folder, "--no-worker") as server, api(server, token) as client:
        item = ok(client.post("/queues/brief/items", json={"reference": "a"}), 201)
        ok(client.post("/queues/brief/claim"))
        eventually(lambda: ok(client.get(f"/items/{item['id']}"))["status"] == "abandoned")
        assert cli("token", "revoke", "ann", "--project", folder).returncode == 0
        assert client.post("/queues/brief/claim").status_code == 401
        server.terminate()
        assert server.wait(20) == 0
    assert re.search(r"ann +robot +brief .* revoked", cli("token", "list", "--revoked", "--project", folder).stdout)


def test_a_taken_port_is_a_plain_message_and_changes_nothing(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli("serve", "--port", taken.getsockname()[1], "--project", write_office(tmp_path))
    assert (refused.returncode, refused.stderr.startswith("Error: Cannot listen")) == (2, True)
    assert not (tmp_path / ".maestro").exists()


def test_the_example_and_the_docs_do_what_they_say(cli, tmp_path):
    folder = shutil.copytree(
        ROOT / "bpmn/outside-performer", tmp_path / "it", ignore=shutil.ignore_patterns(".maestro")
    )
    assert cli("dispatch", "load-orders", "--project", folder).returncode == 0
    token = new_token(cli, folder, "shipper", "--role", "robot", "--queue", "orders")
    with served(folder) as server, api(server, token) as client:
        environment = os.environ | {"MAESTRO_QUEUES_URL": server.url, "MAESTRO_QUEUES_TOKEN": token}
        environment |= {"UIPATH_TELEMETRY_ENABLED": "false", "UIPATH_TRACING_ENABLED": "false"}

        def run(*arguments):
            subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, timeout=60)
            return {item["reference"]: item["status"] for item in ok(client.get("/queues/orders/items"))["items"]}

        table = re.findall(r"^\| (ORD[^|]+) \| (\w+) \|", (folder / "README.md").read_text("utf-8"), re.MULTILINE)
        assert run("robot.py") == {order: status for orders, status in table for order in orders.split(", ")}
        pages = {"how-to/robots.md": "ORD-6"} | ({"reference/orchestrator.md": "ORD-7"} if find_spec("uipath") else {})
        for page, reference in pages.items():
            [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
            assert run("-c", example)[reference] == "successful"
