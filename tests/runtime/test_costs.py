"""Costs that must not grow: of a step with its instance's size, and of a wake-up with the number of idle queues."""

from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace

import pytest
from sqlalchemy import Engine, event, func, select

from maestro_queues import defer
from maestro_queues.engine.instance import Instance
from maestro_queues.runtime.held_values import held_by
from maestro_queues.runtime.settle import accept
from maestro_queues.runtime.tables import state_entries
from maestro_queues.store import transaction
from maestro_queues.store.connect import DatabaseUnavailable
from tests.engine import diagrams as d
from tests.runtime.long_loops import SHAPES
from tests.runtime.projects import perform, sqlite_only


@contextmanager
def counting(monkeypatch):
    """The size of each statement's values, and the instances restored from it."""
    counts, send, restore = SimpleNamespace(statements=[], restores=0), transaction.send, Instance.restore

    def count(values):
        counts.statements.append(len(str(values)))

    def sent(connection, calls, **how):
        for call in calls:
            count(call.rows)
        send(connection, calls, **how)

    def restored(*arguments, **settings):
        counts.restores += 1
        return restore(*arguments, **settings)

    def watch(connection, cursor, statement, values, *_):
        count(values)

    with monkeypatch.context() as patch:
        patch.setattr(transaction, "send", sent)
        patch.setattr(Instance, "restore", restored)
        event.listen(Engine, "before_cursor_execute", watch)
        try:
            yield counts
        finally:
            event.remove(Engine, "before_cursor_execute", watch)


def entries(maestro):
    with maestro.workspace.database.read() as tx:
        return tx.execute(select(func.count()).select_from(state_entries)).scalar()


@pytest.mark.parametrize(
    ("kind", "name"), [*(("sqlite", name) for name in SHAPES), ("postgresql", "create-and-wait, all at once")]
)
def test_a_loop_does_not_write_or_read_its_list_in_every_round(
    kind, name, kept_databases, tmp_path, own_imports, monkeypatch
):
    shape, rounds, padding = SHAPES[name], 24, 1000
    with shape.project(tmp_path, kept_databases(kind)) as maestro:
        with counting(monkeypatch) as counts:
            shape.run(maestro, rounds, padding)
        assert entries(maestro) == 0
    # The first few checkpoints write it whole, and so does the end.
    assert 0 < sum(size > rounds * padding for size in counts.statements) <= 10
    assert counts.restores <= 5


def waiting_in_a_loop(project):
    """Ten of twenty large rounds have run, each after a message."""
    maestro = project(
        d.process(
            "start > line > set_successful",
            d.variables(d.variable("itemOutput", "json"), d.variable("sums", "array")),
            d.subprocess(
                "line",
                d.each("=vars.queueItem.lines", sequential=True),
                d.mapping(sums="=vars.paid"),
                "start_line > go > pay",
                d.catch("go", d.message("go")),
            ),
        )
    )
    maestro.calls = maestro.replace("pay", lambda task: {"paid": f"voucher-{task.iterator['loopCounter']}"})
    for _ in range(10):
        maestro.send("go")
    item = perform(maestro, {"lines": [f"{n}" * 400 for n in range(20)]})
    assert (len(maestro.calls), item.status) == (10, "in_progress")
    assert entries(maestro) > 5
    return maestro, item


def test_a_large_state_is_read_whole_and_goes_on_after_a_restart_and_a_lost_commit(project, monkeypatch):
    maestro, item = waiting_in_a_loop(project)
    instance = maestro.instance(item)
    assert (instance.variables["paid"], instance.active, instance.path.count("pay")) == ("voucher-9", ["go"], 10)
    with maestro.workspace.database.read() as tx:
        assert all(f"voucher-{n}" in str(held_by(tx, [item.id])) for n in range(10))

    def fail_once(tx, run, answer, *rest):
        accept(tx, run, answer, *rest)
        if answer.result == {"paid": "voucher-15"} and not failures:
            failures.append(answer)
            raise DatabaseUnavailable("It is down.")

    failures = []
    monkeypatch.setattr("maestro_queues.worker.commit.accept", fail_once)
    for _ in range(10):
        maestro.send("go")
    maestro.drain()
    assert maestro.instance(item).variables["sums"] == [f"voucher-{n}" for n in range(20)]
    assert (maestro.item(item).status, len(maestro.calls), len(failures), entries(maestro)) == ("successful", 20, 1, 0)


@sqlite_only
def test_cancelling_keeps_a_large_states_variables_and_removes_its_entries(project):
    maestro, item = waiting_in_a_loop(project)
    maestro.cancel(item)
    assert (maestro.instance(item).variables["paid"], entries(maestro)) == ("voucher-9", 0)


def test_a_wake_up_asks_nothing_about_queues_that_have_no_work_now(project, monkeypatch):
    limits = 'max_running = 2\nrate_limit = "9/1m"\nexclusive_by = "vendor"\n'
    idle = "".join(f'[queues.idle{n}]\nperformer = "performer.bpmn"\n{limits}' for n in range(12))
    maestro, seen = project(settings=idle), []
    maestro.add("idle0", reference="later", postpone_until="2999-01-01")
    maestro.pause("idle1")
    maestro.add("idle1", reference="paused")

    def step(task):
        seen.append(len(counts.statements))
        return defer("0s") if task.item.postponements < 6 else None

    maestro.replace("per_item_action", step)
    with counting(monkeypatch) as counts:
        assert perform(maestro).postponements == 6
    # The fewest, since the heartbeat and the duties send statements too.
    assert min(after - before for before, after in pairwise(seen)) < 20
