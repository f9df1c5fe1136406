import json
import shutil
from pathlib import Path

import pytest
import typer.testing

from maestro_queues.cli.commands.try_ import app
from tests.runtime.projects import own_imports  # noqa: F401

ROOT = Path(__file__).parents[2]


@pytest.fixture
def expenses(tmp_path):
    return shutil.copytree(ROOT / "bpmn" / "expenses", tmp_path / "expenses", ignore=shutil.ignore_patterns(".maestro"))


@pytest.fixture
def try_(tmp_path, own_imports, monkeypatch):  # noqa: F811
    """Run the command in this process, on a file or on a diagram's bytes. `.json` is there under --json."""
    monkeypatch.setattr("maestro_queues.cli.commands.try_.log_to_stderr", lambda: None)

    def run(diagram, *arguments):
        if isinstance(diagram, bytes):
            (tmp_path / "drawn.bpmn").write_bytes(diagram)
            diagram = tmp_path / "drawn.bpmn"
        result = typer.testing.CliRunner().invoke(app, [str(diagram), *map(str, arguments)], catch_exceptions=False)
        result.json = json.loads(result.stdout) if "--json" in arguments else None
        return result

    return run
