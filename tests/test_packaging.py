"""The package works away from its checkout. Its dependencies come from the environment that runs the tests."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.program import run_from_scratch
from tests.worker.test_services import docker_steps

ROOT = Path(__file__).parent.parent
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def built_wheel(folder, site):
    """Installed by the steps of `deploy/Dockerfile`, with a folder for the image and this Python for its base."""
    context, image = folder / "context", folder / "image"
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", context, ROOT], check=True)
    (context / "requirements.txt").write_text(f"./{next(context.glob('*.whl')).name}[postgres]\n")
    image.mkdir()
    offline = os.environ | {"PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_TARGET": str(site)}
    for step, text in docker_steps():
        words = shlex.split(text)
        if step == "COPY" and words[0] != ".":
            for file in (each for pattern in words[:-1] for each in context.glob(pattern)):
                shutil.copy(file, image / words[-1])
        elif step == "RUN" and words[0] == "python":
            subprocess.run([sys.executable, *words[1:]], cwd=image, env=offline, check=True)


def git_url(_folder, site):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, f"git+{ROOT.as_uri()}"], check=True)


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_writes_a_project_and_runs_it(tmp_path, source):
    site = tmp_path / "site"
    source(tmp_path, site)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from maestro_queues.bundled import bundled; print(bundled('patterns'))"
    assert subprocess.check_output([sys.executable, "-c", where], text=True, **there).startswith(str(site))
    assert run_from_scratch("init", "x", **there).returncode == 0
    assert "3 succeeded" in run_from_scratch("run", "--project", "x", **there).stdout
    assert "CreateQueueItem" in run_from_scratch("registry", "get", "Orchestrator.CreateQueueItem", **there).stdout
    served = [
        path.relative_to(ROOT / "src") for path in (ROOT / "src").rglob("*") if path.suffix in (".html", ".css", ".js")
    ]
    assert [path for path in served if source is built_wheel and not (site / path).is_file()] == []


def test_the_program_says_its_version():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert run_from_scratch("--version").stdout == f"maestro-queues {declared}\n"
