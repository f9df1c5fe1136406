import pytest

from tests.approvals.office import office_served
from tests.runtime.projects import kept_databases, kind, own_imports, project  # noqa: F401


@pytest.fixture
def office(kind, kept_databases, tmp_path, own_imports):  # noqa: F811
    with office_served(tmp_path, kept_databases(kind)) as served:
        yield served
