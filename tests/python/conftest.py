from tests.runtime.projects import kept_databases, kind, own_imports, project  # noqa: F401
from tests.worker.conftest import rig  # noqa: F401
