"""Queue nodes: one item, a list in batches, all-or-nothing, and waiting for an item."""

import pytest

from maestro_queues import BusinessError, TechnicalError, success
from maestro_queues.errors import Invalid
from maestro_queues.lint.checking import lint_performer
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.add import MAX_BATCH
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.intervene import delete_item
from maestro_queues.queues.queue import UnknownQueue
from maestro_queues.runtime import adds, settle
from maestro_queues.runtime.cancel import abandon_item
from maestro_queues.runtime.preview import preview_dispatch
from maestro_queues.store.connect import DatabaseUnavailable
from tests.engine import diagrams as d
from tests.runtime.projects import kinds, net, perform, sqlite_only

MARKS = d.process("start > set_successful")
BULK = d.process("start > bulk_add > end")
FROM_FILE = d.process("start > fetch_source > bulk_add > end")
WHOLE = 'commit = "all-or-nothing"\n'
CHILDREN = '[queues.child]\nperformer = "child.bpmn"\nmax_retries = 2\nretry_delay = "1m"'
CHILD = {"child.bpmn": d.process("start > do_child > set_successful")}


def add_node(item, *children, queue=None, type="CreateQueueItem", **outputs):
    rows = d.typed(
        f"Orchestrator.{type}", context=queue and {"queueName": queue}, inputs={"ItemData": item}, outputs=outputs
    )
    return d.node("sendTask", "add", rows, *children)


def one_by_one(*parts):
    return d.process("start > add > end", add_node("=iterator.item", d.each("=vars.rows", sequential=True)), *parts)


def parent(*parts, type="CreateAndWaitForQueueItem", queue="child"):
    item = {"Reference": "=vars.queueItem.child", "SpecificContent": {"n": 2}}
    node = add_node(item, queue=queue, type=type, itemOutput="=result")
    return d.process("start > add > set_successful", node, *parts)


def rows(*references):
    return [{"reference": reference} for reference in references]


def references(maestro, queue="work"):
    return [item.reference for item in maestro.items(queue)]


def counts(dispatch):
    return dispatch.read, dispatch.added, dispatch.duplicates, [each.row for each in dispatch.report.rejected]


@pytest.mark.parametrize("dispatcher", [BULK, one_by_one()], ids=["list", "one by one"])
def test_duplicates_are_skipped_and_bad_rows_rejected(project, dispatcher):
    maestro = project(MARKS, dispatcher=dispatcher)
    inputs = dict.fromkeys(("sourceItems", "rows"), rows("A", "B", "A", None, "C"))
    first = maestro.dispatch("load", inputs)
    assert (counts(first), first.error) == ((5, 3, 1, [4]), None)
    assert counts(maestro.dispatch("load", inputs)) == (5, 0, 4, [4])
    assert references(maestro) == ["A", "B", "C"]


def test_long_list_is_fed_in_batches_and_reported_as_one(project, monkeypatch):
    monkeypatch.setattr(adds, "MAX_BATCH", 3)
    diagram = d.process("start > add > end", add_node("=vars.rows", report="=result"))
    maestro = project(MARKS, dispatcher=diagram)
    dispatch = maestro.dispatch("load", {"rows": rows(*"ABCD", None, *"AEFGH")})
    assert (counts(dispatch), references(maestro)) == ((10, 8, 1, [5]), list("ABCDEFGH"))
    report = maestro.instance(dispatch).variables["report"]
    assert (report["read"], report["added"], [each["row"] for each in report["rejected"]]) == (10, 8, [5])


@pytest.mark.parametrize("dispatcher", [BULK, one_by_one()], ids=["list", "one by one"])
def test_add_commits_with_its_checkpoint_so_a_lost_commit_repeats_nothing(project, monkeypatch, dispatcher):
    monkeypatch.setattr(adds, "MAX_BATCH", 2)
    monkeypatch.setattr(settle, "_ROUNDS_PER_COMMIT", 2)
    save, saves = settle.save_checkpoint, []

    def lose_the_second(tx, *arguments):
        save(tx, *arguments)
        saves.append(None)
        if len(saves) == 2:
            tx.flush()
            raise DatabaseUnavailable("The connection was lost.")

    monkeypatch.setattr(settle, "save_checkpoint", lose_the_second)
    maestro = project(MARKS, 'unique_reference = "off"', dispatcher=dispatcher)
    dispatch = maestro.dispatch("load", dict.fromkeys(("sourceItems", "rows"), rows(*"ABCDEFG")))
    assert len(saves) > 2
    assert (counts(dispatch), references(maestro)) == ((7, 7, 0, []), list("ABCDEFG"))


