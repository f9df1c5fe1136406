"""A real server on a loopback port, in this process."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count

import httpx
import uvicorn

from maestro_queues.access import Role, create_token
from maestro_queues.api import create_app
from maestro_queues.runtime import Workspace


@dataclass
class Served:
    url: str
    workspace: Workspace
    stack: ExitStack
    numbers: count = field(default_factory=count)

    def token(self, role="admin", queues=None, name=None):
        with self.workspace.database.write() as tx:
            return create_token(tx, name or f"{role}-{next(self.numbers)}", Role(role), queues=queues).secret

    def client(self, role="admin", queues=None, name=None, prefix="/api/v1"):
        """With a new token of this role, or with none if the role is None."""
        headers = {"Authorization": f"Bearer {self.token(role, queues, name)}"} if role else {}
        # Plain HTTP: without verify=False, each client spends 20 ms loading certificates.
        client = httpx.Client(base_url=self.url + prefix, headers=headers, timeout=60, trust_env=False, verify=False)
        return self.stack.enter_context(client)


@contextmanager
def serving(workspace, app=None):
    server = uvicorn.Server(uvicorn.Config(app or create_app(workspace), log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.002)
        try:
            with ExitStack() as stack:
                yield Served(url, workspace, stack)
        finally:
            server.should_exit = True
            thread.join()
