import pytest

from maestro_queues.engine import AddItems
from tests.engine import diagrams as d
from tests.engine.driver import MemoryRun, failing, program_of, returning

ROWS = [{"reference": "A"}, {"reference": "B"}]
BINDINGS = d.tag(
    "u:bindings", d.tag("u:binding", id="qn", name="name", default="parcels"), d.tag("u:binding", id="unset")
)


def add(type="CreateQueueItem", id="add", **rows):
    return d.node("sendTask", id, d.typed(f"Orchestrator.{type}", **rows))


def run_of(node, *parts, handlers=None, **variables):
    return MemoryRun(d.process(BINDINGS, f"start > {node.id} > end", node, *parts), handlers, variables, reload=True)


def request_of(node, **variables):
    (request,) = run_of(node, **variables).requested(AddItems)
    return request


def test_envelope_adds_one_item_to_the_bound_queue():
    envelope = {
        "SpecificContent": "=vars.parcel",
        "Priority": "High",
        "Reference": "=vars.parcel.code",
        "DueDate": None,
    }
    request = request_of(add(context={"name": "=bindings.qn"}, inputs={"ItemData": envelope}), parcel={"code": "P1"})
    assert (request.queue, request.single, request.wait) == ("parcels", True, False)
    assert request.items == [
        {"SpecificContent": {"code": "P1"}, "Priority": "High", "Reference": "P1", "DueDate": None}
    ]


@pytest.mark.parametrize(
    "rows",
    [
        {"context": {"queueName": "q"}, "inputs": {"ItemData": {"Reference": "=vars.n"}}},
        {"context": {"queue": "q", "itemData": '{"Reference": "=vars.n"}'}},
        {"context": {"queueName": "q"}, "inputs": {"Reference": "=vars.n"}},
        {"context": {"queueName": "q"}, "inputs": {"ItemData": "=js:JSON.stringify({Reference: vars.n})"}},
    ],
)
def test_older_forms_add_the_same_item(rows):
    request = request_of(add(**rows), n="P1")
    assert (request.queue, request.items) == ("q", [{"Reference": "P1"}])


@pytest.mark.parametrize(
    "node",
    [
        d.node("serviceTask", "bulk_add"),
        add(inputs={"ItemData": "=vars.sourceItems"}),
        add(id="bulk_add", inputs={"ItemData": {}}),
        add("BulkAddQueueItems", inputs={"QueueItems": "=vars.sourceItems"}),
    ],
)
def test_list_is_a_bulk_add_and_an_unset_source_is_empty(node):
    request = request_of(node, sourceItems=ROWS)
    assert (request.queue, request.items, request.single, request.all_or_nothing) == (None, ROWS, False, None)
    assert request_of(node).items == []


def test_fetch_source_may_return_the_items_themselves():
    run = MemoryRun(d.process("start > fetch_source > bulk_add"), {"fetch_source": returning(ROWS)})
    assert run.requested(AddItems)[0].items == ROWS


@pytest.mark.parametrize(("commit", "together"), [("AllOrNothing", True), ("ProcessAllIndependently", False)])
def test_bulk_type_chooses_how_to_commit(commit, together):
    node = add("BulkAddQueueItems", inputs={"ItemData": "=vars.rows", "CommitType": commit})
    assert request_of(node, rows=ROWS).all_or_nothing is together


def test_waiting_add_maps_the_output_or_raises_a_catchable_error():
    node = add("CreateAndWaitForQueueItem", inputs={"ItemData": {"n": 1}}, outputs={"out": "=result.Output"})
    caught = d.boundary("caught", "add", d.error())
    run = run_of(node, caught, handlers={"add": returning({"Output": {"ok": True}})})
    assert (run.requested(AddItems)[0].wait, run.variables["out"]) == (True, {"ok": True})
    assert run_of(node, caught, handlers={"add": failing("ItemFailed")}).path[-1] == "caught"


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (add(inputs={"ItemData": "=vars.misspelt"}), "was given null to add"),
        (add("BulkAddQueueItems", inputs={"ItemData": {"n": 1}}), "needs a list of items"),
        (add("CreateAndWaitForQueueItem", inputs={"ItemData": [{}]}), "waits for one item"),
        (add(context={"name": "=vars.misspelt"}), "names its queue with an expression that has no value"),
        (add("BulkAddQueueItems", inputs={"CommitType": "Atomic"}), "has the CommitType 'Atomic'"),
    ],
)
def test_add_that_makes_no_sense_fails_and_adds_nothing(node, reason):
    run = run_of(node)
    assert reason in run.error
    assert run.served == []


def test_queue_names_are_known_before_a_run_unless_data_decides():
    names = ("=bindings.qn", "fixed", "=vars.chosen", "=bindings.unset")
    nodes = [add(id=f"add{at}", context={"name": name}) for at, name in enumerate(names)]
    program = program_of(d.process(BINDINGS, "start > end", *nodes))
    assert program.queue_names({}) == {"parcels", "fixed", None}
    assert program.queue_names({"name": "returns", "unset": "set"}) == {"returns", "fixed", "set"}