@pytest.mark.parametrize("spoiler", [None, "A"], ids=["bad row", "duplicate"])
def test_all_or_nothing_stores_nothing_if_one_row_fails(project, spoiler):
    maestro = project(MARKS, dispatcher=BULK, feeding=WHOLE)
    refused = maestro.dispatch("load", {"sourceItems": rows("A", "B", spoiler)})
    assert (counts(refused), references(maestro)) == ((3, 0, 0, [3]), [])
    assert "all-or-nothing" in refused.error
    assert maestro.dispatch("load", {"sourceItems": rows("A", "B")}).added == 2


@sqlite_only
def test_all_or_nothing_refuses_a_source_longer_than_a_batch(project):
    maestro = project(MARKS, dispatcher=BULK, feeding=WHOLE)
    dispatch = maestro.dispatch("load", {"sourceItems": rows(*map(str, range(MAX_BATCH + 1)))})
    assert ("15,000" in dispatch.error, references(maestro)) == (True, [])


def test_all_or_nothing_refuses_to_add_one_by_one(project):
    maestro = project(MARKS, dispatcher=one_by_one(), feeding=WHOLE)
    dispatch = maestro.dispatch("load", {"rows": rows("A", None)})
    assert ("one at a time" in dispatch.error, references(maestro)) == (True, [])


@pytest.mark.parametrize(("commit", "added"), [("", ["A", "C"]), (WHOLE, [])], ids=["per item", "all or nothing"])
def test_row_rejected_while_the_file_is_read_counts_as_in_the_dry_run(project, commit, added):
    source = {"rows.csv": "reference,priority\nA,high\nB,whenever\nC,low\n"}
    maestro = project(MARKS, dispatcher=FROM_FILE, feeding=f'{commit}source = "rows.csv"', files=source)
    preview, _ = preview_dispatch(maestro.workspace, maestro.deployments[-1])
    assert references(maestro) == []
    dispatch = maestro.dispatch("load")
    assert (counts(dispatch), references(maestro)) == ((3, len(added), 0, [3]), added)
    assert preview.as_json() == dispatch.report.as_json()


@sqlite_only
def test_dry_run_needs_a_source_file(project):
    maestro = project(MARKS, dispatcher=BULK)
    with pytest.raises(Invalid, match="maestro-queues try"):
        preview_dispatch(maestro.workspace, maestro.deployments[-1])


@sqlite_only
@pytest.mark.parametrize("dispatcher", [BULK, one_by_one()], ids=["list", "one by one"])
@pytest.mark.parametrize(
    ("feeding", "expected"), [("", (1, 0, 0, [1])), ('changed_duplicates = "skip"', (1, 0, 1, []))]
)
def test_a_duplicate_that_differs_is_a_rejected_row(project, dispatcher, feeding, expected):
    maestro = project(MARKS, dispatcher=dispatcher, feeding=feeding)
    maestro.add("work", {"n": 1}, reference="A")
    inputs = {name: [{"reference": "A", "n": 2}] for name in ("sourceItems", "rows")}
    assert counts(maestro.dispatch("load", inputs)) == expected


@sqlite_only
def test_a_dispatcher_groups_a_files_rows_once_a_day(project):
    feeding = 'source = "rows.csv"\ngroup_by = "n"\ncolumns = { reference = "{n}/{today}" }'
    maestro = project(MARKS, dispatcher=FROM_FILE, feeding=feeding, files={"rows.csv": "n,v\nA,1\nB,2\nA,3\n"})
    assert counts(maestro.dispatch("load")) == (3, 2, 0, [])
    assert maestro.items("work")[0].specific_data == {"n": "A", "lines": [{"v": "1"}, {"v": "3"}]}
    maestro.advance(days=1)
    assert counts(maestro.dispatch("load")) == (3, 2, 0, [])


def test_diagram_can_catch_a_duplicate_by_name(project):
    maestro = project(MARKS, dispatcher=one_by_one(d.boundary("again", "add", d.error("DuplicateReference"))))
    assert maestro.path(maestro.dispatch("load", {"rows": rows("A", "A", "B")}))[-1] == "again"


@pytest.mark.parametrize(
    ("payload", "type", "reason"),
    [
        ({"to": "child"}, "business", "no reference"),
        ({"to": "chil", "child": "C"}, "technical", "Did you mean 'child'"),
    ],
)
def test_performer_whose_add_is_refused_does_not_succeed(project, payload, type, reason):
    item = perform(project(parent(type="CreateQueueItem", queue="=vars.queueItem.to"), "[queues.child]"), payload)
    assert (item.status, item.failure.type) == ("failed", type)
    assert reason in item.failure.reason


