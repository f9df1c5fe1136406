"""A project of release 0.1.0, with a branch for each way in which an instance can stand unfinished."""

import json
import shutil
from pathlib import Path

from tests.engine import diagrams as d

LINES = "=vars.queueItem.lines"
SETTINGS = """\
lease = "2s"
message_ttl = "30d"

[queues.work]
performer = "work.bpmn"
handlers = "handlers.py"

[queues.cut]
performer = "cut.bpmn"
handlers = "handlers.py"
concurrency = 3

[queues.outside]
abandon_after = "30d"
"""
_DISPATCHER = """
[queues.{name}_rows]
unique_reference = "off"

[dispatchers.{name}]
diagram = "{name}.bpmn"
handlers = "handlers.py"
queue = "{name}_rows"
source = "rows.csv"
"""
_STEPS = [
    *("first", "last", "before", "after", "back_off", "broken", "pay_line", "remind", "escalate", "noted"),
    *("mend", "parallel_step", "inclusive_step", "again", "cut_safe", "cut_unsafe", "cut_safe_line", "cut_safe_source"),
]


def _receive(id, name, *, correlated=False):
    inputs = {"Reference": "=metadata.QueueItem.Reference"} if correlated else None
    rows = d.typed(
        "Maestro.ReceiveMessageEvent", context={"name": name}, inputs=inputs, outputs={"got": "=got"}, wrapper="event"
    )
    return d.node("intermediateCatchEvent", id, rows, d.message(name))


def _approval(id):
    rows = d.typed("Actions.HITL", context={"actions": "Approve,Reject"}, outputs={"got": "=got"})
    return d.node("userTask", id, rows)


def _child(id, reference, *loop):
    rows = d.typed(
        "Orchestrator.CreateAndWaitForQueueItem",
        context={"queueName": "outside"},
        inputs={"ItemData": {"Reference": reference, "SpecificContent": {}}},
        outputs={"outputs" if loop else "got": "=result.Output.n"},
    )
    return d.node("serviceTask", id, rows, *loop)


def _day(id):
    return d.catch(id, d.timer("P1D"))


def _joined(name, kind):
    return [
        f"{name} > {name}_wait > {name}_join > last",
        f"{name} > {name}_step > {name}_join",
        *(d.gateway(kind, name), d.gateway(kind, f"{name}_join"), _day(f"{name}_wait")),
    ]


