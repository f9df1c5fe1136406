"""Who may decide a task, and what is kept of it."""

from datetime import datetime, timedelta
from itertools import product

import pytest

from maestro_queues import TechnicalError
from maestro_queues.access.deciders import assignees_by_mail
from maestro_queues.access.principal import Forbidden
from maestro_queues.operations.commands.items import GetItem
from maestro_queues.runtime.assignment import Decider, Membership
from maestro_queues.runtime.human_tasks import UnknownTask, get_task, list_tasks
from tests.api.server import ok, refusal
from tests.approvals.office import ANSWERS, task, two_approvals
from tests.engine import diagrams as d
from tests.runtime.projects import kinds, perform, sqlite_only

APPROVE = {"action": "Approve", "answers": ANSWERS}


def inbox(client, **query):
    return [each["title"] for each in ok(client.get("/tasks", params=query))["tasks"]]


def stored(maestro, task):
    with maestro.workspace.database.read() as tx:
        return get_task(tx, task.id)


def test_four_eyes(office):
    maestro, first = office.maestro, office.invoice()
    rita = office.api("rita", "admin", ["finance"], email="Rita@Example.com")
    ana, bruno = office.api("Ana", "admin", ["Finance"]), office.api("bruno")
    boss = office.api("boss", "admin")
    for client, status in ((rita, 403), (boss, 403), (bruno, 404)):
        assert client.post(f"/tasks/{first.id}/complete", json=APPROVE).status_code == status
    assert [inbox(client, mine=True) for client in (rita, boss, bruno, ana)] == [[], [], [], ["Check A"]]
    ok(ana.post(f"/tasks/{first.id}/complete", json=APPROVE | {"comment": "Matches the order"}), 204)
    item = ok(boss.get(f"/items/{first.item_id}"))
    assert "a worker" in str(item) and "'waiting_for': 'a person" not in str(item)
    maestro.drain()
    [second] = maestro.tasks()
    for client in (rita, ana):
        assert refusal(client.post(f"/tasks/{second.id}/complete", json={"action": "Approve"})) == (403, "forbidden")
    ok(bruno.post(f"/tasks/{second.id}/complete", json={"action": "Approve"}), 204)
    maestro.drain()
    [item] = maestro.items("work", "successful")
    closed = ok(boss.get(f"/tasks/{first.id}"))
    assert (item.output["first"], item.output["second"]) == ("Ana", "bruno")
    assert datetime.fromisoformat(item.output["at"]) == datetime.fromisoformat(closed["closed_at"])
    assert (closed["status"], closed["closed_by"], closed["entry_point"]) == ("decided", "Ana", "the API")
    assert closed["answers"] == ANSWERS | {"Comment": "Matches the order"}
    [comment] = maestro._run(GetItem, item_id=item.id).comments
    assert (comment.author, comment.text) == ("Ana", "Matches the order")
    assert inbox(bruno, closed=True) == ["Release A"]


@sqlite_only
def test_an_approver_is_limited_to_its_queues_and_cannot_answer_what_was_not_asked(office):
    office.maestro.complete(office.invoice(), "Approve", **ANSWERS)
    office.maestro.drain()
    [unassigned] = office.maestro.tasks()
    elsewhere, here = office.api("eva", queues=["other"]), office.api("hugo", queues=["work"])
    assert (inbox(elsewhere), inbox(here), inbox(here, queue="wor")) == ([], ["Release A"], [])
    address = f"/tasks/{unassigned.id}/complete"
    assert refusal(elsewhere.post(address, json={"action": "Approve"})) == (404, "unknown_task")
    for name in ("queueItem", "CompletedBy"):
        assert here.post(address, json={"action": "Approve", "answers": {name: "x"}}).status_code == 422
    forged = {"action": "Approve", "answers": {"completedby": "x"}}
    assert office.api("olga", "operator").post(address, json=forged).status_code == 422


