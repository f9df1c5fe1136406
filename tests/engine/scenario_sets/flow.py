"""Gateways, subprocesses, links and terminate."""

from tests.engine import diagrams as d
from tests.engine.driver import failing


def person(id):
    return d.node("userTask", id)


def scenario_exclusive_gateway_takes_the_first_true_flow_and_the_default_last(start):
    diagram = d.process(
        "start > gate > end_other",
        d.gateway("exclusive", "gate", default="end_other"),
        d.flow("gate", "end_large", "=vars.n > 10"),
        d.flow("gate", "end_positive", "=vars.n > 0"),
    )
    ends = [start(diagram, inputs={"n": n}).path[-1] for n in (20, 5, 0)]
    assert ends == ["end_large", "end_positive", "end_other"]


def scenario_gateway_with_no_flow_to_take_faults(start):
    run = start(d.process("start > gate", d.gateway("exclusive", "gate"), d.flow("gate", "end", "=false")))
    assert run.status == "faulted"
    assert "No condition on the flows that leave 'gate' is true" in run.error


def scenario_condition_that_cannot_be_evaluated_reaches_no_handler(start):
    diagram = d.process(
        "start > gate > end_other",
        d.gateway("exclusive", "gate", default="end_other"),
        d.flow("gate", "end", "=vars.flag"),
        d.event_subprocess("net", d.error(), "start_net > end_net"),
    )
    run = start(diagram, inputs={"flag": "false"})
    assert (run.status, run.path) == ("faulted", ["start", "gate"])
    assert "true or false is needed" in run.error


def scenario_parallel_join_waits_for_every_branch(start):
    gates = [d.gateway("parallel", id) for id in ("fork", "join")]
    run = start(d.process("start > fork > a > join > after > end", "fork > b > join", person("b"), *gates))
    assert (run.waiting, "after" in run.path) == (["b"], False)
    run.decide("b")
    assert (run.status, run.path[-3:]) == ("completed", ["join", "after", "end"])


def scenario_two_tokens_on_one_flow_do_not_satisfy_a_parallel_join(start):
    diagram = d.process(
        "start > fork > a > merge > join > end",
        "fork > b > merge",
        "fork > c > join",
        "fork > e > c",
        person("c"),
        d.gateway("exclusive", "merge"),
        *(d.gateway("parallel", id) for id in ("fork", "join")),
    )
    run = start(diagram)
    assert "join" not in run.path
    run.decide("c")
    assert (run.status, run.path.count("end")) == ("waiting", 1)
    run.decide("c")
    assert (run.status, run.path.count("end")) == ("completed", 2)


def scenario_task_with_two_outgoing_flows_forks_and_one_with_two_incoming_runs_twice(start):
    run = start(d.process("start > a > b > last > end", "a > c > last"))
    assert (run.status, run.path.count("last")) == ("completed", 2)


def scenario_conditional_flows_leave_a_task(start):
    diagram = d.process(
        "start > work > end_none",
        d.node("serviceTask", "work", default="work-end_none"),
        d.flow("work", "end_a", "=vars.n > 1"),
        d.flow("work", "end_b", "=vars.n > 2"),
    )
    assert [start(diagram, inputs={"n": n}).path[2:] for n in (1, 3)] == [["end_none"], ["end_a", "end_b"]]


def _inclusive(*parts):
    return d.process(
        "start > fork",
        d.flow("fork", "a", "=vars.n > 0"),
        d.flow("fork", "b", "=vars.n > 1"),
        d.flow("fork", "c", "=vars.n > 2"),
        "a > join > end",
        "c > join",
        person("b"),
        *(d.gateway("inclusive", id) for id in ("fork", "join")),
        *parts,
    )


def scenario_inclusive_join_waits_only_for_the_branches_taken(start):
    assert start(_inclusive("b > join"), inputs={"n": 1}).path == ["start", "fork", "a", "join", "end"]
    run = start(_inclusive("b > join"), inputs={"n": 2})
    assert "join" not in run.path
    run.decide("b")
    assert (run.status, run.path.count("join")) == ("completed", 1)


def scenario_inclusive_join_goes_on_when_a_branch_ends_elsewhere(start):
    run = start(_inclusive("b > join", d.boundary("late", "b", d.timer("PT1H")), "late > end_late"), inputs={"n": 2})
    assert "join" not in run.path
    run.skip(3600)
    assert (run.status, run.path[-2:]) == ("completed", ["join", "end"])


