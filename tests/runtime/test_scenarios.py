"""Every engine scenario on the real runtime: straight through, and read back from the database at every checkpoint."""

import dataclasses
import itertools
from datetime import timedelta
from types import SimpleNamespace

import pytest

from maestro_queues import TechnicalError
from maestro_queues.handlers.declaration import Handler, Handlers
from maestro_queues.project.folder import Project
from maestro_queues.project.settings import DispatcherSettings, Settings
from maestro_queues.runtime import settle, takeover
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.messages import send_message
from maestro_queues.runtime.records import get_instance
from maestro_queues.runtime.start import start_dispatcher
from maestro_queues.runtime.tables import instances
from maestro_queues.runtime.task_endings import complete_task
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.clock import Clock
from maestro_queues.testing.hooks import KeepAllVariables
from maestro_queues.worker.worker import Worker
from tests.engine import diagrams as d
from tests.engine.driver import Failure, program_of
from tests.engine.scenarios import SCENARIOS


class StoredRun:
    """Each call has a new worker and a newly loaded diagram, so a wait always survives a restart."""

    def __init__(self, workspace, name, diagram, handlers=None, inputs=None):
        self.workspace, self.name, self.diagram, self.handlers = workspace, name, diagram, handlers or {}
        (workspace.project.root / name).write_bytes(diagram)
        self.project = dataclasses.replace(
            workspace.project, settings=Settings(dispatchers={name: DispatcherSettings(diagram=name)})
        )
        with workspace.database.write() as tx:
            self.id = start_dispatcher(tx, self._deploy(), trigger="a test", inputs=inputs).instance_id
        self._drain()

    def skip(self, seconds):
        self.workspace.database.clock.advance(timedelta(seconds=seconds))
        self._drain()

    def send(self, name, payload=None, correlation=None):
        with self.workspace.database.write() as tx:
            send_message(tx, self.project, name, correlation=correlation, payload=payload)
        self._drain()

    def decide(self, element, **answers):
        with self.workspace.database.write() as tx:
            task = next(t for t in list_tasks(tx) if (t.instance_id, t.element) == (self.id, element))
            complete_task(tx, task.id, answers=answers)
        self._drain()

    def _deploy(self):
        return Deployment(
            project=self.project,
            role="dispatcher",
            name=self.name,
            program=program_of(self.diagram),
            handlers=Handlers(fallback=Handler(function=self._call)),
        )

    def _call(self, task):
        try:
            return self.handlers.get(task.element, lambda step: None)(task)
        except Failure as failure:
            raise TechnicalError(str(failure), code=failure.code) from None

    def _drain(self):
        Worker(self.workspace, [self._deploy()], hooks=KeepAllVariables()).run(drain=True)
        with self.workspace.database.read() as tx:
            record = get_instance(tx, self.id, whole=True)
        self.status, self.path, self.variables = record.status, record.path, record.variables
        self.error = record.fault and record.fault["message"]
        self.waiting = sorted(wait.element for wait in record.waits)


@pytest.fixture
def reloads(monkeypatch):
    """After each checkpoint, the worker's memory of the instance is replaced by what the database holds."""
    save, seen = settle.save_checkpoint, []

    def save_and_forget(tx, run, status, *arguments):
        save(tx, run, status, *arguments)
        if status == "running":
            tx.flush()
            rows = tx.execute(instances.select().where(instances.c.id == run.id)).all()
            versions = SimpleNamespace(served={run.deployment_id: run.deployment})
            [stored] = takeover.as_stored(tx, rows, versions, run.queue)
            fresh = stored.restore(tx)
            # A restored instance always asks to be advanced once more, which would be one more checkpoint.
            fresh.driver.has_work, fresh.hooks = run.driver.has_work, run.hooks
            for field in dataclasses.fields(run):
                setattr(run, field.name, getattr(fresh, field.name))
            seen.append(run.id)

    monkeypatch.setattr(settle, "save_checkpoint", save_and_forget)
    return seen


@pytest.fixture
def start(kind, kept_databases, tmp_path):
    names = (f"diagram{number}" for number in itertools.count())
    with Workspace(Project(root=tmp_path, settings=Settings()), kept_databases(kind), clock=Clock()) as workspace:
        yield lambda *arguments, **options: StoredRun(workspace, next(names), *arguments, **options)


@pytest.mark.parametrize("kind", ["postgresql"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_straight(start, name):
    SCENARIOS[name](start)


@pytest.mark.parametrize("kind", ["sqlite"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_reloaded_at_every_checkpoint(start, reloads, name):
    SCENARIOS[name](start)


def test_there_is_a_reload_before_every_handler(start, reloads):
    seen = []
    handlers = dict.fromkeys("abc", lambda task: seen.append(len(reloads)))
    assert start(d.process("start > a > b > c > end"), handlers).status == "completed"
    assert 0 < seen[0] < seen[1] < seen[2]
