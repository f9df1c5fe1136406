import json
import os
import runpy
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import HTTPServer
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "bpmn"


def copy_of(name, folder):
    return shutil.copytree(EXAMPLES / name, folder / name, ignore=shutil.ignore_patterns(".maestro"))


def dispatch(cli, project, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ERP_", "ORDERS_"))}
    done = cli("dispatch", "load-orders", "--json", cwd=project, env=environment | {"NO_PROXY": "*"} | variables)
    report = json.loads(done.stdout)
    return done.returncode, report["added"], report["duplicates"]


def test_the_sql_dispatcher_queues_each_approved_order_once(cli, tmp_path):
    project = copy_of("sql-dispatcher", tmp_path)
    assert dispatch(cli, project) == (0, 3, 0)
    with closing(sqlite3.connect(tmp_path / "erp.db")) as erp:
        erp.executescript((project / "sample.sql").read_text("utf-8") + "UPDATE orders SET status = 'approved';")
    assert dispatch(cli, project, ERP_DATABASE=f"sqlite:///{tmp_path / 'erp.db'}") == (0, 1, 3)


@pytest.fixture
def api():
    class Flaky(runpy.run_path(str(EXAMPLES / "http-dispatcher" / "sample_api.py"))["Orders"]):
        def do_GET(self):
            if self.server.failing and "cursor=20" in self.path:
                self.send_error(503)
            else:
                super().do_GET()

    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_http_dispatcher_queues_every_page_or_none(cli, tmp_path, api):
    project, address = copy_of("http-dispatcher", tmp_path), f"http://127.0.0.1:{api.server_port}"
    api.failing = True
    assert dispatch(cli, project, ORDERS_API=address) == (1, 0, 0)
    api.failing = False
    assert dispatch(cli, project, ORDERS_API=address) == (0, 25, 0)


@pytest.mark.parametrize(("commit", "added"), [("per-item", 1), ("all-or-nothing", 0)])
def test_dispatch_and_add_give_one_report_for_one_file(cli, tmp_path, commit, added):
    shutil.copy(EXAMPLES / "sql-dispatcher" / "dispatcher.bpmn", tmp_path)
    (tmp_path / "maestro.toml").write_text(
        f'[queues.orders]\n[dispatchers.load]\ndiagram = "dispatcher.bpmn"\nsource = "a.csv"\ncommit = "{commit}"'
    )
    (tmp_path / "a.csv").write_text("Orders\n\nreference,priority\nA,high\nB,soon\nA,high\n,low\n")
    commands = (["add", "orders", "a.csv", "--commit", commit, "--dry-run"], ["dispatch", "load"])
    done = [cli(*command, "--json", "--rejects", f"{command[0]}.csv", cwd=tmp_path) for command in commands]
    assert [process.returncode for process in done] == [1, 1]
    # A dry run makes no dispatch.
    assert json.loads(done[0].stdout) == json.loads(done[1].stdout) | {"dispatch": None}
    assert json.loads(done[1].stdout)["added"] == added
    assert (tmp_path / "add.csv").read_bytes() == (tmp_path / "dispatch.csv").read_bytes()


def test_a_dispatcher_that_adds_one_at_a_time_reports_the_files_rows(cli, tmp_path):
    shutil.copy(
        EXAMPLES.parent / "patterns" / "queue-distribution" / "dispatcher-single-item.bpmn", tmp_path / "a.bpmn"
    )
    (tmp_path / "maestro.toml").write_text('[queues.orders]\n[dispatchers.load]\ndiagram = "a.bpmn"\nsource = "a.csv"')
    (tmp_path / "a.csv").write_text("reference,priority\nA,soon\n\nB,low\n,low\n")
    report = json.loads(cli("dispatch", "load", "--json", cwd=tmp_path).stdout)
    assert (report["added"], [rejection["row"] for rejection in report["rejected"]]) == (1, [2, 5])
