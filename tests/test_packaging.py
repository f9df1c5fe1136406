"""The package works away from its checkout. Its dependencies come from the environment that runs the tests."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def built_wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_writes_a_project_and_runs_it(cli, tmp_path, source):
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, source(tmp_path)], check=True)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from maestro_queues.bundled import bundled; print(bundled('patterns'))"
    assert subprocess.check_output([sys.executable, "-c", where], text=True, **there).startswith(str(site))
    assert cli("init", "x", **there).returncode == 0
    assert "3 succeeded" in cli("run", "--project", "x", **there).stdout
    assert "CreateQueueItem" in cli("registry", "get", "Orchestrator.CreateQueueItem", **there).stdout
    served = [
        path.relative_to(ROOT / "src") for path in (ROOT / "src").rglob("*") if path.suffix in (".html", ".css", ".js")
    ]
    assert [path for path in served if source is built_wheel and not (site / path).is_file()] == []


def test_the_program_says_its_version(cli):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert cli("--version").stdout == f"maestro-queues {declared}\n"
