import pytest

from maestro_queues.store.database import Database
from tests.operations.counter import Counter
from tests.runtime.projects import kept_databases, kind, own_imports, project  # noqa: F401


@pytest.fixture
def desk(kind, kept_databases):  # noqa: F811
    """`desk(**settings)` is a queue for outside performers, in an empty database of each kind in turn."""
    database = Database(kept_databases(kind))
    yield lambda name="invoices", **settings: Counter(database, name, **settings)
    database.close()
