"""Two `serve` processes on one database, as behind a load balancer."""

import re
from contextlib import ExitStack, contextmanager

from maestro_queues.runtime.workspace import Workspace
from tests.api.office import write_office
from tests.api.server import Served
from tests.faults.launcher import Program, until

LOOKED = "Looked for items.\n"


def _waiting_only_for_news():
    """In a server: a long poll does not look again by itself, so that only a notice can wake it."""
    from maestro_queues.api import claiming

    look = claiming._look

    def look_and_say_so(*arguments):
        reply = look(*arguments)
        print(LOOKED, end="", flush=True)
        return reply

    claiming._POLL_SECONDS, claiming._look = 3600, look_and_say_so


def url_of(server):
    until(lambda: "\n" in server.out or server.code is not None, "the server to start")
    assert server.code is None, server.log
    return re.match(r"Serving at (\S+)", server.out)[1]


class TwoServers:
    def __init__(self, workspace, programs, stack):
        self.workspace, self.programs = workspace, programs
        self.urls = list(map(url_of, programs))
        self._served = Served(self.urls[0], workspace, stack, app=None)
        self.token = self._served.token

    def clients(self, role="admin", name=None, prefix="/api/v1"):
        """One for each server, with the same token."""
        first, second = self._served.client(role, name=name, prefix=prefix), self._served.client(None)
        second.base_url, second.headers = self.urls[1] + prefix, first.headers
        return first, second


@contextmanager
def two_servers(folder, database_url):
    command = ["serve", "--no-worker", "--port", 0, "--project", write_office(folder), "--database", database_url]
    with ExitStack() as stack:
        programs = [Program(command, folder / name, _waiting_only_for_news) for name in ("first", "second")]
        for program in programs:
            stack.callback(program.kill)
        workspace = stack.enter_context(Workspace.open(folder, database_url))
        yield TwoServers(workspace, programs, stack)
        assert [program.log for program in programs if "Traceback" in program.log] == []
