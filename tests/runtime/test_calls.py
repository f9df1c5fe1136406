"""Called processes on the real runtime: their versions, their handlers and the record of their steps."""

from maestro_queues import defer
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.runtime.projects import perform, sqlite_only

MAIN = e.process("start > c > outcome_gate", e.call("c", "Pay"), *e.GATE)


def paying(amount):
    parts = [
        "start > pause > report > end",
        d.catch("pause", d.timer("PT1H")),
        d.assign("report", itemOutput={"source": f'={{"paid": {amount}}}'}),
    ]
    return {"pay.bpmn": e.file(Pay=parts)}


def test_an_instance_finishes_on_the_called_version_that_it_began_with(project):
    maestro = project(MAIN, files=paying(1))
    first = perform(maestro)
    maestro = project(MAIN, files=paying(2))
    second = perform(maestro, reference="B")
    maestro.advance(hours=2)
    maestro.drain()
    assert [maestro.item(each).output for each in (first, second)] == [{"paid": 1}, {"paid": 2}]


@sqlite_only
def test_a_handler_or_a_stand_in_takes_the_place_of_the_process(project):
    handlers = '@handler("c")\ndef c(task): return success({"by": "handler"})'
    assert perform(project(MAIN, files=paying(1), handlers=handlers)).output == {"by": "handler"}
    maestro = project(MAIN, files=paying(1))
    maestro.replace("c", returns={"itemOutput": {"by": "test"}})
    assert perform(maestro, reference="B").output == {"by": "test"}


@sqlite_only
def test_each_call_of_a_step_has_its_own_record(project):
    main = e.process("start > a > b > confirm > outcome_gate", e.call("a", "Pay"), e.call("b", "Pay"), *e.GATE)
    handlers = '@handler("pay", once=True)\ndef pay(task): ...\n@handler("confirm")\ndef confirm(task): ...'
    maestro = project(main, files={"pay.bpmn": e.file(Pay=["start > pay > end"])}, handlers=handlers)
    paid = maestro.replace("pay")
    maestro.replace("confirm", lambda task: None if task.item.postponements else defer("1m"))
    item = perform(maestro)
    maestro.advance(hours=1)
    maestro.drain()
    assert maestro.item(item).status == "successful"
    assert [task.element for task in paid] == ["a/pay", "b/pay"]
    assert len({task.idempotency_key for task in paid}) == 2


@sqlite_only
def test_a_queue_chooses_one_of_a_files_processes(project):
    both = e.file(
        **{
            name: ["start > r > outcome_gate", d.assign("r", itemOutput=f'={{"by": "{name}"}}'), *e.GATE]
            for name in "AB"
        }
    )
    toml = '[queues.work]\nperformer = "both.bpmn#B"\n[queues.other]\nperformer = "both.bpmn#A"\n'
    maestro = project(files={"both.bpmn": both, "maestro.toml": toml})
    other = maestro.add("other", reference="A")
    assert perform(maestro).output == {"by": "B"}
    assert maestro.item(other).output == {"by": "A"}
