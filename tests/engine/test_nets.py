"""The first error stays the item's failure, and the host learns what became of each."""

import pytest

from maestro_queues import failure
from maestro_queues.engine import Instance, Mark, StepError
from tests.engine import diagrams as d
from tests.engine.driver import NOW, program_of

FIRST = StepError(code="Blocked", message="The supplier is blocked", business=True)
SECOND = StepError(code="Smtp", message="The mail is down")
MAIN = "start > post > set_successful"
NETS = {
    "event subprocess": [d.event_subprocess("net", d.error(), "start_net > notify > set_failed")],
    "boundary": [d.boundary("caught", "post", d.error()), "caught > notify > set_failed"],
    "caught again": [
        d.boundary("caught", "post", d.error()),
        "caught > notify > set_failed",
        d.boundary("again", "notify", d.error()),
        "again > set_failed",
    ],
    "net under a boundary": [
        d.boundary("caught", "post", d.error()),
        "caught > notify > set_failed",
        d.event_subprocess("net", d.error(), "start_net > set_failed_2"),
    ],
}


def drive(parts, **answers):
    """The item's mark, the error that each step was shown, and the errors routed. It is reloaded at every step."""
    program, shown, routed = program_of(d.process(*parts)), {}, []
    instance = Instance.start(program)
    while True:
        instance.advance(NOW)
        routed += instance.take_errors()
        instance = Instance.restore(program, instance.snapshot())
        if instance.fault is not None:
            return instance.fault.item_mark, shown, routed
        (request,) = instance.requests.values()
        if isinstance(request, Mark):
            return request, shown, routed
        shown[request.element] = instance.error_for(request.id)
        answer = answers.get(request.element)
        (instance.fail if isinstance(answer, StepError) else instance.complete)(request.id, answer)


@pytest.mark.parametrize("net", NETS)
def test_first_error_stays_the_failure_when_a_step_of_the_net_fails(net):
    mark, shown, routed = drive([MAIN, *NETS[net]], post=FIRST, notify=SECOND)
    assert (mark.outcome, mark.failure_type, mark.reason) == ("failed", "business", FIRST.message)
    assert [(each.element, each.error, each.secondary) for each in routed] == [
        ("post", FIRST, False),
        ("notify", SECOND, True),
    ]
    assert (shown["post"], shown["notify"]["message"], shown["notify"]["element"]) == (None, FIRST.message, "post")


def test_first_error_outlives_a_condition_that_breaks_in_the_net():
    net = d.event_subprocess("net", d.error(), d.flow("start_net", "set_failed", "=vars.none.Trim() == 'x'"))
    mark, _, _ = drive([MAIN, net], post=FIRST)
    assert (mark.element, mark.reason) == ("post", FIRST.message)


def test_error_on_a_path_that_may_still_succeed_is_the_failure_itself():
    parts = [MAIN, d.boundary("caught", "post", d.error()), "caught > fallback > set_successful"]
    mark, _, routed = drive(parts, post=FIRST, fallback=SECOND)
    assert (mark, [each.secondary for each in routed]) == (None, [False, False])


def test_refusal_stays_the_failure_when_the_step_that_reports_it_fails():
    gate = d.gateway("exclusive", "gate", default="set_successful")
    branch = d.flow("gate", "notify", '=vars.itemOutcome == "failure"')
    parts = ["start > post > gate > set_successful", gate, branch, "notify > set_failed"]
    mark, _, routed = drive(parts, post=failure("Blocked"), notify=SECOND)
    assert (mark.failure_type, mark.reason, routed[0].secondary) == ("business", "Blocked", True)


@pytest.mark.parametrize(
    ("catch", "named"),
    [
        ([d.boundary("caught", "post", d.error("Blocked")), "caught > set_failed"], True),
        ([d.event_subprocess("net", d.error("Blocked"), "start_net > set_failed")], True),
        ([d.boundary("caught", "post", d.error()), "caught > set_failed"], False),
        ([d.boundary("caught", "post", d.error("Other")), "caught > set_failed"], False),
    ],
)
def test_host_learns_whether_a_catch_named_the_error(catch, named):
    _, _, (routed,) = drive([MAIN, *catch], post=FIRST)
    assert (routed.named, routed.occurrence) == (named, "0")
