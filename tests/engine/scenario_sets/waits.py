"""Timers, messages and people."""

from tests.engine import diagrams as d

REVIEW = d.node("userTask", "review")


def receive(name, reference=None, **outputs):
    inputs = {"Reference": reference} if reference else {}
    return d.typed(
        "Maestro.ReceiveMessageEvent", context={"name": name}, inputs=inputs, outputs=outputs, wrapper="event"
    )


def scenario_timer_fires_when_it_is_due_and_not_before(start):
    run = start(d.process("start > nap > end", d.catch("nap", d.timer("=vars.delay"))), inputs={"delay": "PT1H"})
    run.skip(3500)
    assert run.waiting == ["nap"]
    run.skip(100)
    assert run.status == "completed"


def scenario_timer_for_a_date_in_the_past_fires_at_once(start):
    assert (
        start(d.process("start > nap > end", d.catch("nap", d.timer("2020-01-01T00:00", "Date")))).status == "completed"
    )


def scenario_timer_whose_value_is_no_time_faults_with_the_reason(start):
    run = start(d.process("start > nap > end", d.catch("nap", d.timer("=vars.delay"))), inputs={"delay": "soon"})
    assert run.status == "faulted"
    assert "'soon' is not an ISO 8601 duration" in run.error


def scenario_boundary_timer_interrupts_a_person_or_is_withdrawn(start):
    diagram = d.process(
        "start > review > end", REVIEW, d.boundary("late", "review", d.timer("PT1H")), "late > end_late"
    )
    slow = start(diagram)
    slow.skip(3600)
    assert (slow.status, slow.waiting, slow.path[2:]) == ("completed", [], ["late", "end_late"])
    prompt = start(diagram)
    prompt.decide("review")
    assert (prompt.status, prompt.waiting, prompt.path[2:]) == ("completed", [], ["end"])


def _reminding(cycle):
    return d.process("start > review > end", REVIEW, d.boundary("nudge", "review", d.timer(cycle), interrupting=False))


def scenario_non_interrupting_timer_fires_once_and_the_work_goes_on(start):
    run = start(_reminding("PT1H"))
    run.skip(36_000)
    assert (run.waiting, run.path.count("nudge")) == (["review"], 1)


def scenario_cycle_fires_its_number_of_times(start):
    run = start(_reminding("R3/PT1H"))
    run.skip(3600)
    assert run.path.count("nudge") == 1
    run.skip(36_000)
    assert (run.waiting, run.path.count("nudge")) == (["review"], 3)


def scenario_endless_cycle_does_not_make_up_for_missed_beats(start):
    run = start(_reminding("R/PT1H"))
    run.skip(37_800)
    assert run.path.count("nudge") == 1
    run.skip(1_800)
    assert run.path.count("nudge") == 2
    run.decide("review")
    assert (run.status, run.waiting) == ("completed", [])


def scenario_event_subprocess_that_never_fired_does_not_block_the_end(start):
    run = start(
        d.process("start > work > end", d.event_subprocess("watch", d.timer("PT1H"), "start_watch > end_watch"))
    )
    assert (run.status, run.waiting, run.path) == ("completed", [], ["start", "work", "end"])


def scenario_interrupting_event_subprocess_takes_over_and_disarms_the_others(start):
    diagram = d.process(
        "start > review > end",
        REVIEW,
        d.event_subprocess("late", d.timer("PT1H"), "start_late > chase", d.node("userTask", "chase")),
        d.event_subprocess("cancel", d.message("Cancel"), "start_cancel > end_cancel"),
    )
    run = start(diagram)
    assert run.waiting == ["review", "start_cancel", "start_late"]
    run.skip(3600)
    assert run.waiting == ["chase"]
    run.decide("chase")
    assert (run.status, run.path[2:]) == ("completed", ["late", "start_late", "chase"])


def scenario_non_interrupting_event_subprocess_runs_for_each_message_and_keeps_the_scope_open(start):
    body = ["start_notes > read", d.node("userTask", "read")]
    notes = d.event_subprocess(
        "notes", d.message("Note"), *body, interrupting=False, rows=d.mapping(text="=vars.text + note")
    )
    run = start(d.process("start > review > end", REVIEW, notes), inputs={"text": ""})
    run.send("Note", {"note": "a"})
    run.send("Note", {"note": "b"})
    run.decide("review")
    assert (run.variables["text"], run.waiting) == ("ab", ["read", "read", "start_notes"])
    run.decide("read")
    run.decide("read")
    assert run.status == "completed"


def scenario_message_needs_its_name_and_its_reference(start):
    paid = d.catch("paid", receive("Paid", "=vars.invoice", amount="=result.amount"))
    run = start(d.process("start > paid > end", paid), inputs={"invoice": 17})
    run.send("Paid", {"amount": 1}, "18")
    run.send("Other", {"amount": 2}, "17")
    assert run.waiting == ["paid"]
    run.send("Paid", {"amount": 3}, "17")
    assert (run.status, run.variables["amount"]) == ("completed", 3)


def scenario_wait_whose_reference_is_unset_faults_rather_than_take_any_message(start):
    run = start(d.process("start > paid > end", d.catch("paid", receive("Paid", "=vars.invoice"))))
    assert run.status == "faulted"
    assert "Reference in 'paid' has no value" in run.error


def scenario_bare_receive_task_keeps_the_payload_as_variables(start):
    run = start(d.process("start > paid > end", d.node("receiveTask", "paid", messageRef="m_Paid")))
    run.send("Paid", {"amount": 3})
    assert (run.status, run.variables["amount"]) == ("completed", 3)


def scenario_boundary_message_interrupts_a_whole_subprocess(start):
    inner = d.subprocess("inner", "start_inner > review", REVIEW)
    run = start(d.process("start > inner > end", inner, d.boundary("stop", "inner", receive("Stop", why="=why"))))
    run.send("Stop", {"why": "recalled"})
    assert (run.status, run.waiting, run.path[-1], run.variables["why"]) == ("completed", [], "stop", "recalled")


def scenario_event_gateway_gives_the_token_to_the_first_event(start):
    diagram = d.process(
        "start > race > paid > end_paid",
        "race > late > end_late",
        d.gateway("eventBased", "race"),
        d.node("receiveTask", "paid", receive("Paid", amount="=amount")),
        d.catch("late", d.timer("PT1H")),
    )
    run = start(diagram)
    assert run.waiting == ["late", "paid"]
    run.send("Paid", {"amount": 3})
    assert (run.path[2:], run.waiting, run.variables["amount"]) == (["paid", "end_paid"], [], 3)
    run = start(diagram)
    run.skip(3600)
    assert (run.path[2:], run.waiting) == (["late", "end_late"], [])


def scenario_message_start_is_released_at_once(start):
    assert start(d.process("start > end", d.node("startEvent", "start", d.message("Go")))).status == "completed"


def scenario_person_chooses_an_option_and_fills_in_fields(start):
    action = {"source": "=Action", "options": '[{"value": "Approve"}, {"value": "Reject"}]'}
    task = d.typed("Actions.HITL", context={"taskTitle": "Check"}, outputs={"choice": action, "comment": "=Comment"})
    run = start(d.process("start > review > end", d.node("userTask", "review", task)))
    run.decide("review", Action="Reject", Comment="Too high")
    assert (run.variables["choice"], run.variables["comment"]) == ("Reject", "Too high")


def scenario_answers_to_a_bare_user_task_become_variables(start):
    run = start(d.process("start > review > end", REVIEW))
    run.decide("review", approved=True)
    assert (run.status, run.variables["approved"]) == ("completed", True)
