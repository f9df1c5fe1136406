"""A request that is not sent again is not answered again, so its first reply is used."""

import pytest

from maestro_queues import defer, failure
from maestro_queues.lint import lint_paths
from tests.engine import diagrams as d
from tests.runtime.projects import sqlite_only
from tests.runtime.test_effects import NOW, declared, in_turn, performer, recorded

HANDLERS = declared(pay="once=True", look="idempotent=True", confirm="idempotent=True")
RACE = (d.gateway("eventBased", "race"), "race > late > set_failed", d.catch("late", d.timer("P1D")))
PARALLEL = (d.gateway("parallel", "fork"), d.gateway("parallel", "join"), "fork > ask > join")


def ask(effect="once"):
    context = {"name": "question"} | ({"effect": effect} if effect else {})
    return d.node("sendTask", "ask", d.typed("Maestro.SendMessageEvent", context=context))


def reply(reference=None, **context):
    rows = {"inputs": {"Reference": reference} if reference else None, "outputs": {"voucher": "=result"}}
    typed = d.typed("Maestro.ReceiveMessageEvent", context={"name": "answer", **context}, **rows)
    return d.node("receiveTask", "reply", typed)


INNER = d.subprocess("inner", "in > ask > out", ask(), d.node("startEvent", "in"), d.node("endEvent", "out"))


def answered(project, diagram, setback, payload=None):
    maestro = project(diagram, handlers=HANDLERS)
    maestro.replace("confirm", in_turn(setback))
    item = maestro.add("work", payload, reference="A")
    maestro.drain()
    maestro.send("answer", {"n": 1}, correlation=payload and payload["to"])
    maestro.drain()
    return maestro, item


def test_the_next_delivery_uses_the_first_reply(project):
    maestro, item = answered(project, performer("ask > reply > confirm", ask(), reply()), defer(NOW))
    assert (maestro.item(item).output, maestro.item(item).postponements, recorded(maestro)) == ({"n": 1}, 1, 0)


@sqlite_only
@pytest.mark.parametrize(
    ("steps", "parts", "is_used", "is_warned_of"),
    [
        ("ask > look > reply", (ask(), reply()), True, False),
        ("pay > reply", (reply(),), True, False),
        ("inner > reply", (INNER, reply()), True, False),
        ("ask > race > reply", (ask(), reply(), *RACE), True, False),
        ("fork > reply > join", (ask(), reply(effect="once"), *PARALLEL), True, False),
        ("fork > reply > join", (ask(), reply(), *PARALLEL), False, True),
        ("pay > look > reply", (reply(),), False, True),
        ("pay > ask > reply", (ask("idempotent"), reply()), False, False),
        ("ask > reply", (ask(), reply(effect="idempotent")), False, False),
        ("reply > pay", (reply(),), False, False),
    ],
)
def test_it_waits_anew_unless_the_request_was_left_out(project, tmp_path, steps, parts, is_used, is_warned_of):
    maestro, item = answered(project, performer(f"{steps} > confirm", *parts), defer(NOW))
    assert (maestro.item(item).status, maestro.item(item).postponements) == (
        "successful" if is_used else "in_progress",
        1,
    )
    found = [
        each.element
        for file in lint_paths([tmp_path])
        for each in file.findings
        if each.rule in ("repeated-effect", "bad-effect")
    ]
    assert found == ["reply"] * is_warned_of


@sqlite_only
@pytest.mark.parametrize(
    ("effect", "retry", "status"),
    [
        (None, {"finished_steps": "resume"}, "successful"),
        (None, {"finished_steps": "repeat"}, "in_progress"),
        ("once", {"set": {"to": "other"}}, "in_progress"),
    ],
)
def test_a_retry_that_asks_again_or_waits_for_another_message_gets_no_old_reply(project, effect, retry, status):
    diagram = performer("ask > reply > confirm", ask(effect), reply("=vars.queueItem.to"))
    maestro, item = answered(project, diagram, failure("No"), {"to": "acme"})
    maestro.act(item, "retry", **retry)
    maestro.drain()
    assert maestro.item(item).status == status


@sqlite_only
def test_each_round_of_a_loop_gets_its_own_reply_again(project):
    ends = (d.node("startEvent", "in"), d.node("endEvent", "out"))
    lines = d.subprocess(
        "lines", "in > ask > reply > note > out", d.each("=[1, 2]", sequential=True), ask(), reply(), *ends
    )
    maestro = project(performer("lines > confirm", lines), handlers=HANDLERS + "\n" + declared(note="idempotent=True"))
    seen = []
    maestro.replace("note", lambda task: seen.append(task.vars["voucher"]))
    maestro.replace("confirm", in_turn(defer(NOW)))
    item = maestro.add("work", reference="A")
    for number in (1, 2):
        maestro.drain()
        maestro.send("answer", {"n": number})
    maestro.drain()
    assert (maestro.item(item).status, seen) == ("successful", [{"n": 1}, {"n": 2}] * 2)
