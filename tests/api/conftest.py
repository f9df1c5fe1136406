from contextlib import ExitStack
from dataclasses import replace

import pytest
from sqlalchemy import delete

from maestro_queues.queues.pause import resume_queue
from maestro_queues.queues.queue import list_queues
from maestro_queues.queues.tables import queues
from tests.api.office import office_served
from tests.schema import whole_schema


@pytest.fixture(scope="module")
def _offices(request, tmp_path_factory):
    """One server for each kind of database, started when first asked for."""
    started = {}
    with ExitStack() as stack:

        def office(kind):
            if kind not in started:
                url = None
                if kind == "postgresql":
                    cluster = request.getfixturevalue("cluster")
                    url = cluster.create_database(request.getfixturevalue("migrated_url"))
                    stack.callback(cluster.drop_database, url)
                started[kind] = stack.enter_context(office_served(tmp_path_factory.mktemp("office"), url))
            return started[kind]

        yield office


def _emptied(served):
    with served.workspace.database.write() as tx:
        for queue in list_queues(tx):
            resume_queue(tx, queue)
        tx.flush()
        tx.execute(delete(queues).where(queues.c.origin == "api"))
        for table in reversed(whole_schema().sorted_tables):
            if table is not queues:
                tx.execute(delete(table))
    with ExitStack() as stack:
        yield replace(served, stack=stack)


@pytest.fixture(params=["sqlite", "postgresql"])
def office(request, _offices):
    """The office project, served and empty, on each database in turn."""
    yield from _emptied(_offices(request.param))


@pytest.fixture
def small_office(_offices):
    """On SQLite alone, for what does not depend on the database."""
    yield from _emptied(_offices("sqlite"))