def test_two_tokens_with_one_address_are_one_pair_of_eyes(office):
    first = office.invoice()
    laptop = office.api("ana", groups=["finance"], email="ana@example.com")
    phone = office.api("ana-phone", email="Ana@Example.com")
    bruno = office.api("bruno", email="bruno@example.com")
    ok(laptop.post(f"/tasks/{first.id}/complete", json=APPROVE), 204)
    office.maestro.drain()
    [second] = office.maestro.tasks()
    assert inbox(phone) == []
    assert refusal(phone.post(f"/tasks/{second.id}/complete", json={"action": "Approve"})) == (403, "forbidden")
    ok(bruno.post(f"/tasks/{second.id}/complete", json={"action": "Approve"}), 204)


def test_only_an_admin_reassigns_and_an_exclusion_stays(office):
    first, admin, carla = office.invoice(), office.api("boss", "admin"), office.api("carla")
    ana, address = office.api("ana", "operator", ["finance"]), f"/tasks/{first.id}/reassign"
    assert refusal(ana.post(address, json={"assignee": "carla"})) == (403, "forbidden")
    assert admin.post(address, json={"assignee": "RITA@example.com"}).status_code == 422
    ok(admin.post(address, json={"assignee": "carla, rita", "reason": "Ana is away."}))
    rita = office.api("rita", email="rita@example.com")
    assert [inbox(client, mine=True) for client in (ana, rita, carla)] == [[], [], ["Check A"]]
    assert refusal(rita.get(f"/tasks/{first.id}")) == (403, "forbidden")
    event = office.maestro.history(office.maestro.items("work")[0])[-1]
    assert event.agent == "boss"
    assert event.message == "Reassigned the task 'Check A' from finance to carla, rita. Ana is away."


def test_several_tasks_are_all_decided_or_none_is(office):
    tasks = [office.invoice("A"), office.invoice("B"), office.invoice("C", requester="Ana Silva <ana>")]
    ana, ids = office.api("ana", "operator", ["finance"]), [each.id for each in tasks]
    assert refusal(ana.post("/tasks/complete", json=APPROVE | {"task_ids": ids})) == (403, "forbidden")
    assert len(office.maestro.tasks()) == 3
    decided = ok(ana.post("/tasks/complete", json=APPROVE | {"task_ids": ids[:2] * 2}))
    assert [(each["id"], each["status"]) for each in decided] == [(each, "decided") for each in ids[:2]]
    assert office.maestro.tasks() == tasks[2:]


def test_a_task_past_its_timer_cannot_be_decided_even_before_a_worker_has_noticed(office):
    maestro, first = office.maestro, office.invoice()
    ana = office.api("ana", groups=["finance"])
    assert timedelta(hours=47, minutes=59) < first.expires_at - first.created_at <= timedelta(hours=48)
    maestro.advance(hours=48)
    for _ in ("before the worker", "after it"):
        answer = ana.post(f"/tasks/{first.id}/complete", json=APPROVE)
        assert refusal(answer) == (404, "unknown_task") and "Its time ran out at" in answer.text
        assert (inbox(ana), inbox(ana, closed=True)) == ([], ["Check A"])
        assert (stored(maestro, first).status, stored(maestro, first).closed_at) == ("expired", first.expires_at)
        maestro.drain()
    assert "task_expired" in kinds(maestro, maestro.items("work", "failed")[0])


@sqlite_only
def test_a_cancellation_withdraws_the_task_in_its_authors_name(office):
    first = office.invoice()
    ok(office.api("olga", "operator").post(f"/instances/{first.instance_id}/cancel"), 204)
    shown = ok(office.api("ana", groups=["finance"]).get(f"/tasks/{first.id}"))
    assert (shown["status"], shown["closed_by"], shown["may_decide"]) == ("withdrawn", "olga", False)


@sqlite_only
def test_only_timers_that_would_end_the_task_count_as_its_time(project):
    inner = d.subprocess(
        "inner",
        "start_in > review > end_in",
        task("review"),
        d.boundary("nag", "review", d.timer("PT1H"), interrupting=False),
        "nag > end_nag",
    )
    maestro = project(
        d.process(
            "start > fork > inner > join > set_successful",
            "fork > beside > join",
            "fork > nap > join",
            *(inner, task("beside"), d.gateway("parallel", "fork"), d.gateway("parallel", "join")),
            *(d.catch("nap", d.timer("PT2H")), d.boundary("late", "inner", d.timer("PT3H")), "late > join"),
            d.event_subprocess("overdue", d.timer("PT4H"), "start_overdue > set_failed"),
        )
    )
    perform(maestro)
    hours = {each.element: round((each.expires_at - each.created_at) / timedelta(hours=1)) for each in maestro.tasks()}
    assert hours == {"review": 3, "beside": 4}


