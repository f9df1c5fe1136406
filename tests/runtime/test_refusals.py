"""Refusals, failure nets and loop keys on the real runtime, as handlers and operators meet them."""

import json
from datetime import timedelta
from hashlib import sha256
from types import SimpleNamespace

import pytest
from sqlalchemy import update

from maestro_queues import failure, success
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.queues.tables import item_steps, items
from tests.engine import diagrams as d
from tests.runtime.projects import perform, sqlite_only

RETRIES = 'max_retries = 1\nretry_delay = "0s"'
GATE = (
    d.gateway("exclusive", "gate", default="set_successful"),
    "gate > set_successful",
    d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
    d.flow("gate", "postpone", '=vars.itemOutcome == "defer"'),
)
STEPS = """
    @handler("check")
    def check(task):
        return failure("Blocked")

    @handler("pay")
    def pay(task):
        task.log("paid")
        return success()

    @handler("tidy", always=True)
    def tidy(task):
        task.log("tidied")
        return success()
"""


def logged(maestro, item):
    return [event.message for event in maestro.logs(item)]


def test_refused_item_is_not_paid_and_its_path_says_so(project):
    maestro = project(d.process("start > check > pay > tidy > gate", *GATE), handlers=STEPS)
    item = perform(maestro)
    assert (item.status, item.failure.reason) == ("failed", "Blocked")
    assert {"paid", "tidied"} & set(logged(maestro, item)) == {"tidied"}
    instance = maestro.instance(item)
    assert (maestro.skipped(item), instance.steps[1:4]) == (
        ["pay"],
        [("check", "refused"), ("pay", "skipped"), ("tidy", None)],
    )
    picture = picture_of_run(SimpleNamespace(read=maestro.workspace.database.read), instance)
    assert 'class="skipped" data-element="pay"' in picture


def test_refusal_stands_while_its_instance_is_parked(project):
    wait = d.catch("wait", d.timer("PT1H"))
    maestro = project(d.process("start > check > wait > pay > tidy > gate", wait, *GATE), handlers=STEPS)
    item = perform(maestro)
    assert maestro.instance(item).steps[1] == ("check", "refused")
    maestro.advance(timedelta(hours=2))
    maestro.drain()
    assert (maestro.item(item).status, maestro.skipped(item)) == ("failed", ["pay"])
    assert "tidied" in logged(maestro, item)


@sqlite_only
@pytest.mark.parametrize("kind_of", ["def", "async def"])
def test_typed_task_that_yields_a_failure_fails_its_item(project, kind_of):
    handlers = f"@handler('post')\n{kind_of} post(task):\n    yield success()\n    yield failure('Line 2')\n"
    item = perform(project(d.process("start > post > gate", d.job("post"), *GATE), handlers=handlers))
    assert (item.status, item.failure.reason) == ("failed", "Line 2")


@sqlite_only
def test_deferral_stands_when_a_gateway_lacks_what_a_skipped_step_would_have_given(project):
    needs_score = d.flow("pay", "gate", "=vars.score.Trim() == 'high'")
    maestro = project(d.process("start > check > pay", needs_score, *GATE), handlers=STEPS)
    maestro.replace("check", returns={"itemOutcome": "defer", "postponeUntil": "1h"})
    item = perform(maestro)
    assert (item.status, item.postponements) == ("new", 1)
    assert "later_fault" in [event.kind for event in maestro.history(item)]


def test_first_error_is_the_failure_and_the_nets_own_is_in_the_history(project):
    handlers = """
        @handler("post")
        def post(task):
            raise BusinessError("The supplier is blocked")

        @handler("notify")
        def notify(task):
            raise ConnectionError(f"No mail about {task.error['element']}: {task.error['message']}")
    """
    net = d.event_subprocess("net", d.error(), "start_net > notify > set_failed_2")
    maestro = project(d.process("start > post > gate", net, *GATE), RETRIES, handlers=handlers)
    item = perform(maestro)
    assert (item.attempt, item.failure.type, item.failure.reason) == (1, "business", "The supplier is blocked")
    assert any("No mail about post: The supplier is blocked" in event.message for event in maestro.history(item))


@pytest.mark.parametrize("begun_earlier", [False, True])
def test_loop_keys_follow_their_elements_unless_the_item_began_with_others(project, begun_earlier):
    handlers = """
        import json

        @handler("open_lines", idempotent=True)
        def open_lines(task):
            return {"lines": ["L1", "L2"][task.item.postponements :]}

        @handler("pay", idempotent=True)
        def pay(task):
            task.log(json.dumps([task.iterator["item"], task.idempotency_key]))
            if task.iterator["item"] == "L2" and not task.item.postponements:
                return defer("1h")
    """
    loop = d.node("serviceTask", "pay", d.each("=vars.lines", sequential=True))
    maestro = project(d.process("start > open_lines > pay > gate", loop, *GATE), handlers=handlers)
    item = perform(maestro)
    if begun_earlier:
        with maestro.workspace.database.write() as tx:
            tx.execute(update(items).values(keys_by_position=True))
            # The first release kept no record of steps.
            tx.execute(item_steps.delete())
    maestro.advance(timedelta(hours=2))
    maestro.drain()
    first, second, again = [json.loads(line)[1] for line in logged(maestro, item) if line.startswith('["L')]
    by_position = sha256(f"{item.key}\npay\n0.0".encode()).hexdigest()[:32]
    assert (first != second, again) == (True, by_position if begun_earlier else second)


@pytest.mark.parametrize(
    ("words", "lines", "status"),
    [("", "AB", "failed"), ("once=True", "ABB", "successful"), ("idempotent=True", "ABAB", "successful")],
)
def test_a_flow_back_to_a_loop_does_not_pay_a_line_twice(project, words, lines, status):
    diagram = d.process(
        "start > pay > gate > set_successful > end",
        d.node("serviceTask", "pay", d.each('["A", "B"]', sequential=True)),
        d.gateway("exclusive", "gate", default="set_successful"),
        d.flow("gate", "pay", '=vars.itemOutcome == "failure"'),
    )
    maestro, paid = project(diagram, "", handlers=f"pay = handler('pay', {words})(lambda task: None)"), []

    def pay(task):
        paid.append((task.iterator["item"], task.idempotency_key))
        return failure("Blocked") if len(paid) == 2 else success()

    maestro.replace("pay", pay)
    assert (perform(maestro).status, "".join(line for line, _ in paid), len(set(paid))) == (status, lines, 2)
