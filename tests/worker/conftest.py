import sys
from contextlib import closing

import pytest

from tests.worker.rig import Rig


def _rig(folder, url):
    if sys.platform != "linux":
        pytest.skip("These tests signal and inspect processes as Linux does.")
    return closing(Rig(folder, url))


@pytest.fixture
def rig(tmp_path, database_url):
    with _rig(tmp_path, database_url) as made:
        yield made


@pytest.fixture
def sqlite_rig(tmp_path):
    """For behaviour that the kind of database has no part in."""
    with _rig(tmp_path, f"sqlite:///{tmp_path / 'queues.db'}") as made:
        yield made


@pytest.fixture
def postgres_rig(tmp_path, cluster, migrated_url):
    url = cluster.create_database(migrated_url)
    with _rig(tmp_path, url) as made:
        yield made
    cluster.drop_database(url)
