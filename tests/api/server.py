"""A real server on a loopback port, in this process."""

import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import count

import httpx
from starlette.routing import Route

from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.api.app import create_app
from maestro_queues.api.server import Server
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker


@dataclass
class Served:
    url: str
    workspace: Workspace
    stack: ExitStack
    app: object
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

    def drain(self):
        return Worker(self.workspace, load_deployments(self.workspace.project)).run(drain=True)

    def now(self):
        with self.workspace.database.read() as tx:
            return tx.now

    def skip(self, **duration):
        self.workspace.database.clock.advance(timedelta(**duration))


@cache
def _included_routers():
    return {place: route for place, route in enumerate(create_app(None).routes) if not isinstance(route, Route)}


@contextmanager
def serving(workspace, app=None):
    app = app or create_app(workspace)
    # FastAPI prepares each router at its first request, which takes longer than most tests. They hold no state.
    for place, router in _included_routers().items():
        app.routes[place] = router
    with closing(Server("127.0.0.1", 0)) as server, server.serving(app), ExitStack() as stack:
        yield Served(server.url, workspace, stack, app)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def eventually(check):
    give_up = time.monotonic() + 30
    while not (result := check()):
        assert time.monotonic() < give_up
        time.sleep(0.02)
    return result