def scenario_inclusive_join_waits_for_what_can_come_by_a_boundary_and_a_link(start):
    parts = [d.boundary("late", "b", d.timer("PT1H")), "b > end_b", "late > jump", "land > join"]
    links = [d.node("intermediateThrowEvent", "jump", d.link("L")), d.catch("land", d.link("L"))]
    run = start(_inclusive(*parts, *links), inputs={"n": 2})
    assert "join" not in run.path
    run.skip(3600)
    assert (run.status, run.path.count("join")) == ("completed", 1)


def scenario_join_that_can_never_fire_is_a_deadlock(start):
    diagram = d.process(
        "start > gate > a > join > end",
        d.flow("gate", "b", "=false"),
        "b > join",
        d.gateway("exclusive", "gate"),
        d.gateway("parallel", "join"),
        d.event_subprocess("remind", d.timer("R/PT1H"), "start_remind > end_remind", interrupting=False),
    )
    run = start(diagram)
    assert (run.status, run.waiting) == ("faulted", [])
    assert "stuck at 'join'" in run.error


def scenario_subprocess_ends_with_its_last_token(start):
    inner = d.subprocess("inner", "start_inner > a > end_a", "start_inner > b > end_b", person("b"))
    run = start(d.process("start > outer > end", d.subprocess("outer", "start_outer > inner > end_outer", inner)))
    assert run.waiting == ["b"]
    run.decide("b")
    assert (run.status, run.path[-3:]) == ("completed", ["end_b", "end_outer", "end"])


def scenario_empty_subprocess_and_manual_task_pass_the_token_on(start):
    run = start(d.process("start > empty > note", d.subprocess("empty"), d.node("manualTask", "note")))
    assert (run.status, run.path) == ("completed", ["start", "empty", "note"])


def scenario_link_continues_at_its_catch(start):
    links = [d.node("intermediateThrowEvent", "jump", d.link("L")), d.catch("land", d.link("L"))]
    run = start(d.process("start > jump", "land > after > end", *links))
    assert (run.status, run.path) == ("completed", ["start", "jump", "land", "after", "end"])


def scenario_terminate_ends_every_token_of_the_process(start):
    stop = d.node("endEvent", "stop", d.terminate())
    inner = d.subprocess("inner", "start_inner > slow > end_inner", person("slow"))
    run = start(d.process("start > inner > end", "start > quick > stop", person("quick"), stop, inner))
    run.decide("quick")
    assert (run.status, run.waiting, run.path[-1]) == ("completed", [], "stop")


def scenario_terminate_in_a_subprocess_ends_only_that(start):
    stop = d.node("endEvent", "stop", d.terminate())
    inner = d.subprocess("inner", "start_inner > slow", "start_inner > a > stop", person("slow"), stop)
    run = start(d.process("start > inner > after > end", "start > other", person("other"), inner))
    assert (run.waiting, run.path[-3:]) == (["other"], ["stop", "after", "end"])


def scenario_terminate_in_an_event_subprocess_ends_the_scope_around_it(start):
    stop = d.node("endEvent", "stop", d.terminate())
    watch = d.event_subprocess("watch", d.timer("PT1H"), "start_watch > stop", stop, interrupting=False)
    run = start(d.process("start > slow > end", person("slow"), watch))
    run.skip(3600)
    assert (run.status, run.waiting, run.path[-1]) == ("completed", [], "stop")


def scenario_skip_condition_skips_the_step_and_its_rows(start):
    diagram = d.process("start > work > end", d.job("work", skip="=vars.n > 1", outputs={"ran": "=true"}))
    skipped = start(diagram, {"work": failing("Ran")}, {"n": 2})
    assert (skipped.status, skipped.variables.get("ran")) == ("completed", None)
    assert start(diagram, inputs={"n": 1}).variables["ran"] is True


def scenario_elements_may_have_the_names_of_spiffs_own_tasks(start):
    run = start(d.process("Start > End > Root", d.node("startEvent", "Start"), d.node("endEvent", "Root")))
    assert (run.status, run.path) == ("completed", ["Start", "End", "Root"])