# Each branch begins at the element of its name, and ends at `last`.
WAITING = {
    "timer": [_day("timer"), "timer > last"],
    "message": [_receive("message", "paid", correlated=True), "message > last"],
    "delivered": [_receive("delivered", "delivered"), "delivered > last"],
    "kept": [_day("kept"), _receive("take_early", "early"), "kept > take_early > last"],
    "approval": [
        _approval("approval"),
        d.boundary("too_late", "approval", d.timer("P9D")),
        "approval > last",
        "too_late > escalate",
    ],
    "answered": [_approval("answered"), "answered > last"],
    "expiring": [
        _approval("expiring"),
        d.boundary("expired", "expiring", d.timer("P1D")),
        "expiring > last",
        "expired > escalate > last",
    ],
    "reminded": [
        d.node("userTask", "reminded"),
        d.boundary("hourly", "reminded", d.timer("R3/PT1H"), interrupting=False),
        *("reminded > last", "hourly > remind > end_reminded"),
    ],
    "called_off": [
        d.node("userTask", "called_off"),
        d.boundary("off", "called_off", d.message("off")),
        "called_off > last",
        "off > escalate",
    ],
    "race": [
        d.gateway("eventBased", "race"),
        d.catch("lost", d.timer("P9D")),
        _receive("won", "won"),
        "race > lost > escalate",
        "race > won > last",
    ],
    "child": [_child("child", "child"), "child > last"],
    "children": [
        _child("children", '="child-" + iterator.item', d.each(LINES)),
        d.assign("gather", got="=vars.outputs"),
        "children > gather > last",
    ],
    "back_off": [
        d.node("serviceTask", "back_off", d.retry(1, "P1D", retryAllErrors=True)),
        "back_off > last",
    ],
    "listening": [
        d.subprocess(
            "listening",
            "start_listening > listen > end_listening",
            d.node("userTask", "listen"),
            d.event_subprocess(
                "on_note",
                d.message("note"),
                "start_on_note > ponder > noted > end_note",
                _day("ponder"),
                interrupting=False,
            ),
        ),
        "listening > last",
    ],
    "mending": [
        d.subprocess(
            "mending",
            "start_mending > broken > end_mending",
            d.event_subprocess("net", d.error(), "start_net > cool_off > mend > end_net", _day("cool_off")),
        ),
        "mending > last",
    ],
    "parallel": _joined("parallel", "parallel"),
    "inclusive": _joined("inclusive", "inclusive"),
    "sequential_loop": [
        d.subprocess(
            "sequential_loop",
            d.each(LINES, sequential=True),
            "start_line > pay_line > hour > end_line",
            d.catch("hour", d.timer("PT1H")),
        ),
        "sequential_loop > last",
    ],
    "parallel_loop": [
        d.subprocess(
            "parallel_loop", d.each(LINES), "start_each > before > ask > after > end_each", d.node("userTask", "ask")
        ),
        "parallel_loop > last",
    ],
    "standard_loop": [
        d.subprocess(
            "standard_loop",
            d.repeat(maximum=3),
            "start_round > again > pause > end_round",
            d.catch("pause", d.timer("PT1H")),
        ),
        "standard_loop > last",
    ],
}
RUNNING = {
    "cut_safe": ["cut_safe > last"],
    "cut_unsafe": ["cut_unsafe > last"],
    "cut_safe_line": [d.node("serviceTask", "cut_safe_line", d.each(LINES, sequential=True)), "cut_safe_line > last"],
}
_ADD_ROW = d.typed(
    "Orchestrator.CreateQueueItem", context={"queueName": "paced_rows"}, inputs={"ItemData": "=iterator.item"}
)
DISPATCHERS = {
    "ready": ["start > fetch_source > bulk_add > end"],
    "reviewed": ["start > fetch_source > review > bulk_add > end", d.node("userTask", "review")],
    "paced": [
        "start > fetch_source > rows > end",
        d.subprocess(
            "rows",
            d.each("=vars.sourceItems", sequential=True),
            "start_row > add_row > hour > end_row",
            d.node("serviceTask", "add_row", _ADD_ROW),
            d.catch("hour", d.timer("PT1H")),
        ),
    ],
    "killed": ["start > fetch_source > cut_safe_source > bulk_add > end"],
}


def _performer(branches):
    return d.process(
        d.tag("documentation", "lint-ignore missing-mark: errors fail the item"),
        d.variables(*map(d.variable, ("kind", "carried")), d.variable("got", "json"), d.variable("outputs", "array")),
        "start > first > which > last > set_successful > end",
        d.gateway("exclusive", "which", default="last"),
        *(d.flow("which", kind, f'=vars.kind == "{kind}"') for kind in branches),
        *(part for parts in branches.values() for part in parts),
    )


def write_project(folder):
    shutil.copy(Path(__file__).with_name("handlers.py"), folder)
    (folder / "maestro.toml").write_text(SETTINGS + "".join(_DISPATCHER.format(name=name) for name in DISPATCHERS))
    (folder / "rows.csv").write_text("reference,amount\nR1,1\nR2,2\nR3,3\n")
    (folder / "steps.json").write_text(json.dumps(_STEPS))
    (folder / "kinds.json").write_text(json.dumps({"work": list(WAITING), "cut": list(RUNNING)}))
    for name, branches in (("work", WAITING), ("cut", RUNNING)):
        (folder / f"{name}.bpmn").write_bytes(_performer(branches))
    for name, parts in DISPATCHERS.items():
        (folder / f"{name}.bpmn").write_bytes(d.process(*parts))
