"""The pytest plugin. Installing the package registers it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from maestro_queues.testing.maestro import Maestro


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("maestro_project", "The folder of the maestro.toml that the `maestro` fixture runs.")
    parser.addini("maestro_env", "The [env.NAME] section of maestro.toml that the `maestro` fixture applies.")


@pytest.fixture
def maestro_project(request: pytest.FixtureRequest) -> Path:
    """The project under test: the `maestro_project` setting, else the nearest maestro.toml above the test file."""
    config = request.config
    if setting := config.getini("maestro_project"):
        return config.rootpath / str(setting)
    for folder in request.path.parents:
        if (folder / "maestro.toml").is_file():
            return folder
    pytest.fail(
        f"There is no maestro.toml in a folder above {request.path}. Name the project's folder with "
        "maestro_project in pytest's settings, or with a fixture of that name.",
        pytrace=False,
    )


@pytest.fixture
def maestro_database(tmp_path_factory: pytest.TempPathFactory) -> str:
    """The URL of an empty database. Override it to test on PostgreSQL."""
    return f"sqlite:///{tmp_path_factory.mktemp('maestro') / 'queues.db'}"


@pytest.fixture
def maestro_env(request: pytest.FixtureRequest) -> str:
    """The environment under test: the `maestro_env` setting, else none."""
    return str(request.config.getini("maestro_env"))


@pytest.fixture
def maestro(maestro_project: Path, maestro_database: str, maestro_env: str) -> Iterator["Maestro"]:
    """The project's diagrams and handlers on the real runtime, with a database and a clock of this test's own."""
    from maestro_queues.testing.maestro import Maestro

    with Maestro(maestro_project, maestro_database, env=maestro_env) as opened:
        yield opened
