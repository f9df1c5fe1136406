import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from maestro_queues.store.database import Database
from tests import postgres, reuse
from tests.program import run_forked

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, so its examples would depend on earlier tests.
providers.HypothesisProvider._local_constants = providers.Constants()
reuse.share_compiled_statements()
reuse.copy_new_sqlite_schemas()
# As the program does. Most objects are gone long before the collector would need to look at them.
gc.set_threshold(20_000)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pytest_collection_finish():
    # Every module of the suite stays loaded, so the collector need not look through them again and again.
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _never_the_developers_database():
    os.environ.pop("MAESTRO_QUEUES_DATABASE", None)


@pytest.fixture(scope="session")
def postgres_programs():
    if postgres.programs() is None:
        message = "PostgreSQL is not installed, so only SQLite is tested"
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)(message)


@pytest.fixture(scope="session")
def cluster(postgres_programs):
    """Shared by every test. A test that restarts the server makes a `postgres.Cluster` of its own."""
    with postgres.Cluster(durable=False) as running:
        yield running


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("migrated") / "queues.db"
    Database(f"sqlite:///{file}").close()
    return file


@pytest.fixture(scope="session")
def migrated_url(cluster):
    url = cluster.create_database()
    Database(url).close()
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database, of each kind in turn. If a fixture will open it anyway, its tables are copied in."""
    is_opened = not {"database", "rig", "shop_on_each_database"}.isdisjoint(request.fixturenames)
    if request.param == "sqlite":
        if is_opened:
            shutil.copy(request.getfixturevalue("migrated_file"), tmp_path / "queues.db")
        yield f"sqlite:///{tmp_path / 'queues.db'}"
        return
    cluster = request.getfixturevalue("cluster")
    url = cluster.create_database(request.getfixturevalue("migrated_url") if is_opened else None)
    yield url
    cluster.drop_database(url)


@pytest.fixture
def database(database_url):
    opened = Database(database_url)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def cli():
    """Run the real program: `cli("status", "--project", folder)` returns the finished process."""
    return run_forked


@pytest.fixture
def sqlite_database(tmp_path, migrated_file):
    """For rules that no database has a part in."""
    shutil.copy(migrated_file, tmp_path / "queues.db")
    opened = Database(f"sqlite:///{tmp_path / 'queues.db'}")
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def chromium():
    """Its path. The headless shell is the same engine without the browser's windows, at half the cost."""
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("Chromium is not on PATH")
    return program


@pytest.fixture(scope="module")
def browser(chromium):
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=QUIET) as opened:
        yield opened