def test_performer_that_adds_again_goes_on_with_the_item_that_is_there(project):
    maestro = project(parent(type="CreateQueueItem"), "[queues.child]")
    first, second = (perform(maestro, {"child": "C"}, reference) for reference in "AB")
    [child] = maestro.items("child")
    assert first.output["Id"] == second.output["Id"] == child.id
    assert "enqueued" in kinds(maestro, second)


def test_waiting_parent_follows_the_retry_chain_and_gets_the_output(project):
    def third_time(task):
        if task.item.attempt < 3:
            raise TechnicalError("Down")
        return success({"double": task.item.specific_data["n"] * 2})

    maestro = project(parent(), CHILDREN, files=CHILD)
    maestro.replace("do_child", third_time)
    item = perform(maestro, {"child": "C"})
    for _ in range(2):
        assert "of the queue 'child'" in maestro.item(item).waiting_for
        maestro.advance(minutes=2)
        maestro.drain()
    record = maestro.item(item).output
    assert (record["Status"], record["RetryNumber"], record["Output"]) == ("Successful", 2, {"double": 4})


@pytest.mark.parametrize("caught", [False, True])
def test_failed_child_raises_an_error_that_the_parent_can_catch(project, caught):
    drawn = [d.boundary("lost", "add", d.error("QueueItemFailed")), "lost > set_failed"] if caught else []
    maestro = project(parent(*drawn), CHILDREN, files=CHILD)
    maestro.replace("do_child", raises=BusinessError("Out of stock"))
    item = perform(maestro, {"child": "C"})
    assert (item.status, item.failure.type, "lost" in maestro.path(item)) == ("failed", "business", caught)
    assert item.failure.reason == "The item 'C' of the queue 'child' failed: Out of stock"


@pytest.mark.parametrize(("end", "word"), [(delete_item, "deleted"), (abandon_item, "abandoned")])
def test_parent_wakes_when_an_operator_ends_the_child(project, end, word):
    maestro = project(parent(), "[queues.child]")
    item = perform(maestro, {"child": "C"})
    [child] = maestro.items("child")
    with maestro.workspace.database.write() as tx:
        end(tx, child.id)
    maestro.drain()
    assert maestro.item(item).failure.reason.endswith(f"was {word}.")


def test_parent_of_a_child_that_has_ended_already_goes_on_at_once(project):
    maestro = project(parent(), CHILDREN, files=CHILD)
    calls = maestro.replace("do_child", returns=success({"done": True}))
    outputs = [perform(maestro, {"child": "C"}, reference).output["Output"] for reference in "AB"]
    assert (outputs, len(calls)) == ([{"done": True}] * 2, 1)


def test_item_cannot_wait_for_itself(project):
    item = perform(project(parent(queue="work")), {"child": "A"})
    assert "own item" in item.failure.reason


def test_parent_waits_for_many_children_at_once(project):
    node = add_node(
        {"Reference": "=iterator.item"},
        d.each("=vars.queueItem.parts"),
        queue="child",
        type="CreateAndWaitForQueueItem",
    )
    maestro = project(d.process("start > add > set_successful", node), CHILDREN + "\nconcurrency = 4", files=CHILD)
    calls = maestro.replace("do_child")
    item = maestro.add("work", {"parts": [f"P{n}" for n in range(80)]}, reference="A")
    maestro.drain("work")
    assert maestro.item(item).waiting_for.endswith(" more")
    assert (maestro.drain(), len(calls), maestro.item(item).status) == (81, 80, "successful")


@sqlite_only
def test_performer_may_add_to_a_queue_that_only_the_database_has(project, monkeypatch):
    adding = add_node({"Reference": "B"}, queue="later")
    maestro = project(d.process("start > add > set_successful > end", adding, net()))
    monkeypatch.setattr("maestro_queues.lint.checking.lint_performer", lint_performer)
    with pytest.raises(UnknownQueue, match="later"):
        perform(maestro)
    with maestro.workspace.database.write() as tx:
        declare_queue(tx, Declaration(name="later", policy=QueuePolicy()))
    assert maestro.drain() == 1
    assert [item.reference for item in maestro.items("later")] == ["B"]


@sqlite_only
@pytest.mark.parametrize(("named", "status"), [("=vars.added", "failed"), ("=metadata.QueueItem", "successful")])
def test_typed_mark_for_an_added_item_does_not_land_on_the_performers_own(project, named, status):
    mark = d.typed("Orchestrator.SetTransactionStatus", inputs={"QueueItem": named, "Status": "Successful"})
    adding = add_node({"Reference": "B"}, queue="other", added="=result")
    maestro = project(d.process("start > add > mark", adding, d.node("serviceTask", "mark", mark)), "[queues.other]")
    assert perform(maestro).status == status
    assert [item.status for item in maestro.items("other")] == ["new"]