@sqlite_only
def test_a_task_that_another_branch_ends_is_withdrawn(project):
    stop = d.node("endEvent", "stop", d.terminate())
    branches = ("start > fork > one > set_failed > stop", "fork > two > end", d.gateway("parallel", "fork"))
    maestro = project(d.process(*branches, stop, task("one"), task("two")))
    perform(maestro)
    one, two = sorted(maestro.tasks(), key=lambda each: each.element)
    maestro.complete(one, "Reject")
    maestro.drain()
    with pytest.raises(UnknownTask, match="was withdrawn at"):
        maestro.complete(two, "Approve")


@pytest.mark.parametrize("row", ["assignee", "exclude"])
@pytest.mark.parametrize("payload", [{}, {"who": " <>; "}, {"who": ["ana", None]}, {"who": {"name": "ana"}}])
@sqlite_only
def test_a_missing_name_fails_the_step_rather_than_open_it_to_all(project, row, payload):
    maestro = project(d.process("start > review > set_successful", task("review", **{row: "=vars.queueItem.who"})))
    assert "is no name" in perform(maestro, payload).failure.reason
    assert perform(maestro, {"who": []}, "B").status == "in_progress"


@sqlite_only
def test_a_payments_recipient_is_not_taken_for_the_assignee(project):
    rows = d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"recipient": "Acme"}})
    maestro = project(d.process("start > review > set_successful", d.node("userTask", "review", rows)))
    perform(maestro)
    assert maestro.tasks()[0].assignee is None


@sqlite_only
def test_a_kept_decision_is_not_reused_once_its_author_is_excluded(project):
    diagram = two_approvals(release={"effect": "once"}, then="pay > report > set_successful")
    maestro = project(diagram, 'max_retries = 1\nretry_delay = "0s"')
    maestro.replace("pay", raises=TechnicalError("Down"))
    item = perform(maestro, {"requester": "rita"})
    for name, answers in (("ana", ANSWERS), ("bruno", {}), ("bruno", ANSWERS)):
        maestro.complete(maestro.tasks()[0], "Approve", as_=name, in_groups=["finance"], **answers)
        maestro.drain()
    assert len(maestro.attempts_of(item)) == 2
    with pytest.raises(Forbidden, match="excludes 'bruno'"):
        maestro.complete(maestro.tasks()[0], "Approve", as_="bruno")


def test_the_inbox_and_the_check_on_a_decision_agree(project):
    names = {"assignee": "=vars.queueItem.to", "exclude": "=vars.queueItem.not"}
    maestro = project(d.process("start > review > set_successful", task("review", **names)))
    spellings = [[], "ANA", "anabela; finance", "a_a, %", ["Jose\u0301 ", "x"]]
    for number, (to, but) in enumerate(product(spellings, repeat=2)):
        maestro.add("work", {"to": to, "not": but}, reference=str(number))
    maestro.drain()
    tasks = maestro.tasks()
    in_queue = frozenset({tasks[0].queue_id})
    counts = []
    for decider in (
        Decider(name="ana"),
        Decider(name="a_a", other_names=("josé",)),
        Decider(name="josé", groups=(Membership("Finance", in_queue),)),
        Decider(name="an", groups=(Membership("finance", frozenset()),)),
    ):
        own = [t for t in tasks if decider.is_assigned(t.assignee, t.queue_id) and not decider.is_excluded(t.exclude)]
        with maestro.workspace.database.read() as tx:
            assert list_tasks(tx, decider=decider) == own
        counts.append(len(own))
    assert counts == [8, 6, 9, 4]


@sqlite_only
def test_mail_reaches_only_those_who_may_decide(office):
    first = office.invoice()
    for name, groups in (("ana", ["finance"]), ("rita", ["finance"]), ("bruno", [])):
        office.token(name, groups=groups, email=f"{name}@example.com")
    workspace = office.maestro.workspace
    with workspace.database.read() as tx:
        assert assignees_by_mail(tx, workspace.project.settings, [first]) == {"ana@example.com": [first]}
