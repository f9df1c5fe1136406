"""Erasing leaves an item's content in no table, and cannot lead to its work being done again."""

from pathlib import Path

import pytest

from maestro_queues.errors import Conflict
from maestro_queues.store.columns import metadata
from tests.engine import diagrams as d
from tests.runtime.projects import kept_databases, kind, own_imports, perform, project  # noqa: F401

HANDLERS = """
import logging

@handler("pay", once=True)
def pay(task):
    name = task.item.specific_data["name"]
    logging.getLogger(__name__).warning("Paying %s", name)
    task.attach(f"{name}.txt", name.encode())
    return success({"paid": name})

@handler("post", idempotent=True)
def post(task):
    if (name := task.item.specific_data["name"]) != "Kept":
        raise RuntimeError(f"No account for {name}")
"""
REVIEW = d.node(
    "userTask", "review", d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"to": "=vars.queueItem.name"}})
)


def tables_with(maestro, text):
    with maestro.workspace.database.read() as tx:
        return {table.name for table in metadata.sorted_tables if text in repr(tx.execute(table.select()).all())}


def test_no_table_keeps_a_planted_value(project):  # noqa: F811
    maestro = project(
        d.process("start > pay > review > post > set_successful > end", REVIEW),
        "pause_after_failures = 1",
        handlers=HANDLERS,
        dispatcher=d.process("start > fetch_source > bulk_add > end"),
        feeding='source = "rows.csv"\nsettle = "0s"',
        files={"rows.csv": "reference,name\nA,Kept\nB,Planted\n"},
    )
    dispatch = maestro.dispatch("load")
    maestro.drain()
    for task in maestro.tasks():
        maestro.complete(task, note=task.item_id == maestro.items("work")[1].id and "Planted too")
        maestro.drain()
    item = maestro.items("work")[1]
    maestro.act(item, "comment", text="Called Planted")
    maestro.act(item, "retry", finished_steps="resume")
    with pytest.raises(Conflict, match="is new"):
        maestro.act(item, "erase")
    maestro.act(item, "abandon", reason="Planted has left")
    reached = {"items", "events", "instances", "item_steps", "comments", "closed_tasks", "attachments", "source_rows"}
    assert tables_with(maestro, "Planted") >= reached | {"queues"}

    erased = maestro.act(item, "erase")
    maestro.workspace.attachments.sweep_all()
    assert tables_with(maestro, "Planted") == set()
    assert [file.read_bytes() for file in Path(maestro.workspace._attachments_location).glob("*/*")] == [b"Kept"]
    assert (erased.status, erased.reference, erased.specific_data) == ("abandoned", "B", {})
    assert [(row["name"], row["status"]) for row in maestro.results(dispatch)] == [
        ("Kept", "successful"),
        ("", "abandoned"),
    ]
    assert maestro.history(item)[-1].kind == "erased" and "pay" in maestro.instances_of(item)[0].path
    for mended in ({}, {"payload": {"name": "Kept"}}):
        with pytest.raises(Conflict, match="has been erased"):
            maestro.act(item, "retry", finished_steps="repeat", **mended)
    with pytest.raises(Conflict, match="reference"):
        maestro.add("work", {"name": "Kept"}, reference="B")


def test_content_stays_while_an_instance_or_a_doubt_needs_it(project):  # noqa: F811
    maestro = project(d.process("start > per_item_action > set_successful > review > end", REVIEW))
    maestro.replace("per_item_action", lambda task: None)
    marked = perform(maestro, {"name": "A"})
    with pytest.raises(Conflict, match="still holds"):
        maestro.act(marked, "erase")
    cut_off = maestro.add("work", {"name": "B"}, reference="B")
    maestro.replace("per_item_action", lambda task: maestro.act(cut_off, "abandon") and None)
    maestro.drain()
    with pytest.raises(Conflict, match="in doubt"):
        maestro.act(cut_off, "erase")
    assert [each.specific_data for each in maestro.items("work")] == [{"name": "A"}, {"name": "B"}]
