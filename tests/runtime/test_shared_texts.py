"""What instances have in common is stored once, is read back whole, and holds nothing of any item's."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.runtime.records import get_instance
from maestro_queues.runtime.shared_texts import MOST_PER_DEPLOYMENT, share
from maestro_queues.runtime.tables import instances, shared_texts
from maestro_queues.runtime.takeover import as_stored
from tests.engine import diagrams as d
from tests.runtime.projects import perform, sqlite_only


def stored(database):
    with database.read() as tx:
        return {row.key: row.content for row in tx.execute(select(shared_texts))}


def test_later_instances_store_only_keys_and_read_as_the_first_does(project):
    maestro = project(d.process("start > pay > set_successful > end"))
    database, rows, running = maestro.workspace.database, [], []

    def pay(task):
        with database.read() as tx:
            row = tx.execute(select(instances).where(instances.c.item_id == task.item.id)).one()
            rows.append(row)
            running.append(get_instance(tx, row.id, whole=True))

    maestro.replace("pay", pay)
    ended = [maestro.instance(perform(maestro, {"note": name}, reference=name)) for name in ("Ada", "Bob", "Cy")]
    with database.read() as tx:
        trail = tx.execute(select(instances.c.trail).where(instances.c.id == ended[2].id)).scalar()
    assert stored(database).keys() == {rows[2].state, rows[2].steps, trail}
    assert [(each.active, each.variables["queueItem"]) for each in running] == [
        (["pay"], {"note": "Ada"}),
        (["pay"], {"note": "Bob"}),
        (["pay"], {"note": "Cy"}),
    ]
    assert ended[0].path == ended[2].path == ["start", "pay", "set_successful", "end"]
    assert ended[0].flows == ended[2].flows != []


def test_a_step_that_is_cut_off_in_a_shared_state_is_in_doubt(project):
    maestro = project(d.process("start > pay > set_successful > end"))
    database, rows = maestro.workspace.database, []

    def pay(task):
        if task.item.reference == "cut off":
            with database.write() as tx:
                rows.append(tx.execute(select(instances).where(instances.c.item_id == task.item.id)).one())
                [found] = as_stored(tx, rows, SimpleNamespace(served={rows[0].deployment_id: None}), None)
                rows.append(found)
                cancel_instance(tx, rows[0].id)

    maestro.replace("pay", pay)
    for reference in ("first", "second"):
        perform(maestro, reference=reference)
    item = perform(maestro, reference="cut off")
    assert {rows[0].state, rows[0].steps} <= stored(database).keys()
    assert rows[1].steps["started"] == ["1"]
    assert (item.status, item.in_doubt, maestro.instance(item).path) == ("abandoned", "pay", ["start", "pay"])


@sqlite_only
@pytest.mark.parametrize(
    "parts",
    [
        [d.node("startEvent", "start", d.mapping(copy="=vars.queueItem.names"))],
        [d.node("task", "pay", d.each("=vars.queueItem.names"))],
    ],
    ids=["variable", "loop"],
)
def test_a_first_state_that_holds_an_items_data_is_not_shared(project, parts):
    maestro = project(d.process("start > pay > set_successful > end", d.variables(d.variable("copy", "array")), *parts))
    maestro.replace("pay", lambda task: None)
    assert perform(maestro, {"names": ["Lovelace"]}).status == "successful"
    assert not any("Lovelace" in text or "tokens" in text for text in stored(maestro.workspace.database).values())


def test_no_key_is_used_before_its_text_is_committed(database):
    with suppress(LookupError), database.write() as tx:
        assert share(tx, 1, "[1]") == "[1]"
        with suppress(LookupError), tx.savepoint():
            raise LookupError
        assert [share(tx, 1, "[2]"), share(tx, 1, "[1]")] == ["[2]", "[1]"]
        raise LookupError
    with database.write() as tx:
        assert [share(tx, 1, "[1]"), share(tx, 1, "[1]")] == ["[1]", "[1]"]
    with database.write() as tx:
        key = share(tx, 1, "[1]")
    assert stored(database) == {key: "[1]"}


def test_a_deployment_shares_only_so_many_texts(database):
    for first in (0, 1000):
        with database.write() as tx:
            for number in range(first, first + 2 * MOST_PER_DEPLOYMENT):
                assert share(tx, 1, f"[{number}]") == f"[{number}]"
    assert len(stored(database)) == MOST_PER_DEPLOYMENT
