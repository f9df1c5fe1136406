"""The files in `deploy/`. No service manager runs here, so each test does with its file what the manager would."""

import configparser
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from lxml import etree

from maestro_queues.project.folder import load_project
from maestro_queues.worker import alerts, lease, session
from tests.faults.launcher import until

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = DEPLOY / "maestro-queues.service"
PROGRAM = Path(sys.executable).with_name("maestro-queues")


@dataclass(frozen=True)
class Service:
    program: str
    arguments: list[str]
    environment: dict[str, str]
    stop_signal: signal.Signals
    stop_seconds: int


def docker_steps():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    return [tuple(line.split(" ", 1)) for line in lines if line and not line.startswith("#")]


def systemd():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNIT)
    service = unit["Service"]
    program, *arguments = shlex.split(service["ExecStart"])
    assert PurePosixPath(program).parent == PurePosixPath(service["WorkingDirectory"], ".venv/bin")
    return Service(
        PurePosixPath(program).name,
        arguments,
        dict([service["Environment"].split("=")]),
        signal.Signals[service["KillSignal"]],
        int(service["TimeoutStopSec"]),
    )


def container():
    steps = dict(docker_steps())
    program, *arguments = json.loads(steps["ENTRYPOINT"]) + json.loads(steps["CMD"])
    [seconds] = re.findall(r"docker run .*--stop-timeout (\d+)", (DEPLOY / "Dockerfile").read_text())
    return Service(
        program, arguments, dict([steps["ENV"].split("=")]), signal.Signals[steps["STOPSIGNAL"]], int(seconds)
    )


def windows():
    service = etree.parse(DEPLOY / "maestro-queues-service.xml")
    program = PureWindowsPath(service.findtext("executable"))
    assert program.parent == PureWindowsPath(service.findtext("workingdirectory"), ".venv/Scripts")
    # With either of these, WinSW would run a command in place of sending Ctrl-C.
    assert service.find("stopexecutable") is None and service.find("stoparguments") is None
    assert service.findtext("stopparentprocessfirst") == "true"
    environment = {each.get("name"): each.get("value") for each in service.iterfind("env")}
    seconds = int(service.findtext("stoptimeout").removesuffix(" sec"))
    return Service(program.stem, service.findtext("arguments").split(), environment, signal.SIGINT, seconds)


@pytest.mark.parametrize("read", [systemd, container, windows])
def test_the_command_works_and_its_stop_lets_a_step_finish(sqlite_rig, read):
    rig, service = sqlite_rig, read()
    rig.deploy("pay")
    settings = rig.folder / "maestro.toml"
    settings.write_text(re.sub("shutdown_grace.*", "", settings.read_text()))
    grace = load_project(rig.folder).settings.shutdown_grace.total_seconds()
    tidying = session._CLOSING_SECONDS + lease._LEAVING_SECONDS + alerts._PATIENCE_SECONDS
    assert tidying < 20 <= service.stop_seconds - grace

    rig.add("A", pay="hold")
    # The handlers import the tests' ledger.
    environment = service.environment | {"MAESTRO_QUEUES_DATABASE": rig.url, "PYTHONPATH": str(DEPLOY.parent)}
    command = [PROGRAM.with_name(service.program), *service.arguments]
    with subprocess.Popen(command, cwd=rig.folder, env=os.environ | environment) as worker:
        try:
            rig.await_step("A", "pay")
            worker.send_signal(service.stop_signal)
            until(lambda: rig.on_roster(worker).stopping, "the worker to begin stopping")
            rig.let_go()
            assert worker.wait(service.stop_seconds) == 0
        finally:
            worker.kill()
    assert rig.item("A").status == "successful"


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("systemd is not installed")

    def complaints(text):
        (tmp_path / UNIT.name).write_text(text.replace("/srv/maestro/.venv/bin", str(PROGRAM.parent)))
        done = subprocess.run(["systemd-analyze", "verify", tmp_path / UNIT.name], capture_output=True, text=True)
        # It exits 0 for a line that it ignores, and also speaks of the machine's own units.
        return done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]

    assert complaints(UNIT.read_text()) == (0, [])
    assert complaints(UNIT.read_text().replace("KillMode=mixed", "KillMode=mix"))[1]
