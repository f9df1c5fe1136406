import pytest

from maestro_queues.store import migrate
from tests.reuse import upgrade_to


@pytest.fixture(autouse=True)
def _real_migrations(monkeypatch):
    monkeypatch.setattr(migrate, "upgrade_to", upgrade_to)
